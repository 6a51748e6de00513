/* Computes one vector of the predictor, the field by which the next pass warps the frames. For
 * kernels and the host. */
#ifndef SUBPIX_PIV_PREDICT_H
#define SUBPIX_PIV_PREDICT_H

#include "dsp/scalar.h"
#include "piv/field.h"

/* Beyond the grid, the outermost vector is repeated. */
SPX_INLINE float plane_at(SPX_GLOBAL const float *plane, piv_grid grid, int column, int row) {
    return plane[clamp_int(row, 0, grid.rows - 1) * grid.columns +
                 clamp_int(column, 0, grid.columns - 1)];
}

SPX_INLINE float trapezoid(int offset, int reach) {
    return reach == 0 ? 1 : (offset == -reach || offset == reach ? 0.25F : 0.5F) / (float)reach;
}

/* Returns the mean over one window's width, by the trapezoid rule. A pass cannot correct finer
 * detail in its predictor, and repeated passes on the same windows would amplify some of it
 * (Schrijer and Scarano 2008). */
SPX_INLINE float smoothed(SPX_GLOBAL const float *plane, piv_grid grid, int column, int row) {
    const int wide = (int)(0.5F * (float)grid.window[0] / grid.step[0] + 0.501F);
    const int high = (int)(0.5F * (float)grid.window[1] / grid.step[1] + 0.501F);
    float sum = 0;
    for (int down = -high; down <= high; down++) {
        float line = 0;
        for (int across = -wide; across <= wide; across++)
            line += trapezoid(across, wide) * plane_at(plane, grid, column + across, row + down);
        sum += trapezoid(down, high) * line;
    }
    return sum;
}

/* Gives the Catmull-Rom weights of the four old windows around a new one, along one axis, and
 * returns the first of them. */
SPX_INLINE int interpolation_taps(piv_grid from, piv_grid to, int axis, int position,
                                  float *weights) {
    const float centre = grid_position(to, axis, position) - from.start[axis];
    const int from_length = axis ? from.rows : from.columns;
    const float among = clamp_float(centre / from.step[axis], 0, (float)(from_length - 1));
    const float fraction = among - floor(among);
    CUBIC_WEIGHTS(weights, fraction, -0.5F);
    return (int)among - 1;
}

SPX_INLINE float interpolated(SPX_GLOBAL const float *plane, piv_grid from, piv_grid to, int column,
                              int row) {
    float across[4], down[4], sum = 0;
    const int left = interpolation_taps(from, to, 0, column, across);
    const int top = interpolation_taps(from, to, 1, row, down);
    SPX_UNROLL
    for (int tap = 0; tap < 16; tap++)
        sum +=
            down[tap / 4] * across[tap % 4] * plane_at(plane, from, left + tap % 4, top + tap / 4);
    return sum;
}

SPX_INLINE void predict_vector(SPX_GLOBAL const float *carried, piv_grid from, piv_grid to,
                               int index, SPX_GLOBAL float *predictor) {
    const int column = index % to.columns, row = index / to.columns;
    const bool repeats = from.window[0] == to.window[0] && from.window[1] == to.window[1] &&
                         from.columns == to.columns && from.rows == to.rows &&
                         from.start[0] == to.start[0] && from.start[1] == to.start[1];
    SPX_UNROLL
    for (int component = 0; component < PREDICTOR_PLANES; component++) {
        SPX_GLOBAL const float *plane = plane_of(carried, from, component);
        predictor[component * vector_count(to) + index] =
            repeats ? smoothed(plane, from, column, row)
                    : interpolated(plane, from, to, column, row);
    }
}

#endif
