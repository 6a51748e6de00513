#include "synth/texture.h"

#include <fftw3.h>
#include <stdlib.h>

#include "dsp/fft_size.h"
#include "synth/random.h"

spx_status texture_create(int width, int height, uint64_t seed, double largest, double blur,
                          texture *created) {
    width = quick_fft_length(width);
    height = quick_fft_length(height);
    const int terms = width / 2 + 1;
    *created = (texture){width, height, calloc((size_t)terms * (size_t)height, 2 * sizeof(float))};
    if (!created->values)
        return OUT_OF_MEMORY();
    fftwf_complex *spectrum = (fftwf_complex *)created->values;
    double power = 0;
    for (int i = 1; i < terms * height; i++) {
        const int row = i / terms;
        const double fx = (double)(i % terms) / width, fy = (double)MIN(row, height - row) / height;
        const double squared = fx * fx + fy * fy;
        const double amplitude =
            exp(-2 * M_PI * M_PI * blur * blur * squared) / sqrt(squared + 1 / (largest * largest));
        spectrum[i][0] = (float)(amplitude * random_bell(&seed));
        spectrum[i][1] = (float)(amplitude * random_bell(&seed));
        power += 4 * amplitude * amplitude;
    }
    fftwf_make_planner_thread_safe();
    fftwf_plan plan = fftwf_plan_dft_c2r_2d(height, width, spectrum, *spectrum, FFTW_ESTIMATE);
    fftwf_execute(plan);
    fftwf_destroy_plan(plan);
    const float scale = (float)(1 / sqrt(power));
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            created->values[y * width + x] = scale * created->values[y * 2 * terms + x];
    return SPX_OK;
}

/* Returns the first of the four values that count, from 0 to the length. */
static int spline_weights(double position, int length, float weights[4]) {
    const double whole = floor(position);
    const float t = (float)(position - whole), s = 1 - t;
    weights[0] = s * s * s / 6;
    weights[1] = (4 - 3 * t * t * (2 - t)) / 6;
    weights[2] = (4 - 3 * s * s * (2 - s)) / 6;
    weights[3] = t * t * t / 6;
    return (int)((((int64_t)whole - 1) % length + length) % length);
}

float texture_at(const texture *self, double x, double y) {
    float value;
    texture_row(self, x, y, 1, &value);
    return value;
}

void texture_row(const texture *self, double x, double y, int count, float *row) {
    float across[4], down[4], recent[4] = {0};
    int column = spline_weights(x, self->width, across);
    const int top = spline_weights(y, self->height, down);
    const float *rows[4];
    for (int k = 0; k < 4; k++)
        rows[k] = self->values +
                  (top + k < self->height ? top + k : top + k - self->height) * self->width;
    for (int i = -3; i < count; i++) {
        for (int k = 0; k < 3; k++)
            recent[k] = recent[k + 1];
        recent[3] = down[0] * rows[0][column] + down[1] * rows[1][column] +
                    down[2] * rows[2][column] + down[3] * rows[3][column];
        column = column + 1 < self->width ? column + 1 : 0;
        row[MAX(i, 0)] = across[0] * recent[0] + across[1] * recent[1] + across[2] * recent[2] +
                         across[3] * recent[3];
    }
}
