/* The job that gets forces from a file of traces. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "run/run.h"
#include "track/files/trace_units.h"
#include "track/files/traces.h"

/* With more of its frames flagged, the rest may be the ones in which a bead swung least. */
static const double MOST_FLAGGED = 0.05;

/* A share of the force that is worth a warning. */
static const double NOTABLE_BLUR = 0.02;

typedef struct bead_trace {
    spx_force_sums sums;
    int64_t rows, last_frame;
    uint32_t flags; /* of the frames left out */
} bead_trace;

typedef struct force_state {
    const spx_run_params *params;
    const char *z_unit;
    spx_force_params force; /* with z_surface in the unit of the other lengths */
    notes stored;           /* of the traces */
    trace_units units;
    bead_trace *beads;
    int bead_count;
    spx_column columns[SPX_MAX_COLUMNS];
    char squared_unit[64];
} force_state;

static bool is_count(double value, double limit) {
    return value >= 0 && value < limit && value == floor(value);
}

static spx_status make_room(force_state *self, int bead) {
    if (bead < self->bead_count)
        return SPX_OK;
    bead_trace *grown = realloc(self->beads, (size_t)(bead + 1) * sizeof *grown);
    if (!grown)
        return OUT_OF_MEMORY();
    memset(grown + self->bead_count, 0, (size_t)(bead + 1 - self->bead_count) * sizeof *grown);
    self->beads = grown;
    self->bead_count = bead + 1;
    return SPX_OK;
}

static spx_status add_row(void *context, const double *row) {
    force_state *self = context;
    const spx_run_params *params = self->params;
    if (params->should_stop && params->should_stop(params->user))
        return FAIL(SPX_INTERRUPTED, "stopped");
    if (!is_count(row[TRACE_FRAME], 0x1p53) || !is_count(row[TRACE_BEAD], SPX_MAX_BEADS) ||
        !is_count(row[TRACE_FLAG], UINT32_MAX))
        return FAIL(SPX_ERROR_INPUT, "frame, bead and flag must be whole numbers from 0");
    const int64_t frame = (int64_t)row[TRACE_FRAME];
    if (frame < params->frames[0] || (params->frames[1] >= 0 && frame >= params->frames[1]))
        return SPX_OK;
    TRY(make_room(self, (int)row[TRACE_BEAD]));
    bead_trace *bead = &self->beads[(int)row[TRACE_BEAD]];
    if (bead->rows++ && frame <= bead->last_frame)
        return FAIL(SPX_ERROR_INPUT,
                    "bead %g has frame %lld after %lld; the file is cut short, or needs sorting by "
                    "frame",
                    row[TRACE_BEAD], (long long)frame, (long long)bead->last_frame);
    bead->last_frame = frame;
    const bool needs_z = !isnan(self->force.z_surface);
    const double sideways = row[TRACE_X + self->force.axis] * self->units.scale;
    const double z = needs_z ? row[TRACE_Z] * self->units.z_scale : 0;
    const uint32_t flag = (uint32_t)row[TRACE_FLAG] & ~(needs_z ? 0U : SPX_FLAG_OUT_OF_RANGE);
    if (flag || !isfinite(sideways + z))
        bead->flags |= flag ? flag : SPX_FLAG_NO_SIGNAL;
    else
        spx_force_add(&bead->sums, frame, sideways, z);
    return SPX_OK;
}

static void describe_output(force_state *self, sink_spec *spec) {
    const char *unit = self->units.name;
    snprintf(self->squared_unit, sizeof self->squared_unit, "%s^2", unit);
    const spx_column columns[] = {
        {"force_pN", "on the tether", SPX_NUMBER, "pN"},
        {"flag", "0 if measured and trusted", SPX_FLAGS},
        {"uncertainty_pN", "one standard deviation", SPX_NUMBER, "pN"},
        {"extension", "of the tether", SPX_NUMBER, unit},
        {"variance", "sideways, as measured", SPX_NUMBER, self->squared_unit},
        {"blur", "share of the true variance that the exposure leaves", SPX_NUMBER},
        {"frames", "that were used", SPX_INDEX},
    };
    memcpy(self->columns, columns, sizeof columns);
    for (int quantity = 0; quantity < LENGTH(spec->units.factors); quantity++) {
        spec->units.factors[quantity] = 1;
        snprintf(spec->units.names[quantity], sizeof *spec->units.names, "%s",
                 quantity == SPX_LENGTH ? unit : "1");
    }
}

static spx_status estimate(const force_state *self, const spx_force_params *force,
                           const bead_trace *bead, spx_force_result *result) {
    TRY(spx_force_estimate(&bead->sums, force, self->units.metres, self->units.interval, result));
    if ((double)(bead->rows - bead->sums.frames) > MOST_FLAGGED * (double)bead->rows)
        result->flag |= bead->flags;
    return SPX_OK;
}

/* Most cameras expose for nearly the whole frame. */
static spx_status warn_of_blur(const force_state *self) {
    spx_force_params exposed = self->force;
    exposed.exposure = self->units.interval;
    double least = 1;
    for (int bead = 0; !isnan(exposed.exposure) && bead < self->bead_count; bead++) {
        spx_force_result result;
        TRY(estimate(self, &exposed, &self->beads[bead], &result));
        least = result.flag ? least : fmin(least, result.blur);
    }
    if (isnan(exposed.exposure))
        spx_log(SPX_LOG_WARNING,
                "without --exposure, blur is not corrected and forces may be too high");
    else if (least < 1 - NOTABLE_BLUR)
        spx_log(SPX_LOG_WARNING,
                "without --exposure, blur is not corrected; if it lasted the whole frame, forces "
                "are up to %.0f%% too high",
                100 / least - 100);
    return SPX_OK;
}

static spx_status write_force(run *owner, int bead) {
    const force_state *self = owner->job.state;
    spx_force_result result;
    TRY(estimate(self, &self->force, &self->beads[bead], &result));
    const float values[] = {(float)result.force, (float)result.uncertainty, (float)result.extension,
                            (float)result.variance, (float)result.blur};
    const uint32_t frames = (uint32_t)result.frames;
    const spx_record record = {
        (uint64_t)bead,
        {&values[0], &result.flag, &values[1], &values[2], &values[3], &values[4], &frames},
        &result,
    };
    return run_write(owner, MAIN_TABLE, &record);
}

static spx_status read_input(run *owner) {
    force_state *self = owner->job.state;
    const char *input = self->params->inputs[0];
    owner->start = seconds_now();
    TRY(read_trace_notes(input, &self->stored));
    const spx_status status = find_trace_units(
        &self->stored, self->params, !isnan(self->force.z_surface), self->z_unit, &self->units);
    if (status != SPX_OK)
        return FAIL(status, "%s: %s", input, spx_last_error());
    self->force.z_surface *= self->units.z_scale;
    TRY(read_traces(input, add_row, self));
    if (self->bead_count == 0)
        return FAIL(SPX_ERROR_INPUT, "%s has no frames to use; check it, and --frames", input);
    describe_output(self, &owner->tables[MAIN_TABLE].spec);
    return SPX_OK;
}

static spx_status write_forces(run *owner) {
    const force_state *self = owner->job.state;
    if (self->force.exposure == 0)
        TRY(warn_of_blur(self));
    for (int bead = 0; bead < self->bead_count; bead++) {
        if (self->beads[bead].rows == 0)
            continue;
        TRY(write_force(owner, bead));
        owner->report->total = ++owner->report->written;
    }
    owner->report->limiter = "reading";
    return SPX_OK;
}

spx_status spx_run_force(const spx_force_params *force, const char *z_unit,
                         const spx_run_params *params, spx_run_report *report) {
    TRY(start_report(report));
    REQUIRE(force && params);
    TRY(spx_force_estimate(&(spx_force_sums){0}, force, 1, NAN, &(spx_force_result){0}));
    if (params->input_count != 1 || !params->output || !*params->output)
        return FAIL(SPX_ERROR_ARGUMENT, "give one file of traces, and an output with -o");
    force_state state = {params, z_unit, *force};
    const spx_method method = {.name = "force",
                               .job_name = "bead",
                               .options = spx_force_options(),
                               .columns = state.columns};
    const run_job job = {
        .method = &method,
        .params = force,
        .state = &state,
        .reads_table = true,
        .output_kind = OUTPUT_TABLE,
        .is_always_redone = true,
        .why_no_shards = "a force is found from all the frames together",
        .prepare = read_input,
        .finish = write_forces,
    };
    const spx_status status = run_to_end(&job, params, report);
    notes_free(&state.stored);
    free(state.beads);
    return status;
}
