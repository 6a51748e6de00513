/* Makes the predictor, and warps both frames by it. Built with ROWS_PER_THREAD. */
#include "device/batch.cl"

typedef struct frame_view {
    SPX_GLOBAL const float *pixels;
    int start, pitch; /* with `start` apart from the pointer, an address takes one instruction */
} frame_view;

SPX_INLINE float pixel_at(frame_view frame, int x, int y) {
    return (frame.pixels + (frame.start + y * frame.pitch))[x];
}

#include "piv/predict.h"
#include "piv/warp.h"

SPX_KERNEL void predict(SPX_GLOBAL const float *SPX_RESTRICT carried, piv_grid from, piv_grid to,
                        SPX_GLOBAL float *predictor AND_BATCH) {
    TO_OWN_JOB(carried, 0);
    TO_OWN_JOB(predictor, 1);
    const int index = spx_global_id(0);
    if (index < vector_count(to))
        predict_vector(carried, from, to, index, predictor);
}

/* Half of the predictor along one column of pixels, at the rows of windows above and below. */
typedef struct column_motion {
    float upper[2], rise[2]; /* along x and y; `rise` leads from the upper row to the lower */
} column_motion;

SPX_INLINE column_motion motion_between(piv_grid grid, SPX_GLOBAL const float *predictor,
                                        grid_span across, grid_span down) {
    column_motion own;
    SPX_UNROLL
    for (int axis = 0; axis < 2; axis++) {
        SPX_GLOBAL const float *plane = plane_of(predictor, grid, PLANE_U + axis);
        own.upper[axis] = 0.5F * along_row(plane + down.before * grid.columns, across);
        own.rise[axis] =
            0.5F * along_row(plane + down.after * grid.columns, across) - own.upper[axis];
    }
    return own;
}

SPX_INLINE float half_motion(column_motion motion, int axis, float fraction) {
    return motion.upper[axis] + fraction * motion.rise[axis];
}

SPX_INLINE float farthest_half(column_motion motion, int axis) {
    return fmax(fabs(motion.upper[axis]), fabs(half_motion(motion, axis, 1)));
}

/* The 4 x 4 pixels that gave the last sample, and the index of the first of them. */
typedef struct tap_block {
    float taps[4][4];
    int corner;
} tap_block;

SPX_INLINE void load_taps(frame_view frame, int row, tap_block *block) {
    SPX_GLOBAL const float *pixels = frame.pixels + (unsigned)(block->corner + row * frame.pitch);
    SPX_UNROLL
    for (int i = 0; i < 4; i++)
        block->taps[row][i] = pixels[i];
}

/* As sample_frame(), where all the taps are known to lie on the frame. A sample that `follows`
 * another down the column mostly shares three rows of taps with it. */
SPX_INLINE float sample_inside(frame_view frame, tap_block *block, bool follows, int x, int y,
                               float dx, float dy) {
    const float whole_x = floor(dx), whole_y = floor(dy);
    const int corner = frame.start + (y + (int)whole_y - 1) * frame.pitch + x + (int)whole_x - 1;
    const bool slides = follows && corner == block->corner + frame.pitch;
    block->corner = corner;
    SPX_UNROLL
    for (int i = 0; i < 12; i++)
        block->taps[i / 4][i % 4] = block->taps[i / 4 + 1][i % 4];
    load_taps(frame, 3, block);
    if (!slides) {
        load_taps(frame, 0, block);
        load_taps(frame, 1, block);
        load_taps(frame, 2, block);
    }
    float across[4], down[4], sum = 0;
    CUBIC_WEIGHTS(across, dx - whole_x, WARP_SHARPNESS);
    CUBIC_WEIGHTS(down, dy - whole_y, WARP_SHARPNESS);
    SPX_UNROLL
    for (int row = 0; row < 4; row++) {
        const float *taps = block->taps[row];
        sum += down[row] * (across[0] * taps[0] + across[1] * taps[1] + across[2] * taps[2] +
                            across[3] * taps[3]);
    }
    return sum;
}

/* Each thread warps a few pixels of one column. Usually they lie between the same four windows and
 * far from the border, and take the fast path, which has no branches. */
SPX_KERNEL void warp(SPX_GLOBAL const float *SPX_RESTRICT first, spx_u64 first_offset,
                     int first_pitch, SPX_GLOBAL const float *SPX_RESTRICT second,
                     spx_u64 second_offset, int second_pitch, int width, int height, int margin,
                     piv_grid grid, SPX_GLOBAL const float *SPX_RESTRICT predictor,
                     SPX_GLOBAL float *SPX_RESTRICT warped_first,
                     SPX_GLOBAL float *SPX_RESTRICT warped_second, int warped_pitch AND_BATCH) {
    TO_OWN_JOB(first, 0);
    TO_OWN_JOB(second, 1);
    TO_OWN_JOB(predictor, 2);
    TO_OWN_JOB(warped_first, 3);
    TO_OWN_JOB(warped_second, 4);
    const int x = spx_global_id(0), top = spx_global_id(1) * ROWS_PER_THREAD;
    const int bottom = top + ROWS_PER_THREAD - 1;
    if (x >= width)
        return;
    const frame_view a = {first, (int)first_offset, first_pitch};
    const frame_view b = {second, (int)second_offset, second_pitch};
    const grid_span across = span_at(grid, 0, x), at_top = span_at(grid, 1, top);
    column_motion motion = motion_between(grid, predictor, across, at_top);
    const float clearance = (float)max(margin, TAP_REACH), pace = 1 / grid.step[1];
    const float reach_y = farthest_half(motion, 1) + clearance;
    if (at_top.fraction > 0 && at_top.fraction + pace * (ROWS_PER_THREAD - 1) <= 1 &&
        stays_inside(x, farthest_half(motion, 0) + clearance, width) &&
        stays_inside(top, reach_y, height) && stays_inside(bottom, reach_y, height)) {
        tap_block in_a = {{{0}}, 0}, in_b = in_a;
        SPX_UNROLL
        for (int i = 0; i < ROWS_PER_THREAD; i++) {
            const float fraction = at_top.fraction + pace * (float)i;
            const float du = half_motion(motion, 0, fraction),
                        dv = half_motion(motion, 1, fraction);
            const int y = top + i, target = y * warped_pitch + x;
            store_both(sample_inside(a, &in_a, i > 0, x, y, WARP_OFFSET - du, WARP_OFFSET - dv),
                       sample_inside(b, &in_b, i > 0, x, y, WARP_OFFSET + du, WARP_OFFSET + dv),
                       warped_first + target, warped_second + target);
        }
        return;
    }
    int loaded_row = at_top.before;
    for (int y = top; y <= min(bottom, height - 1); y++) {
        const grid_span down = span_at(grid, 1, y);
        if (down.before != loaded_row)
            motion = motion_between(grid, predictor, across, down);
        loaded_row = down.before;
        const int target = y * warped_pitch + x;
        warp_pixel(a, b, width, height, margin, x, y, half_motion(motion, 0, down.fraction),
                   half_motion(motion, 1, down.fraction), warped_first + target,
                   warped_second + target);
    }
}
