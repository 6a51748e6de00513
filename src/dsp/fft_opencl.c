/* The FFT on OpenCL. VkFFT's real transform refuses some odd widths, so those go through a complex
 * one. Images that do not start at the beginning of their buffer are copied first. */
#include <stdlib.h>

#include "device/stage.h"
#include "dsp/repack.h"
#include "dsp/vkfft.h"

extern const char dsp_repack_source[];

enum { REPACK_STAGES(STAGE_NUMBER) };

typedef struct opencl_fft {
    vkfft *library;
    bool is_real;
    stages *stages;
    device_memory own;
} opencl_fft;

static spx_status create(fft *plan) {
#define KERNEL_ONLY(name, kind, ...) {#name "_stage", STAGE_##kind},
    static const stage listed[] = {REPACK_STAGES(KERNEL_ONLY)};
    static const stage_set set = {dsp_repack_source, listed, LENGTH(listed)};
    opencl_fft *self = plan->state = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    const fft_spec spec = plan->spec;
    const size_t pixels = (size_t)spec.width * (size_t)spec.height * (size_t)spec.batch;
    self->is_real = spec.width % 2 == 0;
    TRY(stages_open(plan->device, (const stage_set *[]){&set}, &self->stages));
    TRY(plan->device->backend->alloc(plan->device, (self->is_real ? 1 : 2) * pixels * sizeof(float),
                                     &self->own));
    return vkfft_create(plan->device, spec, self->is_real, &self->library);
}

static void destroy(fft *plan) {
    opencl_fft *self = plan->state;
    vkfft_destroy(self->library);
    stages_close(self->stages);
    device_free(plan->device, &self->own);
    free(self);
}

static bool is_direct(const opencl_fft *self, fft_images images) {
    return self->is_real && images.offset == 0 && !images.memory.shared;
}

static spx_status forward(const fft *plan, fft_images images, device_memory spectra, int columns) {
    (void)columns;
    const opencl_fft *self = plan->state;
    const repack_setup setup = {images.offset, plan->spec.width, plan->spec.height};
    place extent = {setup.width, setup.height, plan->spec.batch};
    if (is_direct(self, images))
        return vkfft_run(self->library, false, images.memory, spectra);
    if (self->is_real) {
        TRY(RUN_STAGE(self->stages, gather_images, extent, setup, images.memory, self->own));
        return vkfft_run(self->library, false, self->own, spectra);
    }
    TRY(RUN_STAGE(self->stages, widen_images, extent, setup, images.memory, self->own));
    TRY(vkfft_run(self->library, false, self->own, self->own));
    extent.x = spectrum_width(setup.width);
    return RUN_STAGE(self->stages, halve_spectra, extent, setup, self->own, spectra);
}

static spx_status inverse(const fft *plan, device_memory spectra, fft_images images) {
    const opencl_fft *self = plan->state;
    const repack_setup setup = {images.offset, plan->spec.width, plan->spec.height};
    const place extent = {setup.width, setup.height, plan->spec.batch};
    if (is_direct(self, images))
        return vkfft_run(self->library, true, images.memory, spectra);
    if (self->is_real) {
        TRY(vkfft_run(self->library, true, self->own, spectra));
        return RUN_STAGE(self->stages, scatter_images, extent, setup, self->own, images.memory);
    }
    TRY(RUN_STAGE(self->stages, complete_spectra, extent, setup, spectra, self->own));
    TRY(vkfft_run(self->library, true, self->own, self->own));
    return RUN_STAGE(self->stages, narrow_images, extent, setup, self->own, images.memory);
}

const fft_library vkfft_library = {create, destroy, forward, inverse};
