#include "piv/pyramid.h"

#include <stdlib.h>

#include "device/batch.h"

#include "piv/flatten.h"

/* Binning stops at this many px. A motion of a quarter of the frame is then a lag of at most 10,
 * which a window of 32 px can measure. */
enum { COARSEST_SIDE = 40 };

static int padded_size(const pyramid_level *level, int axis) {
    return MAX(level->size[axis], LEVEL_WINDOW);
}

/* Each level halves those axes of the one before that are still over COARSEST_SIDE. A column of NaN
 * separates the levels in the atlas. */
static pyramid_setup lay_out_levels(piv_grid grid, const int size[2]) {
    pyramid_setup setup = {grid, {0, 1, {LEVEL_WINDOW, LEVEL_WINDOW}}, {size[0], size[1]}};
    pyramid_level level = {0, {CEIL_DIV(size[0], BLOCK), CEIL_DIV(size[1], BLOCK)}, {BLOCK, BLOCK}};
    setup.rows = padded_size(&level, 1) + 1;
    for (bool shrinks = true; shrinks;) {
        for (int axis = 0; axis < 2; axis++)
            level.windows[axis] =
                CEIL_DIV(padded_size(&level, axis) - LEVEL_WINDOW, LEVEL_STEP) + 1;
        setup.levels[setup.level_count++] = level;
        setup.windows.columns = level.first_window += level.windows[0] * level.windows[1];
        setup.pitch = level.left += padded_size(&level, 0) + 1;
        shrinks = MAX(level.size[0], level.size[1]) > COARSEST_SIDE;
        for (int axis = 0; axis < 2; axis++) {
            if (level.size[axis] > COARSEST_SIDE) {
                level.size[axis] = CEIL_DIV(level.size[axis], 2);
                level.bin[axis] *= 2;
            }
        }
    }
    return setup;
}

piv_grid pyramid_windows(const int size[2]) {
    return lay_out_levels((piv_grid){0}, size).windows;
}

static void list_level(const pyramid_level *level, int count, float *list) {
    for (int i = 0; i < level->windows[0] * level->windows[1]; i++) {
        for (int axis = 0; axis < 2; axis++) {
            const int step = axis ? i / level->windows[0] : i % level->windows[0];
            const int corner = MIN(step * LEVEL_STEP, padded_size(level, axis) - LEVEL_WINDOW);
            float *own = list + axis * count + level->first_window + i;
            own[LIST_X * count] = own[LIST_SECOND_X * count] =
                (float)(corner + (axis ? 0 : level->left));
        }
    }
}

static spx_status upload_list(pyramid *self, workspace *work) {
    const int count = vector_count(self->setup.windows);
    float *list = calloc((size_t)count, LIST_PLANES * sizeof *list);
    if (!list)
        return OUT_OF_MEMORY();
    for (int i = 0; i < self->setup.level_count; i++)
        list_level(&self->setup.levels[i], count, list);
    const spx_status status =
        workspace_constants(work, list, LIST_PLANES * (size_t)count, &self->list);
    free(list);
    return status;
}

static spx_status blank_atlases(void *context) {
    const pyramid *self = context;
    const place whole = box_of(self->setup.pitch, self->setup.rows, 2);
    TRY(RUN_STAGE(self->set, blank_atlas, whole, self->setup, self->atlas));
    return RUN_STAGE(self->set, blank_atlas, whole, self->setup, self->sharp);
}

spx_status pyramid_create(pyramid *self, workspace *work, const stages *set, piv_grid grid,
                          const int size[2]) {
    *self = (pyramid){set, lay_out_levels(grid, size)};
    const size_t pixels = 2 * (size_t)self->setup.pitch * (size_t)self->setup.rows;
    const size_t windows = (size_t)vector_count(grid);
    const memory_request wanted[] = {
        {&self->atlas, pixels},
        {&self->sharp, pixels},
        {&self->peaks, PEAK_PLANES * (size_t)vector_count(self->setup.windows)},
        {&self->change_list, LIST_PLANES * (size_t)vector_count(self->setup.windows)},
        {&self->far_list, LIST_PLANES * windows},
        {&self->far_peaks, PEAK_PLANES * windows},
        {&self->reversed_peaks, PEAK_PLANES * windows},
    };
    TRY(workspace_requests(work, wanted, LENGTH(wanted)));
    TRY(batch_run(&(launch_batch){MAX(work->batch_jobs, 1)}, blank_atlases, self));
    return upload_list(self, work);
}

void pyramid_feed(const pyramid *self, piv_flattening *flattening) {
    flattening->binned = self->atlas;
    flattening->binned_pitch = self->setup.pitch;
    flattening->binned_rows = self->setup.rows;
}

static place inner_bins(const pyramid *self, int margin) {
    return box_of(self->setup.pitch - 2 * margin, self->setup.rows - 2 * margin, 2);
}

static piv_frames sharp_frames(const pyramid *self) {
    const int pitch = self->setup.pitch;
    return (piv_frames){{self->sharp, 0, pitch},
                        {self->sharp, (uint64_t)pitch * (uint64_t)self->setup.rows, pitch}};
}

spx_status pyramid_build(const pyramid *self) {
    pyramid_setup setup = self->setup;
    for (setup.level = 1; setup.level < setup.level_count; setup.level++) {
        const int *size = setup.levels[setup.level].size;
        TRY(RUN_STAGE(self->set, shrink_level, box_of(size[0], size[1], 2), setup, self->atlas));
    }
    return SPX_OK;
}

spx_status pyramid_search(const pyramid *self, const piv_stages *table, void *engine,
                          const piv_pass *pass) {
    const pyramid_setup setup = self->setup;
    TRY(RUN_STAGE(self->set, sharpen_atlas, inner_bins(self, SEARCH_REACH), setup, self->atlas,
                  self->sharp));
    TRY(table->correlate(engine,
                         &(piv_correlation){setup.windows, WINDOWS_LISTED, sharp_frames(self),
                                            self->list, self->peaks, pass->workspaces}));
    TRY(RUN_STAGE_IN_PIECES(VECTORS_PER_PIECE, self->set, list_far_windows,
                            box_of(pass->grid.columns, pass->grid.rows, 1), setup, self->peaks,
                            self->far_list));
    piv_correlation far = {pass->grid,     WINDOWS_LISTED,  pass->frames,
                           self->far_list, self->far_peaks, pass->workspaces};
    TRY(table->correlate(engine, &far));
    far.frames = (piv_frames){pass->frames.second, pass->frames.first};
    far.peaks = self->reversed_peaks;
    TRY(table->correlate(engine, &far));
    return RUN_STAGE(self->set, drop_far_echoes, box_of(pass->grid.columns, pass->grid.rows, 1),
                     setup, self->far_peaks, self->reversed_peaks, self->far_list);
}

spx_status pyramid_find_hidden(const pyramid *self, const piv_stages *table, void *engine,
                               const piv_pass *pass, piv_grid tiles, device_memory still_list) {
    const far_change_setup setup = {self->setup, tiles};
    const int *finest = self->setup.levels[0].windows;
    TRY(RUN_STAGE(self->set, sharpen_for_change, inner_bins(self, CHANGE_REACH), self->setup,
                  self->atlas, self->sharp));
    TRY(RUN_STAGE(self->set, list_far_changes,
                  box_of(finest[0], finest[1], self->setup.level_count), setup, self->list,
                  still_list, self->change_list));
    TRY(table->correlate(engine, &(piv_correlation){self->setup.windows, WINDOWS_OF_CHANGE,
                                                    sharp_frames(self), self->change_list,
                                                    self->peaks, pass->workspaces}));
    return RUN_STAGE_IN_PIECES(VECTORS_PER_PIECE / 16, self->set, mark_far_changes,
                               box_of(tiles.columns, tiles.rows, 1), setup, self->sharp,
                               self->change_list, self->peaks, still_list);
}
