/* Samples a camera's frames at LANES neighbouring pixels of the plane at once. */
#include "base/simd.h"
#include "piv/view_host.h"

/* Where each lane's taps start, and their weights. */
typedef struct lane_taps {
    vint left, top;
    vfloat across[WEIGHT_ROOM], down[WEIGHT_ROOM];
} lane_taps;

/* A row of taps is loaded four at a time, so two taps are the last of four. */
VECTOR_INLINE vfloat gather_taps(const float *frame, int pitch, int taps, const lane_taps *own) {
    const int spare = taps == 2 ? 2 : 0;
    const vint corner = own->top * pitch + own->left - spare;
    vfloat sum = {0};
    SPX_UNROLL
    for (int row = 0; row < taps; row++) {
        vfloat pixels[8], line = {0};
        gather_fours(frame + row * pitch, corner, pixels);
        if (taps == 8)
            gather_fours(frame + row * pitch + 4, corner, pixels + 4);
        SPX_UNROLL
        for (int tap = 0; tap < taps; tap++)
            line += own->across[tap] * pixels[spare + tap];
        sum += own->down[row] * line;
    }
    return sum;
}

/* Unless a camera is much turned, all the lanes' taps lie in a few rows of two vectors each.
 * Picking them out of those is quicker than gathering. Returns false if they do not. */
VECTOR_INLINE bool pick_taps(const float *frame, int pitch, int taps, const lane_taps *own,
                             vfloat *sum) {
#if LANES == 16
    enum { MOST_SPREAD = 2 };
    const int left = MIN(own->left[0], own->left[LANES - 1]),
              top = MIN(own->top[0], own->top[LANES - 1]);
    const int spread = MAX(own->top[0], own->top[LANES - 1]) - top;
    const vint column = own->left - left, lower = own->top - top;
    if (spread > MOST_SPREAD || left + 2 * LANES > pitch ||
        lane_bits((column < 0) | (column > 2 * LANES - taps) | (lower < 0) | (lower > spread)))
        return false;
    const float *row = frame + top * pitch + left;
    for (int start = 0; start <= spread; start++, row += pitch) {
        vfloat own_sum = {0};
        SPX_UNROLL
        for (int i = 0; i < taps; i++) {
            const vfloat first = load_pixels(row + i * pitch, SPX_F32);
            const vfloat second = load_pixels(row + i * pitch + LANES, SPX_F32);
            vfloat line = {0};
            SPX_UNROLL
            for (int tap = 0; tap < taps; tap++)
                line += own->across[tap] * pick_from_two(first, second, column + tap);
            own_sum += own->down[i] * line;
        }
        *sum = choose(lower == start, own_sum, *sum);
    }
    return true;
#else
    (void)frame, (void)pitch, (void)taps, (void)own, (void)sum;
    return false;
#endif
}

VECTOR_INLINE vfloat sample_lanes(const float *frame, int pitch, const sampling *job, int taps,
                                  vfloat x, vfloat y) {
    const float margin = job->margin;
    const vint is_seen = (x >= margin) & (x < (float)(job->shape.sensor[0] - 1) - margin) &
                         (y >= margin) & (y < (float)(job->shape.sensor[1] - 1) - margin);
    x = choose(is_seen, x, splat(margin));
    y = choose(is_seen, y, splat(margin));
    const vint whole_x = floor_to_int(x), whole_y = floor_to_int(y);
    const vfloat fraction_x = x - to_float(whole_x), fraction_y = y - to_float(whole_y);
    lane_taps own = {whole_x - TAPS_BEFORE(taps), whole_y - TAPS_BEFORE(taps)};
    SAMPLING_WEIGHTS(own.across, fraction_x, taps);
    SAMPLING_WEIGHTS(own.down, fraction_y, taps);
    /* A row of cells reads more rows at once than a processor foresees. */
    __builtin_prefetch(frame + (own.top[0] + taps - 1) * pitch + own.left[0] + 64);
    vfloat sum = {0};
    if (!pick_taps(frame, pitch, taps, &own, &sum))
        sum = gather_taps(frame, pitch, taps, &own);
    return choose(is_seen, sum, splat(NAN));
}

/* One of a node's floats, along a row of nodes at the pixels from `left` on. */
VECTOR_INLINE vfloat along_nodes(const float *row, int left) {
    const float *own = row + NODE_FLOATS * (left / VIEW_CELL);
    const vfloat right = (to_float(lane_numbers() + left % VIEW_CELL) + 0.5F) / (float)VIEW_CELL;
    const vfloat first = own[0] + right * (own[NODE_FLOATS] - own[0]);
    if (LANES <= VIEW_CELL)
        return first;
    own += NODE_FLOATS;
    return choose(right < 1, first, own[0] + (right - 1) * (own[NODE_FLOATS] - own[0]));
}

VECTOR_INLINE void sample_cells(const host_sampling *work, int taps, int cell_row) {
    const sampling job = work->job;
    const float *above = work->places + NODE_FLOATS * cell_row * job.shape.nodes[0];
    const float *below = above + NODE_FLOATS * job.shape.nodes[0];
    for (int left = 0; left < job.shape.plane[0]; left += LANES) {
        vfloat top[NODE_FLOATS], rise[NODE_FLOATS];
        for (int k = 0; k < NODE_FLOATS; k++) {
            top[k] = along_nodes(above + k, left);
            rise[k] = along_nodes(below + k, left) - top[k];
        }
        for (int row = 0; row < VIEW_CELL; row++) {
            const float lower = ((float)row + 0.5F) / VIEW_CELL;
            vfloat values[2];
            for (int side = 0; side < 2; side++)
                values[side] =
                    sample_lanes(work->from[side] + offset_of(job.from[side]), job.from[side].pitch,
                                 &job, taps, top[2 * side] + lower * rise[2 * side],
                                 top[2 * side + 1] + lower * rise[2 * side + 1]);
            const vint has_both = is_finite(values[0] + values[1]);
            for (int side = 0; side < 2; side++)
                store_floats(work->to[side] + offset_of(job.to[side]) +
                                 (cell_row * VIEW_CELL + row) * job.to[side].pitch + left,
                             choose(has_both, values[side], splat(NAN)));
        }
    }
}

static void sample_cell_row(const void *context, int cell_row, int worker) {
    const host_sampling *work = context;
    (void)worker;
    if (work->job.taps == 2)
        sample_cells(work, 2, cell_row);
    else if (work->job.taps == 4)
        sample_cells(work, 4, cell_row);
    else
        sample_cells(work, 8, cell_row);
}

const view_sampler ISA_NAME(view_sampler) = {sample_cell_row};
