/* A focus stack, from files to a saved z table. It is a run of the tracker into a table's builder.
 */
#include <math.h>
#include <string.h>

#include "io/format.h"
#include "io/netcdf_file.h"
#include "io/yaml_text.h"
#include "io/zlut_file.h"
#include "run/run.h"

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

static spx_status wrong_count(const spx_heights *heights, const char *bound, int64_t frames) {
    return FAIL(SPX_ERROR_INPUT,
                "there are %lld heights, for %d frame%s each, but %s%lld frames; give a height for "
                "each frame, or set frames_per_plane",
                (long long)heights->count, heights->frames_per_plane,
                heights->frames_per_plane == 1 ? "" : "s", bound, (long long)frames);
}

static spx_status add_frame(void *sink, const spx_record *record) {
    stack_run *self = sink;
    const spx_heights *heights = self->heights;
    const int64_t plane = (int64_t)record->tag / heights->frames_per_plane;
    if (heights->list && plane >= heights->count)
        return wrong_count(heights, "over ", (int64_t)record->tag);
    const double height =
        heights->list ? heights->list[plane] : heights->start + (double)plane * heights->step;
    const spx_track_result *results = record->details;
    for (int bead = 0; bead < (self->beads.positions ? self->beads.count : 1); bead++)
        TRY(spx_zlut_add(self->builder, height, &results[bead]));
    return SPX_OK;
}

static spx_status check_request(const spx_heights *heights, const char *output) {
    char unit[sizeof heights->unit];
    snprintf(unit, sizeof unit, "%.31s", heights->unit);
    if (!make_printable(unit))
        return FAIL(SPX_ERROR_ARGUMENT, "z_unit is not printable UTF-8 text");
    if (!heights->list && !(isfinite(heights->start + heights->step) && heights->step != 0))
        return FAIL(SPX_ERROR_ARGUMENT, "give z_start and a z_step that is not 0, or a z_file");
    if (output && *output && !has_extension(output, "nc"))
        return FAIL(SPX_ERROR_ARGUMENT, "a z table is a NetCDF file; end %s in .nc", output);
    return SPX_OK;
}

static spx_status save_table(stack_run *self, int64_t end, spx_zlut **table) {
    const spx_heights *heights = self->heights;
    if (heights->list && self->callers->frames[1] < 0 &&
        end != heights->count * heights->frames_per_plane)
        return wrong_count(heights, "", end);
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
    REQUIRE(beads && heights && heights->frames_per_plane > 0 && params);
    TRY(check_request(heights, params->output));
    stack_run self = {params, beads, heights, *beads};
    spx_run_params own = *params;
    own.on_first_frame = see_first_frame;
    own.on_progress = show_progress;
    own.should_stop = should_stop;
    own.on_record = NULL;
    own.user = &self;
    spx_status status =
        run_into(&into_builder, &self, spx_track_method(), &self.beads, &own, report);
    if (status == SPX_OK)
        status = save_table(&self, params->frames[0] + report->total, table);
    if (status != SPX_OK) {
        report->written = 0;
        spx_zlut_destroy(table);
    }
    spx_zlut_finish(&self.builder, NULL);
    notes_free(&self.described);
    return status;
}
