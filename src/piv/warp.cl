/* Makes the predictor, and warps both frames by it. A group warps a square of TILE px, with a
 * thread for each column and each of GROUP_HEIGHT bands of rows. */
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
        const int plane = axis * vector_count(grid);
        own.upper[axis] = 0.5F * along_row(predictor, plane + down.before * grid.columns, across);
        own.rise[axis] = 0.5F * along_row(predictor, plane + down.after * grid.columns, across) -
                         own.upper[axis];
    }
    return own;
}

SPX_INLINE float half_motion(column_motion motion, int axis, float fraction) {
    return motion.upper[axis] + fraction * motion.rise[axis];
}

/* A group copies a patch of each frame to local memory: the tile, moved by whole px with the flow
 * at its middle, and a rim for the taps of motions that differ from that by under SLACK px. */
#define SLACK 2.75F
#define PATCH_RIM 4
#define PATCH (TILE + 2 * PATCH_RIM)
#define ROWS_PER_THREAD (TILE / GROUP_HEIGHT)

SPX_INLINE float shift_of_tile(piv_grid grid, grid_paces paces, SPX_GLOBAL const float *predictor,
                               int axis) {
    const grid_span across = span_at(grid, paces, 0, spx_group_id(0) * TILE + TILE / 2);
    const grid_span down = span_at(grid, paces, 1, spx_group_id(1) * TILE + TILE / 2);
    const int column = across.fraction < 0.5F ? across.before : across.after;
    const int row = down.fraction < 0.5F ? down.before : down.after;
    return rint(0.5F * plane_of(predictor, grid, PLANE_U + axis)[row * grid.columns + column]);
}

/* Beyond the frame, its edge is repeated. */
SPX_INLINE int on_frame(int pixel, int length) {
    return max(min(pixel, length - 1), 0);
}

/* All of a thread's loads are under way at once. */
SPX_INLINE void load_patch(frame_view frame, int width, int height, int left, int top,
                           SPX_LOCAL float *patch) {
    const int column = spx_local_id(0), row = spx_local_id(1);
    const int x = frame.start + on_frame(left + column, width);
    SPX_UNROLL
    for (int i = 0; i < PATCH; i += GROUP_HEIGHT)
        patch[(row + i) * PATCH + column] =
            frame.pixels[x + on_frame(top + row + i, height) * frame.pitch];
    enum { REST = PATCH - TILE, REST_ROWS = TILE * GROUP_HEIGHT / REST };
    const int rest_column = TILE + column % REST, rest_row = (row * TILE + column) / REST;
    const int rest_x = frame.start + on_frame(left + rest_column, width);
    SPX_UNROLL
    for (int i = 0; i < PATCH; i += REST_ROWS)
        if (rest_row + i < PATCH)
            patch[(rest_row + i) * PATCH + rest_column] =
                frame.pixels[rest_x + on_frame(top + rest_row + i, height) * frame.pitch];
}

/* As sample_frame(), at (dx, dy) from a pixel of a patch. */
SPX_INLINE float sample_patch(SPX_LOCAL const float *pixel, float dx, float dy) {
    const int whole_x = (int)floor(dx), whole_y = (int)floor(dy);
    const float fraction_x = dx - (float)whole_x, fraction_y = dy - (float)whole_y;
    SPX_LOCAL const float *corner = pixel + ((whole_y - 1) * PATCH + whole_x - 1);
    float across[4], down[4], lines[4];
    CUBIC_WEIGHTS(across, fraction_x, WARP_SHARPNESS);
    CUBIC_WEIGHTS(down, fraction_y, WARP_SHARPNESS);
    SPX_UNROLL
    for (int row = 0; row < 4; row++) {
        SPX_LOCAL const float *taps = corner + row * PATCH;
        const float values[] = {taps[0], taps[1], taps[2], taps[3]};
        lines[row] = dot_product(across, values, 4);
    }
    return dot_product(down, lines, 4);
}

/* A thread goes down its column in the patches. If the flow leaves those, it does the rest from the
 * frames. */
SPX_KERNEL SPX_GROUP_SIZE(TILE, GROUP_HEIGHT, 1) void warp(
    SPX_GLOBAL const float *SPX_RESTRICT first, spx_u64 first_offset, int first_pitch,
    SPX_GLOBAL const float *SPX_RESTRICT second, spx_u64 second_offset, int second_pitch, int width,
    int height, int margin, piv_grid grid, grid_paces paces,
    SPX_GLOBAL const float *SPX_RESTRICT predictor, SPX_GLOBAL float *SPX_RESTRICT warped_first,
    SPX_GLOBAL float *SPX_RESTRICT warped_second, int warped_pitch AND_BATCH) {
    SPX_SHARED float patches[2][PATCH * PATCH];
    TO_OWN_JOB(first, 0);
    TO_OWN_JOB(second, 1);
    TO_OWN_JOB(predictor, 2);
    TO_OWN_JOB(warped_first, 3);
    TO_OWN_JOB(warped_second, 4);
    const frame_view a = {first, (int)first_offset, first_pitch};
    const frame_view b = {second, (int)second_offset, second_pitch};
    const float shift_u = shift_of_tile(grid, paces, predictor, 0);
    const float shift_v = shift_of_tile(grid, paces, predictor, 1);
    const int left = spx_group_id(0) * TILE - PATCH_RIM, top = spx_group_id(1) * TILE - PATCH_RIM;
    load_patch(a, width, height, left - (int)shift_u, top - (int)shift_v, patches[0]);
    load_patch(b, width, height, left + (int)shift_u, top + (int)shift_v, patches[1]);

    const int x = spx_global_id(0), start = spx_global_id(1) * ROWS_PER_THREAD;
    const int end = x < width ? min(start + ROWS_PER_THREAD, height) : start;
    const int own = (start - top) * PATCH + x - left;
    const grid_span across = span_at(grid, paces, 0, x);
    grid_span down = span_at(grid, paces, 1, start);
    column_motion motion = motion_between(grid, predictor, across, down);
    float place = place_on_axis(grid, paces, 1, start), row = (float)down.before;
    const float room_x = room_at(x, width) - (float)margin;
    const float room_y = fmin(room_at(start, height), room_at(end - 1, height)) - (float)margin;
    const bool is_clear = fabs(shift_u) + SLACK <= room_x && fabs(shift_v) + SLACK <= room_y;
    spx_barrier();

    int y = start;
    for (; y < end; y++, place += paces.along[1]) {
        if (place >= row + 1) {
            down = span_at(grid, paces, 1, y);
            motion = motion_between(grid, predictor, across, down);
            row = (float)down.before;
        }
        const float du = half_motion(motion, 0, greater(place - row, 0));
        const float dv = half_motion(motion, 1, greater(place - row, 0));
        const float rest_u = du - shift_u, rest_v = dv - shift_v;
        if (!(fmax(fabs(rest_u), fabs(rest_v)) < SLACK))
            break;
        const bool stays =
            is_clear || (fabs(du) <= room_x && fabs(dv) + (float)margin <= room_at(y, height));
        const int pixel = own + (y - start) * PATCH, target = y * warped_pitch + x;
        const float from_a =
            sample_patch(patches[0] + pixel, WARP_OFFSET - rest_u, WARP_OFFSET - rest_v);
        const float from_b =
            sample_patch(patches[1] + pixel, WARP_OFFSET + rest_u, WARP_OFFSET + rest_v);
        store_both(stays ? from_a : NAN, from_b, warped_first + target, warped_second + target);
    }
    for (; y < end; y++) {
        down = span_at(grid, paces, 1, y);
        motion = motion_between(grid, predictor, across, down);
        const int target = y * warped_pitch + x;
        warp_pixel(a, b, width, height, margin, x, y, half_motion(motion, 0, down.fraction),
                   half_motion(motion, 1, down.fraction), warped_first + target,
                   warped_second + target);
    }
}
