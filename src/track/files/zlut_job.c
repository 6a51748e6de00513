/* A focus stack, from files to a saved z table. It is a run of the tracker into a table's builder.
 */
#include <string.h>

#include "formats/format.h"
#include "run/heights.h"
#include "run/run.h"
#include "sink/netcdf_file.h"
#include "track/files/zlut_file.h"

typedef struct stack_run {
    const spx_run_params *callers;
    const spx_beads_params *callers_beads;
    const spx_heights *heights;
    spx_beads_params beads;
    int width, height; /* of a region */
    spx_zlut_builder *builder;
    notes described;
} stack_run;

/* The caller may choose the beads here. */
static spx_status see_first_frame(void *context, const spx_image *frame) {
    stack_run *self = context;
    if (self->callers->on_first_frame)
        TRY(self->callers->on_first_frame(self->callers->user, frame));
    self->beads = *self->callers_beads;
    self->beads.track.zlut = NULL;
    self->beads.track.keep_profiles = 1;
    self->width = frame->width;
    self->height = frame->height;
    if (self->beads.positions)
        spx_beads_region(&self->beads, &self->width, &self->height);
    return SPX_OK;
}

static void show_progress(void *context, const spx_run_report *report) {
    const spx_run_params *callers = ((const stack_run *)context)->callers;
    if (callers->on_progress)
        callers->on_progress(callers->user, report);
}

static int should_stop(void *context) {
    const spx_run_params *callers = ((const stack_run *)context)->callers;
    return callers->should_stop && callers->should_stop(callers->user);
}

static spx_status create(const sink_spec *spec, void **sink) {
    stack_run *self = *sink = spec->owner;
    for (const note *next = spec->notes->entries; next < spec->notes->entries + spec->notes->count;
         next++)
        TRY(notes_add(&self->described, next->name, next->text, next->weight));
    return spx_zlut_begin(self->width, self->height, &self->beads.track, spec->plan.axes[0].length,
                          &self->builder);
}

static spx_status add_frame(void *sink, const spx_record *record) {
    stack_run *self = sink;
    double height;
    TRY(height_of_frame(self->heights, (int64_t)record->tag, &height));
    const spx_track_result *results = record->details;
    for (int bead = 0; bead < (self->beads.positions ? self->beads.count : 1); bead++)
        TRY(spx_zlut_add(self->builder, height, &results[bead]));
    return SPX_OK;
}

static spx_status check_request(const spx_heights *heights, const char *output) {
    TRY(check_heights(heights));
    if (output && *output && !has_extension(output, "nc"))
        return FAIL(SPX_ERROR_ARGUMENT, "a z table is a NetCDF file; end %s in .nc", output);
    return SPX_OK;
}

static spx_status save_table(stack_run *self, const spx_run_report *report, spx_zlut **table) {
    const spx_heights *heights = self->heights;
    TRY(check_heights_used(heights, self->callers, report));
    TRY(spx_zlut_finish(&self->builder, table));
    memcpy((*table)->unit, heights->unit, sizeof heights->unit - 1);
    return zlut_save(*table, &self->described, self->callers->output);
}

spx_status spx_run_zlut(const spx_beads_params *beads, const spx_heights *heights,
                        const spx_run_params *params, spx_zlut **table, spx_run_report *report) {
    static const sink_format into_builder = {
        .read_notes = netcdf_read_notes, .create = create, .write = add_frame};
    REQUIRE(table && report);
    *table = NULL;
    *report = (spx_run_report){.total = -1};
    REQUIRE(beads && heights && params);
    TRY(check_request(heights, params->output));
    stack_run self = {params, beads, heights, *beads};
    spx_run_params own = *params;
    own.on_first_frame = see_first_frame;
    own.on_progress = show_progress;
    own.should_stop = should_stop;
    own.on_record = NULL;
    own.user = &self;
    spx_status status = run_into(&(run_target){&into_builder, &self}, spx_track_method(),
                                 &self.beads, &own, report);
    if (status == SPX_OK)
        status = save_table(&self, report, table);
    if (status != SPX_OK) {
        report->written = 0;
        spx_zlut_destroy(table);
    }
    spx_zlut_finish(&self.builder, NULL);
    notes_free(&self.described);
    return status;
}
