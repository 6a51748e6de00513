/* One pixel of the two frames warped half-way towards each other, for kernels and the host.
 * The includer defines `frame_view` and `float pixel_at(frame_view, int x, int y)`. */
#ifndef SUBPIX_PIV_WARP_H
#define SUBPIX_PIV_WARP_H

#include "dsp/scalar.h"
#include "piv/field.h"

/* Pixel x of the warped frames shows the first frame at x + 1/4 - d/2 and the second at x + 1/4 +
 * d/2. An interpolator misplaces fine detail by an amount that is close to a sine of the position
 * within the pixel. Two positions that are symmetric about a quarter pixel get the same error,
 * whatever d is, so it cancels in the displacement. Four taps without a prefilter then leave less
 * bias than a cubic B-spline does about whole pixels. */
#define WARP_OFFSET 0.25F

/* The parameter a of Keys's cubic convolution. Particle images are barely resolved, and need a
 * sharper kernel than the usual -0.5. */
#define WARP_SHARPNESS (-0.6F)

/* The two windows along one axis between which a pixel lies. Beyond the outermost window, the
 * predictor is constant. */
typedef struct grid_span {
    int before, after;
    float fraction;
} grid_span;

/* In steps from the first window. */
SPX_INLINE float place_on_axis(piv_grid grid, grid_paces paces, int axis, int pixel) {
    return ((float)pixel + WARP_OFFSET - grid.start[axis]) * paces.along[axis];
}

SPX_INLINE grid_span span_at(piv_grid grid, grid_paces paces, int axis, int pixel) {
    const int length = axis ? grid.rows : grid.columns;
    const float place =
        clamp_float(place_on_axis(grid, paces, axis, pixel), 0, (float)(length - 1));
    const int before = (int)place;
    const grid_span span = {before, before + 1 < length ? before + 1 : before,
                            place - (float)before};
    return span;
}

SPX_INLINE float along_row(SPX_GLOBAL const float *values, int start, grid_span span) {
    const float before = values[start + span.before];
    return before + span.fraction * (values[start + span.after] - before);
}

/* Interpolates where taps lie beyond the frame, whose edge is repeated. The sum goes by columns on
 * purpose. With the same order as in sample_frame(), a compiler merges the two paths, and then
 * computes sixteen addresses for every sample. */
SPX_INLINE float convolve_at_edge(frame_view frame, int width, int height, int left, int top,
                                  const float *across, const float *down) {
    float sum = 0;
    SPX_UNROLL
    for (int column = 3; column >= 0; column--) {
        const int x = clamp_int(left + column, 0, width - 1);
        float line = 0;
        SPX_UNROLL
        for (int row = 0; row < 4; row++)
            line += down[row] * pixel_at(frame, x, clamp_int(top + row, 0, height - 1));
        sum += across[column] * line;
    }
    return sum;
}

/* Returns the frame's value at (x + dx, y + dy). The pixel and the offset are kept apart, since
 * their sum would lose precision. */
SPX_INLINE float sample_frame(frame_view frame, int width, int height, int x, int y, float dx,
                              float dy) {
    const float whole_x = floor(dx), whole_y = floor(dy);
    const int left = x + (int)whole_x - 1, top = y + (int)whole_y - 1;
    float across[4], down[4], sum = 0;
    CUBIC_WEIGHTS(across, dx - whole_x, WARP_SHARPNESS);
    CUBIC_WEIGHTS(down, dy - whole_y, WARP_SHARPNESS);
    if (left < 0 || left + 3 >= width || top < 0 || top + 3 >= height)
        return convolve_at_edge(frame, width, height, left, top, across, down);
    SPX_UNROLL
    for (int row = 0; row < 4; row++) {
        float line = across[0] * pixel_at(frame, left, top + row);
        SPX_UNROLL
        for (int tap = 1; tap < 4; tap++)
            line += across[tap] * pixel_at(frame, left + tap, top + row);
        sum += down[row] * line;
    }
    return sum;
}

/* How far either side of a pixel's own position both frames can be sampled. */
SPX_INLINE float room_at(int pixel, int length) {
    return lesser((float)pixel + (0.5F + WARP_OFFSET),
                  (float)(length - pixel) - (0.5F + WARP_OFFSET));
}

/* What either frame shows within `margin` px of its border is left out too. */
SPX_INLINE void warp_pixel(frame_view first, frame_view second, int width, int height, int margin,
                           int x, int y, float half_u, float half_v, SPX_GLOBAL float *warped_first,
                           SPX_GLOBAL float *warped_second) {
    float a = NAN, b = NAN;
    if (fabs(half_u) + (float)margin <= room_at(x, width) &&
        fabs(half_v) + (float)margin <= room_at(y, height)) {
        a = sample_frame(first, width, height, x, y, WARP_OFFSET - half_u, WARP_OFFSET - half_v);
        b = sample_frame(second, width, height, x, y, WARP_OFFSET + half_u, WARP_OFFSET + half_v);
    }
    store_both(a, b, warped_first, warped_second);
}

#endif
