/* One vector of the field that the next pass warps by, for kernels and the host. */
#ifndef SUBPIX_PIV_PREDICT_H
#define SUBPIX_PIV_PREDICT_H

#include "dsp/scalar.h"
#include "piv/field.h"

/* Beyond the grid, the outermost vector holds. */
SPX_INLINE float plane_at(SPX_GLOBAL const float *plane, piv_grid grid, int column, int row) {
    return plane[clamp_int(row, 0, grid.rows - 1) * grid.columns +
                 clamp_int(column, 0, grid.columns - 1)];
}

/* The mean over one window's width, by the trapezoid rule. A pass cannot see finer detail in its
 * predictor, and on the same windows it would amplify some (Schrijer and Scarano 2008). */
SPX_INLINE float smoothed(SPX_GLOBAL const float *plane, piv_grid grid, int column, int row) {
    const int reach = (grid.window + grid.step) / (2 * grid.step);
    float sum = 0;
    for (int down = -reach; down <= reach; down++) {
        float line = 0;
        for (int across = -reach; across <= reach; across++)
            line += (across == -reach || across == reach ? 0.5F : 1) *
                    plane_at(plane, grid, column + across, row + down);
        sum += (down == -reach || down == reach ? 0.5F : 1) * line;
    }
    return sum / (float)(4 * reach * reach);
}

/* The four old windows along one axis that a new one draws on (Catmull-Rom); returns the first. */
SPX_INLINE int interpolation_taps(piv_grid from, int from_length, piv_grid to, int position,
                                  float *weights) {
    const float centre = grid_origin(to) - grid_origin(from) + (float)(position * to.step);
    const float place = clamp_float(centre / (float)from.step, 0, (float)(from_length - 1));
    const float fraction = place - floor(place);
    CUBIC_WEIGHTS(weights, fraction, -0.5F);
    return (int)place - 1;
}

SPX_INLINE float interpolated(SPX_GLOBAL const float *plane, piv_grid from, piv_grid to, int column,
                              int row) {
    float across[4], down[4], sum = 0;
    const int left = interpolation_taps(from, from.columns, to, column, across);
    const int top = interpolation_taps(from, from.rows, to, row, down);
    SPX_UNROLL
    for (int tap = 0; tap < 16; tap++)
        sum +=
            down[tap / 4] * across[tap % 4] * plane_at(plane, from, left + tap % 4, top + tap / 4);
    return sum;
}

SPX_INLINE void predict_vector(SPX_GLOBAL const float *carried, piv_grid from, piv_grid to,
                               int index, SPX_GLOBAL float *predictor) {
    const int column = index % to.columns, row = index / to.columns;
    SPX_UNROLL
    for (int component = 0; component < PREDICTOR_PLANES; component++) {
        SPX_GLOBAL const float *plane = plane_of(carried, from, component);
        predictor[component * vector_count(to) + index] =
            from.window == to.window ? smoothed(plane, from, column, row)
                                     : interpolated(plane, from, to, column, row);
    }
}

#endif
