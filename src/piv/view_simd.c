/* A camera's view on the host: its stages, and the sampling of LANES neighbouring pixels at once.
 */
#include "base/simd.h"
#include "device/stage.h"

#define STAGE_SET piv_view_stages
#define STAGE_SOURCE piv_view_source
#include "piv/view.cl"

#include "device/stage_simd.h"
#include "piv/view_host.h"

/* A row of taps is loaded four at a time, so two taps are the last of four. */
VECTOR_INLINE vfloat sample_lanes(const float *frame, int pitch, const sampling *job, int taps,
                                  vfloat x, vfloat y) {
    const float margin = job->margin;
    const vint is_seen = (x >= margin) & (x < (float)(job->shape.sensor[0] - 1) - margin) &
                         (y >= margin) & (y < (float)(job->shape.sensor[1] - 1) - margin);
    const int spare = taps == 2 ? 2 : 0;
    x = choose(is_seen, x, splat(margin));
    y = choose(is_seen, y, splat(margin));
    const vint whole_x = floor_to_int(x), whole_y = floor_to_int(y);
    const vfloat fraction_x = x - to_float(whole_x), fraction_y = y - to_float(whole_y);
    vfloat across[WEIGHT_ROOM], down[WEIGHT_ROOM], sum = {0};
    SAMPLING_WEIGHTS(across, fraction_x, taps);
    SAMPLING_WEIGHTS(down, fraction_y, taps);
    const vint corner = (whole_y - TAPS_BEFORE(taps)) * pitch + whole_x - TAPS_BEFORE(taps) - spare;
    SPX_UNROLL
    for (int row = 0; row < taps; row++) {
        vfloat pixels[8], line = {0};
        gather_fours(frame + row * pitch, corner, pixels);
        if (taps == 8)
            gather_fours(frame + row * pitch + 4, corner, pixels + 4);
        SPX_UNROLL
        for (int tap = 0; tap < taps; tap++)
            line += across[tap] * pixels[spare + tap];
        sum += down[row] * line;
    }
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
