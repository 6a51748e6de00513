/* cuFFT, which is loaded when the first plan wants it. */
#include <stdlib.h>

#include "device/cuda.h"
#include "device/cuda_api.h"
#include "device/runtime.h"
#include "dsp/fft.h"

#define POINTER(name, optional, parameters) cufftResult(*name) parameters;
static struct { CUFFT_FUNCTIONS(POINTER) } api;

#define SYMBOL(name, optional, parameters) {#name, &api.name, optional},
static const runtime_symbol symbols[] = {CUFFT_FUNCTIONS(SYMBOL){0}};

static runtime cufft = {
    .title = "CUDA's library cuFFT",
    .variable = "SUBPIX_CUFFT_RUNTIME",
    .libraries = {"libcufft.so", "libcufft.so.12", "libcufft.so.11", "libcufft.so.10",
                  "/usr/local/cuda/lib64/libcufft.so"},
    .symbols = symbols,
    .lock = PTHREAD_MUTEX_INITIALIZER,
};

/* The last two are the forward transform in two steps, for a few columns of the spectrum. */
enum { FORWARD, INVERSE, ROWS, COLUMNS, PLANS };

typedef struct cuda_fft {
    cufftHandle plans[PLANS];
    int count;
    int columns; /* that plans[COLUMNS] takes */
} cuda_fft;

/* Ends a call that cuda_enter() began. */
static spx_status leave(cufftResult result) {
    cuda_leave();
    if (result == CUFFT_SUCCESS)
        return SPX_OK;
    return result == CUFFT_ALLOC_FAILED
               ? FAIL(SPX_ERROR_MEMORY, "cuFFT is out of memory")
               : FAIL(SPX_ERROR_DEVICE, "cuFFT failed with error %d", (int)result);
}

/* Adds a plan for lines whose terms lie `stride` apart, and which themselves lie side by side. A
 * stride of 0 is for contiguous data. */
static spx_status add_plan(const fft *plan, cufftType type, int rank, int *sizes, int stride,
                           int batch) {
    cuda_fft *self = plan->state;
    cufftHandle *made = &self->plans[self->count];
    int *layout = stride ? sizes : NULL;
    TRY(cuda_enter(plan->device));
    TRY(leave(api.cufftPlanMany(made, rank, sizes, layout, MAX(stride, 1), 1, layout,
                                MAX(stride, 1), 1, type, batch)));
    self->count++;
    TRY(cuda_enter(plan->device));
    return leave(api.cufftSetStream(*made, (CUstream)plan->device->stream));
}

static spx_status create(fft *plan) {
    if (runtime_load(&cufft) != SPX_OK)
        return FAIL(SPX_ERROR_UNSUPPORTED, "%s; give its path in %s, or use opencl",
                    spx_last_error(), cufft.variable);
    plan->state = calloc(1, sizeof(cuda_fft));
    if (!plan->state)
        return OUT_OF_MEMORY();
    int sizes[] = {plan->spec.height, plan->spec.width};
    TRY(add_plan(plan, CUFFT_R2C, LENGTH(sizes), sizes, 0, plan->spec.batch));
    return add_plan(plan, CUFFT_C2R, LENGTH(sizes), sizes, 0, plan->spec.batch);
}

static void destroy(fft *plan) {
    cuda_fft *self = plan->state;
    if (cuda_enter(plan->device) == SPX_OK) {
        for (int i = 0; i < self->count; i++)
            api.cufftDestroy(self->plans[i]);
        cuda_leave();
    }
    free(self);
}

static spx_status plan_columns(const fft *plan, int columns) {
    cuda_fft *self = plan->state;
    fft_spec spec = plan->spec;
    TRY(add_plan(plan, CUFFT_R2C, 1, &spec.width, 0, spec.height));
    TRY(add_plan(plan, CUFFT_C2C, 1, &spec.height, spectrum_width(spec.width), columns));
    self->columns = columns;
    return SPX_OK;
}

static spx_status forward(const fft *plan, fft_images images, device_memory spectra, int columns) {
    const cuda_fft *self = plan->state;
    if (self->count == ROWS && plan->spec.batch == 1 && 4 * columns < plan->spec.width)
        TRY(plan_columns(plan, columns));
    const bool is_pruned = columns <= self->columns;
    TRY(cuda_enter(plan->device));
    TRY(leave(api.cufftExecR2C(self->plans[is_pruned ? ROWS : FORWARD],
                               (float *)images.memory.handle + images.offset, spectra.handle)));
    if (!is_pruned)
        return SPX_OK;
    TRY(cuda_enter(plan->device));
    return leave(
        api.cufftExecC2C(self->plans[COLUMNS], spectra.handle, spectra.handle, CUFFT_FORWARD));
}

static spx_status inverse(const fft *plan, device_memory spectra, fft_images images) {
    const cuda_fft *self = plan->state;
    TRY(cuda_enter(plan->device));
    return leave(api.cufftExecC2R(self->plans[INVERSE], spectra.handle,
                                  (float *)images.memory.handle + images.offset));
}

const fft_library cufft_library = {create, destroy, forward, inverse};
