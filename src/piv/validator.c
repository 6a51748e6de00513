#include "piv/validator.h"

piv_grid hidden_motion_tiles(const int size[2]) {
    int side = LARGEST_TILE;
    while (side > MIN(size[0], size[1]))
        side /= 2;
    if (side < SMALLEST_TILE)
        return (piv_grid){0};
    piv_grid tiles = {CEIL_DIV(size[0], side), CEIL_DIV(size[1], side), {side, side}};
    for (int axis = 0; axis < 2; axis++) {
        const int gaps = (axis ? tiles.rows : tiles.columns) - 1;
        tiles.start[axis] = (float)(side - 1) / 2;
        tiles.step[axis] = gaps ? (float)(size[axis] - side) / (float)gaps : (float)side;
    }
    return tiles;
}

spx_status validator_allocate(validator *self, workspace *work) {
    const size_t count = (size_t)MAX(vector_count(self->tiles), 1);
    TRY(workspace_floats(work, TILE_PLANES * count, &self->still_list));
    return workspace_floats(work, PEAK_PLANES * count, &self->still_peaks);
}

static place places_of(piv_grid grid) {
    return box_of(grid.columns, grid.rows, 1);
}

spx_status validator_test(const validator *self, const piv_pass *pass, extra_tests extra) {
    const piv_frames *frames = correlated_frames(pass);
    const vector_setup setup = {
        .grid = pass->grid,
        .limits = pass->limits,
        .is_first = pass->is_first,
        .has_far_peaks = extra.has_far_peaks,
        .tiles = extra.checks_hidden_motion ? self->tiles : (piv_grid){0},
        .period = {extra.period ? extra.period[0] : 0, extra.period ? extra.period[1] : 0},
        .frames = {layout_of(&frames->first, SPX_F32), layout_of(&frames->second, SPX_F32)},
    };
    const place both = box_of(MAX(setup.grid.columns, setup.tiles.columns),
                              MAX(setup.grid.rows, setup.tiles.rows), setup.tiles.columns ? 2 : 1);
    TRY(RUN_STAGE_IN_PIECES(VECTORS_PER_PIECE, self->set, choose_and_list, both, setup, pass->peaks,
                            extra.has_far_peaks ? extra.pyramid->far_list : pass->peaks,
                            extra.has_far_peaks ? extra.pyramid->far_peaks : pass->peaks, pass->raw,
                            self->still_list));
    if (setup.tiles.columns)
        TRY(self->table->correlate(self->engine,
                                   &(piv_correlation){setup.tiles, WINDOWS_OF_CHANGE, *frames,
                                                      self->still_list, self->still_peaks,
                                                      pass->workspaces}));
    if (setup.tiles.columns && extra.pyramid && pass->limits.is_last)
        TRY(pyramid_find_hidden(extra.pyramid, self->table, self->engine, pass, setup.tiles,
                                self->still_list));
    return RUN_STAGE_IN_PIECES(VECTORS_PER_PIECE, self->set, validate_vector, places_of(setup.grid),
                               setup, pass->raw, pass->predictor, self->still_list,
                               self->still_peaks, frames->first.memory, frames->second.memory,
                               pass->test_flags);
}

spx_status validator_test_reversal(const validator *self, const piv_pass *first,
                                   const piv_pass *last) {
    const piv_frames *frames = &first->frames;
    const reversal_setup setup = {
        last->grid,
        first->grid,
        {frames->width, frames->height},
        {layout_of(&frames->first, SPX_F32), layout_of(&frames->second, SPX_F32)}};
    return RUN_STAGE_IN_PIECES(VECTORS_PER_PIECE, self->set, flag_reversible, places_of(setup.grid),
                               setup, last->raw, first->peaks, frames->first.memory,
                               frames->second.memory, last->test_flags);
}

spx_status validator_replace(const validator *self, const piv_pass *pass) {
    const vector_setup setup = {.grid = pass->grid, .is_first = pass->is_first};
    return RUN_STAGE_IN_PIECES(VECTORS_PER_PIECE, self->set, replace_outlier, places_of(setup.grid),
                               setup, pass->raw, pass->test_flags, pass->predictor, pass->field,
                               pass->carried);
}
