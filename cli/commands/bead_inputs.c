#include "commands/bead_inputs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "option_table.h"

#define OPTIONS_OF bead_inputs

const spx_option bead_options[] = {
    {INPUT_FILE(beads, "FILE|auto"),
     .help = "columns x,y in pixels; without it, a frame is one region"},
    {INPUT_FILE(sample, "IMAGE"), .help = "auto: one bead, to find others like it"},
    {INPUT_FILE(gain, "IMAGE"), .help = "multiplies each frame"},
    {INPUT_FILE(offset, "IMAGE"), .help = "is added to each frame, before the gain"},
    {0},
};

void start_bead_inputs(bead_inputs *self) {
    *self = (bead_inputs){
        .heights = no_heights(), .find = spx_find_defaults(), .params = spx_beads_defaults()};
}

void free_bead_inputs(bead_inputs *self) {
    free((void *)self->sample_image.data);
    free((void *)self->gain_image.data);
    free((void *)self->offset_image.data);
    free(self->positions);
    free((void *)self->heights.loaded.list);
}

bool finds_beads(const bead_inputs *self) {
    return strcmp(self->beads, "auto") == 0;
}

static spx_status load_positions(bead_inputs *self) {
    int64_t rows;
    TRY(spx_columns_load(self->beads, (const char *[]){"x", "y", NULL}, &self->positions, &rows));
    self->params.positions = self->positions;
    self->params.count = rows < INT32_MAX ? (int)rows : INT32_MAX;
    return SPX_OK;
}

spx_status load_bead_inputs(bead_inputs *self) {
    if (*self->sample && !finds_beads(self))
        return REFUSE("--sample is for finding beads; add --beads auto");
    const spx_find_params usual = spx_find_defaults();
    if (!finds_beads(self) && (self->find.similarity != usual.similarity ||
                               self->find.min_distance != usual.min_distance))
        return REFUSE("--similarity and --min-distance are for finding beads; add --beads auto");
    TRY(load_image(self->sample, &self->sample_image, &self->find.sample));
    TRY(load_image(self->gain, &self->gain_image, &self->params.track.gain));
    TRY(load_image(self->offset, &self->offset_image, &self->params.track.offset));
    if (*self->beads && !finds_beads(self))
        TRY(load_positions(self));
    return load_heights(&self->heights);
}

static spx_status take_table_order(bead_inputs *self, const spx_zlut *table) {
    double *ordered = calloc((size_t)table->beads, 2 * sizeof *ordered);
    if (!ordered)
        return out_of_memory();
    const spx_status status = spx_beads_in_table_order(&self->params, ordered);
    free(self->positions);
    self->params.positions = self->positions = ordered;
    self->params.count = table->beads;
    return status;
}

static spx_status try_other_frame(bead_inputs *self, int width, int height) {
    double *positions;
    int count;
    spx_log(SPX_LOG_INFO, "looking in the middle of the stack too");
    TRY(spx_beads_find(self->other_frame, width, height, &self->find, &positions, &count));
    const bool has_more = count > self->params.count;
    free(has_more ? self->positions : positions);
    if (has_more) {
        self->positions = positions;
        self->params.count = count;
    }
    return SPX_OK;
}

/* Whole pixels are near enough, and are the same on every processor. */
static spx_status find_beads(bead_inputs *self, const spx_image *frame, int width, int height) {
    TRY(spx_beads_find(frame, width, height, &self->find, &self->positions, &self->params.count));
    if (self->other_frame)
        TRY(try_other_frame(self, width, height));
    for (int i = 0; i < 2 * self->params.count; i++)
        self->positions[i] = round(self->positions[i]);
    self->params.positions = self->positions;
    if (self->params.count == 0)
        return REFUSE(
            "no bead was found in the first frame; try a smaller --roi, --min-distance or "
            "--similarity, or list them with --beads FILE");
    return SPX_OK;
}

spx_status settle_beads(bead_inputs *self, const spx_image *first_frame) {
    int width, height;
    spx_beads_region(&self->params, &width, &height);
    if (finds_beads(self))
        TRY(find_beads(self, first_frame, width, height));
    const spx_zlut *table = self->params.track.zlut;
    if (!table || table->beads == 1 || !self->positions)
        return SPX_OK;
    return finds_beads(self) ? take_table_order(self, table)
                             : spx_beads_check_table_order(&self->params);
}
