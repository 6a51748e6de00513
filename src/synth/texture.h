/* A random scene with detail at many scales, which can be read anywhere between its pixels. */
#ifndef SUBPIX_SYNTH_TEXTURE_H
#define SUBPIX_SYNTH_TEXTURE_H

#include "base/common.h"

/* The scene is a periodic cubic B-spline over these values, whose mean is 0 and variance about
 * 1. */
typedef struct texture {
    int width, height;
    float *values;
} texture;

/* Power falls as 1 / f^2 for detail under `largest` px, and `blur` is a Gaussian's sigma. The size
 * is at least that given. The caller frees `values`. */
spx_status texture_create(int width, int height, uint64_t seed, double largest, double blur,
                          texture *created);

float texture_at(const texture *self, double x, double y);

/* The same for `count` pixels of a row, from (x, y) on. */
void texture_row(const texture *self, double x, double y, int count, float *row);

#endif
