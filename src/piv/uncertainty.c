#include "piv/uncertainty.h"

static const double LEVEL_BLUR = 6; /* px: the sigma of the level of light */

size_t uncertainty_floats(piv_grid grid, int width) {
    return 2 * (size_t)COLUMN_SUMS * (size_t)grid.rows * (size_t)width;
}

spx_status add_uncertainty(const workspace *work, const piv_pass *pass, bool is_flattened,
                           const plane_stack *scratch, device_memory column_sums) {
    const stages *set = work->stages;
    const place size = scratch->size;
    piv_frames frames = pass->warped;
    if (!is_flattened) { /* the user's high-pass may be a weak one */
        TRY(load_frames(work, &frames, NULL, NULL, scratch));
        TRY(high_pass(work, scratch, LEVEL_BLUR));
        frames = frames_in(scratch, scratch->planes);
    }
    const device_memory first = frames.first.memory, second = frames.second.memory;
    const device_memory parts = scratch->spare[0], half_blurred = scratch->spare[1];
    const uncertainty_setup setup = {
        {layout_of(&frames.first, SPX_F32), layout_of(&frames.second, SPX_F32)},
        pass->grid,
        size.x,
        size.y};
    TRY(RUN_STAGE(set, find_asymmetry, box_of(size.x, size.y, 1), setup, first, second, parts));
    TRY(RUN_STAGE(set, blur_parts_across, size, setup, parts, half_blurred));
    TRY(RUN_STAGE(set, blur_parts_down, size, setup, half_blurred, parts));
    TRY(RUN_STAGE_IN_PIECES(VECTORS_PER_PIECE, set, sum_columns, box_of(size.x, pass->grid.rows, 2),
                            setup, first, second, parts, column_sums));
    const place both = box_of(pass->grid.columns, pass->grid.rows, 2);
    _Static_assert(2 * ERROR_KINDS <= PEAK_PLANES, "the errors take the place of the peaks");
    TRY(RUN_STAGE_IN_PIECES(VECTORS_PER_PIECE, set, find_errors, both, setup, column_sums,
                            pass->predictor, pass->peaks));
    return RUN_STAGE(set, find_uncertainty, both, setup, pass->peaks, pass->field);
}
