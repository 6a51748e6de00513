/* The real FFT of whole images: our own on the host, cuFFT on CUDA and VkFFT on OpenCL.
 *
 * Images are floats without gaps. A spectrum has the same rows, each of width / 2 + 1 complex
 * numbers. Neither direction is scaled. On a GPU a call returns before it is done; on the host it
 * returns when it is, and several threads may call at once. */
#ifndef SUBPIX_DSP_FFT_H
#define SUBPIX_DSP_FFT_H

#include "device/device.h"

typedef struct fft_spec {
    int width, height, batch;
} fft_spec;

/* Images that start `offset` floats into the memory. The offset must be even. */
typedef struct fft_images {
    device_memory memory;
    size_t offset;
} fft_images;

typedef struct fft {
    const struct fft_library *library;
    spx_device *device;
    fft_spec spec;
    void *state; /* the library's */
} fft;

typedef struct fft_library {
    spx_status (*create)(fft *self);
    void (*destroy)(fft *self);
    spx_status (*forward)(const fft *self, fft_images images, device_memory spectra, int columns);
    spx_status (*inverse)(const fft *self, device_memory spectra, fft_images images);
} fft_library;

extern const fft_library host_fft_library, cufft_library, vkfft_library;

static inline int spectrum_width(int width) {
    return width / 2 + 1;
}

/* Of one image's spectrum. */
static inline size_t spectrum_floats(fft_spec spec) {
    return 2 * (size_t)spectrum_width(spec.width) * (size_t)spec.height;
}

/* The caller destroys it even after a failure. */
static inline spx_status fft_create(spx_device *device, fft_spec spec, fft *self) {
    const fft_library *library = is_host(device)                    ? &host_fft_library
                                 : device->backend == &cuda_backend ? &cufft_library
                                                                    : &vkfft_library;
    *self = (fft){library, device, spec};
    return library->create(self);
}

static inline void fft_destroy(fft *self) {
    if (self->state)
        self->library->destroy(self);
    self->state = NULL;
}

static inline spx_status fft_forward(const fft *self, fft_images images, device_memory spectra) {
    return self->library->forward(self, images, spectra, spectrum_width(self->spec.width));
}

/* The same, but only the first `columns` of each spectrum need be right. */
static inline spx_status fft_forward_columns(const fft *self, fft_images images,
                                             device_memory spectra, int columns) {
    return self->library->forward(self, images, spectra, columns);
}

/* It may overwrite the spectra. */
static inline spx_status fft_inverse(const fft *self, device_memory spectra, fft_images images) {
    return self->library->inverse(self, spectra, images);
}

/* One transform of the host's memory, for code that has no device and no plan. */
spx_status fft_once(fft_spec spec, float *pixels, float *spectra, bool is_inverse);

#endif
