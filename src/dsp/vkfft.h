/* A thin wrapper, so that only vkfft.c has to compile VkFFT. */
#ifndef SUBPIX_DSP_VKFFT_H
#define SUBPIX_DSP_VKFFT_H

#include "dsp/fft.h"

typedef struct vkfft vkfft;

/* A real plan goes between images and spectra, as fft.h lays them out. A complex one transforms
 * width x height numbers in place. The caller destroys it even after a failure. */
spx_status vkfft_create(spx_device *device, fft_spec spec, bool is_real, vkfft **created);
void vkfft_destroy(vkfft *self);

/* A complex plan ignores `images`. */
spx_status vkfft_run(vkfft *self, bool inverse, device_memory images, device_memory spectra);

#endif
