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

enum { FORWARD, INVERSE, DIRECTIONS };

typedef struct cuda_fft {
    cufftHandle plans[DIRECTIONS];
    int count;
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

static spx_status create(fft *plan) {
    if (runtime_load(&cufft) != SPX_OK)
        return FAIL(SPX_ERROR_UNSUPPORTED, "%s; give its path in %s, or use opencl",
                    spx_last_error(), cufft.variable);
    cuda_fft *self = plan->state = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    int sizes[] = {plan->spec.height, plan->spec.width};
    while (self->count < DIRECTIONS) {
        cufftHandle *made = &self->plans[self->count];
        TRY(cuda_enter(plan->device));
        TRY(leave(api.cufftPlanMany(made, LENGTH(sizes), sizes, NULL, 1, 0, NULL, 1, 0,
                                    self->count == FORWARD ? CUFFT_R2C : CUFFT_C2R,
                                    plan->spec.batch)));
        self->count++;
        TRY(cuda_enter(plan->device));
        TRY(leave(api.cufftSetStream(*made, (CUstream)plan->device->stream)));
    }
    return SPX_OK;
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

static spx_status forward(const fft *plan, fft_images images, device_memory spectra, int columns) {
    (void)columns;
    const cuda_fft *self = plan->state;
    TRY(cuda_enter(plan->device));
    return leave(api.cufftExecR2C(self->plans[FORWARD],
                                  (float *)images.memory.handle + images.offset, spectra.handle));
}

static spx_status inverse(const fft *plan, device_memory spectra, fft_images images) {
    const cuda_fft *self = plan->state;
    TRY(cuda_enter(plan->device));
    return leave(api.cufftExecC2R(self->plans[INVERSE], spectra.handle,
                                  (float *)images.memory.handle + images.offset));
}

const fft_library cufft_library = {create, destroy, forward, inverse};
