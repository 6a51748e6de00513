#include "track/roundness.h"

#include <complex.h>
#include <fftw3.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/size.h"
#include "dsp/fft_size.h"

/* Squaring a gradient doubles its angle, so that both slopes of a fringe agree. */
static void square_gradients(const spx_image *image, int pitch, fftwf_complex *squares) {
    for (int y = 1; y < image->height - 1; y++) {
        for (int x = 1; x < image->width - 1; x++) {
            const float dx = image_pixel(image, x + 1, y) - image_pixel(image, x - 1, y);
            const float dy = image_pixel(image, x, y + 1) - image_pixel(image, x, y - 1);
            if (isfinite(dx + dy))
                squares[y * pitch + x] = dx * dx - dy * dy + 2 * dx * dy * I;
        }
    }
}

/* It is the same at opposite offsets, so convolving with it is correlating. */
static void draw_kernel(int radius, int columns, int rows, fftwf_complex *kernel) {
    for (int y = -radius; y <= radius; y++) {
        for (int x = -radius; x <= radius; x++) {
            const float squared = (float)(x * x + y * y);
            const float taper = 1 - squared / (float)(radius * radius);
            if (squared > 0 && taper > 0)
                kernel[(y + rows) % rows * columns + (x + columns) % columns] =
                    ((float)(x * x - y * y) - (float)(2 * x * y) * I) * taper / squared;
        }
    }
}

static void transform(int columns, int rows, fftwf_complex *values, int direction) {
    fftwf_make_planner_thread_safe();
    fftwf_plan plan = fftwf_plan_dft_2d(rows, columns, values, values, direction, FFTW_ESTIMATE);
    fftwf_execute(plan);
    fftwf_destroy_plan(plan);
}

spx_status map_roundness(const spx_image *image, int radius, float **map) {
    const int columns = quick_fft_length(MAX(image->width, radius + 1) + radius);
    const int rows = quick_fft_length(MAX(image->height, radius + 1) + radius);
    const size_t count = (size_t)columns * (size_t)rows;
    fftwf_complex *squares = calloc(2 * count, sizeof *squares);
    *map = malloc((size_t)image->width * (size_t)image->height * sizeof **map);
    if (!squares || !*map) {
        free(squares);
        return OUT_OF_MEMORY();
    }
    fftwf_complex *kernel = squares + count;
    square_gradients(image, columns, squares);
    draw_kernel(radius, columns, rows, kernel);
    transform(columns, rows, squares, FFTW_FORWARD);
    transform(columns, rows, kernel, FFTW_FORWARD);
    for (size_t i = 0; i < count; i++)
        squares[i] *= kernel[i] / (float)count;
    transform(columns, rows, squares, FFTW_BACKWARD);
    for (int y = 0; y < image->height; y++)
        for (int x = 0; x < image->width; x++)
            (*map)[y * image->width + x] = crealf(squares[y * columns + x]);
    free(squares);
    return SPX_OK;
}
