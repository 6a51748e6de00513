/* The job that makes a z table: it runs the tracker over a focus stack, into a table's builder. */
#include <math.h>
#include <string.h>

#include "run/heights.h"
#include "run/run.h"
#include "track/files/zlut_file.h"

typedef struct zlut_state {
    const spx_beads_params *callers_beads;
    const spx_heights *heights;
    spx_zlut **table;
    spx_beads_params beads;
    spx_zlut_builder *builder;
} zlut_state;

/* The caller may have chosen the beads on seeing the first frame. */
static spx_status prepare(run *self) {
    zlut_state *state = self->job.state;
    state->beads = *state->callers_beads;
    state->beads.track.zlut = NULL;
    state->beads.track.keep_profiles = 1;
    *state->beads.reference = '\0';
    return SPX_OK;
}

static int bead_count(const run *self) {
    return self->tables[MAIN_TABLE].spec.plan.axes[0].length;
}

static spx_status begin(run *self) {
    zlut_state *state = self->job.state;
    int width = self->source->files.shape.width, height = self->source->files.shape.height;
    if (state->beads.positions)
        spx_beads_region(&state->beads, &width, &height);
    TRY(spx_zlut_begin(width, height, &state->beads.track, bead_count(self), &state->builder));
    return spx_zlut_set_references(state->builder, state->callers_beads->reference);
}

static spx_status take(run *self, const spx_record *record) {
    zlut_state *state = self->job.state;
    double height;
    TRY(height_of_frame(state->heights, (int64_t)record->tag, &height));
    const spx_track_result *results = record->details;
    for (int bead = 0; bead < bead_count(self); bead++)
        TRY(spx_zlut_add(state->builder, height, &results[bead]));
    return SPX_OK;
}

static spx_status end_pass(run *self, bool *again) {
    zlut_state *state = self->job.state;
    const spx_heights *heights = state->heights;
    *again = false;
    TRY(check_heights_used(heights, &self->params, self->report));
    TRY(spx_zlut_finish(&state->builder, state->table));
    memcpy((*state->table)->unit, heights->unit, sizeof heights->unit - 1);
    return SPX_OK;
}

static spx_status finish(run *self) {
    const zlut_state *state = self->job.state;
    return zlut_save(*state->table, &self->notes, self->params.output);
}

spx_status spx_run_zlut(const spx_beads_params *beads, const spx_heights *heights,
                        const spx_run_params *params, spx_zlut **table, spx_run_report *report) {
    TRY(start_report(report));
    REQUIRE(table);
    *table = NULL;
    REQUIRE(beads && heights && params);
    TRY(check_heights(heights));
    if (params->output && *params->output && !has_extension(params->output, "nc"))
        return FAIL(SPX_ERROR_ARGUMENT, "a z table is a NetCDF file; end %s in .nc",
                    params->output);
    if (!isnan(params->scale) || !isnan(params->dt))
        return FAIL(SPX_ERROR_ARGUMENT,
                    "a z table has no use for scale or dt; give them when tracking");
    zlut_state state = {beads, heights, table, *beads};
    const run_job job = {
        .method = spx_track_method(),
        .params = &state.beads,
        .state = &state,
        .output_kind = OUTPUT_NETCDF_FILE,
        .is_always_redone = true,
        .why_no_shards = "a z table is made from all the frames together",
        .prepare = prepare,
        .begin = begin,
        .take = take,
        .end_pass = end_pass,
        .finish = finish,
    };
    const spx_status status = run_to_end(&job, params, report);
    if (status != SPX_OK)
        spx_zlut_destroy(table);
    spx_zlut_finish(&state.builder, NULL);
    return status;
}
