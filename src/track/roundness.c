#include "track/roundness.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/image.h"
#include "dsp/fft.h"
#include "dsp/fft_size.h"

/* The planes that are transformed: the parts of two complex images. */
enum { SQUARES_RE, SQUARES_IM, KERNEL_RE, KERNEL_IM, PLANES };

/* Squaring a gradient as a complex number doubles its angle, so the rising and falling sides of a
 * fringe add up and do not cancel. */
static void square_gradients(const spx_image *image, int pitch, float *re, float *im) {
    for (int y = 1; y < image->height - 1; y++) {
        for (int x = 1; x < image->width - 1; x++) {
            const float dx = image_pixel(image, x + 1, y) - image_pixel(image, x - 1, y);
            const float dy = image_pixel(image, x, y + 1) - image_pixel(image, x, y - 1);
            if (isfinite(dx + dy)) {
                re[y * pitch + x] = dx * dx - dy * dy;
                im[y * pitch + x] = 2 * dx * dy;
            }
        }
    }
}

/* The kernel is the same at opposite offsets, so convolving with it is also correlating. */
static void draw_kernel(int radius, int columns, int rows, float *re, float *im) {
    for (int y = -radius; y <= radius; y++) {
        for (int x = -radius; x <= radius; x++) {
            const float squared = (float)(x * x + y * y);
            const float taper = 1 - squared / (float)(radius * radius);
            const int index = (y + rows) % rows * columns + (x + columns) % columns;
            if (squared > 0 && taper > 0) {
                re[index] = (float)(x * x - y * y) * taper / squared;
                im[index] = (float)(-2 * x * y) * taper / squared;
            }
        }
    }
}

/* Leaves the real part of the convolution in the first plane. */
static spx_status convolve(fft_spec spec, float *planes, float complex *spectra) {
    const size_t terms = spectrum_floats(spec) / 2;
    TRY(fft_once(spec, planes, (float *)spectra, false));
    for (float complex *term = spectra; term < spectra + terms; term++)
        *term = (term[SQUARES_RE * terms] * term[KERNEL_RE * terms] -
                 term[SQUARES_IM * terms] * term[KERNEL_IM * terms]) /
                (float)(spec.width * spec.height);
    spec.batch = 1;
    return fft_once(spec, planes, (float *)spectra, true);
}

spx_status map_roundness(const spx_image *image, int radius, float **map) {
    const fft_spec spec = {quick_fft_length(MAX(image->width, radius + 1) + radius),
                           quick_fft_length(MAX(image->height, radius + 1) + radius), PLANES};
    const size_t count = (size_t)spec.width * (size_t)spec.height;
    float *planes = calloc(PLANES * (count + spectrum_floats(spec)), sizeof *planes);
    *map = malloc((size_t)image->width * (size_t)image->height * sizeof **map);
    if (!planes || !*map) {
        free(planes);
        return OUT_OF_MEMORY();
    }
    square_gradients(image, spec.width, planes + SQUARES_RE * count, planes + SQUARES_IM * count);
    draw_kernel(radius, spec.width, spec.height, planes + KERNEL_RE * count,
                planes + KERNEL_IM * count);
    const spx_status status = convolve(spec, planes, (float complex *)(planes + PLANES * count));
    for (int y = 0; y < image->height; y++)
        memcpy(*map + y * image->width, planes + y * spec.width,
               (size_t)image->width * sizeof **map);
    free(planes);
    return status;
}
