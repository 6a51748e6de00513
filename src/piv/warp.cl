/* Makes the predictor, and warps both frames by it. Built with ROWS_PER_THREAD. */

typedef struct frame_view {
    SPX_GLOBAL const float *pixels;
    int pitch;
} frame_view;

SPX_INLINE float pixel_at(frame_view frame, int x, int y) {
    return (frame.pixels + y * frame.pitch)[x];
}

#include "piv/predict.h"
#include "piv/warp.h"

SPX_KERNEL void predict(SPX_GLOBAL const float *SPX_RESTRICT carried, piv_grid from, piv_grid to,
                        SPX_GLOBAL float *predictor) {
    const int index = spx_global_id(0);
    if (index < vector_count(to))
        predict_vector(carried, from, to, index, predictor);
}

/* A thread takes a few pixels of one column, which mostly lie between the same four windows. */
SPX_KERNEL void warp(SPX_GLOBAL const float *SPX_RESTRICT first, spx_u64 first_offset,
                     int first_pitch, SPX_GLOBAL const float *SPX_RESTRICT second,
                     spx_u64 second_offset, int second_pitch, int width, int height, int margin,
                     piv_grid grid, SPX_GLOBAL const float *SPX_RESTRICT predictor,
                     SPX_GLOBAL float *SPX_RESTRICT warped_first,
                     SPX_GLOBAL float *SPX_RESTRICT warped_second, int warped_pitch) {
    const int x = spx_global_id(0), top = spx_global_id(1) * ROWS_PER_THREAD;
    if (x >= width)
        return;
    const frame_view a = {first + first_offset, first_pitch};
    const frame_view b = {second + second_offset, second_pitch};
    SPX_GLOBAL const float *us = plane_of(predictor, grid, PLANE_U);
    SPX_GLOBAL const float *vs = plane_of(predictor, grid, PLANE_V);
    const grid_span across = span_at(grid, 0, x);
    float upper_u = 0, upper_v = 0, lower_u = 0, lower_v = 0;
    int loaded_row = -1;
    for (int y = top; y < min(top + ROWS_PER_THREAD, height); y++) {
        const grid_span down = span_at(grid, 1, y);
        if (down.before != loaded_row) {
            loaded_row = down.before;
            upper_u = 0.5F * along_row(us + down.before * grid.columns, across);
            upper_v = 0.5F * along_row(vs + down.before * grid.columns, across);
            lower_u = 0.5F * along_row(us + down.after * grid.columns, across);
            lower_v = 0.5F * along_row(vs + down.after * grid.columns, across);
        }
        const int target = y * warped_pitch + x;
        warp_pixel(a, b, width, height, margin, x, y, upper_u + down.fraction * (lower_u - upper_u),
                   upper_v + down.fraction * (lower_v - upper_v), warped_first + target,
                   warped_second + target);
    }
}
