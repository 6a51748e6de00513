#include "synth/texture.h"

#include <math.h>
#include <stdlib.h>

#include "dsp/fft.h"
#include "dsp/fft_size.h"
#include "synth/random.h"

spx_status texture_create(int width, int height, uint64_t seed, double largest, double blur,
                          texture *created) {
    width = quick_fft_length(width);
    height = quick_fft_length(height);
    const int terms = width / 2 + 1;
    const fft_spec spec = {width, height, 1};
    *created = (texture){width, height, calloc((size_t)width * (size_t)height, sizeof(float))};
    float(*spectrum)[2] = calloc(spectrum_floats(spec) / 2, sizeof *spectrum);
    if (!created->values || !spectrum) {
        free(spectrum);
        free(created->values);
        return OUT_OF_MEMORY();
    }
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
    const spx_status status = fft_once(spec, created->values, *spectrum, true);
    free(spectrum);
    for (int i = 0; i < width * height; i++)
        created->values[i] *= (float)(1 / sqrt(power));
    if (status != SPX_OK)
        free(created->values);
    return status;
}

/* Gives the cubic B-spline's weights of four values, and returns the index of the first, wrapped
 * into the length. */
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
