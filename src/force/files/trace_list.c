#include "force/files/trace_list.h"

#include <stdlib.h>

#include "force/files/traces.h"

typedef struct growing_trace {
    spx_force_sample *samples;
    int64_t count, capacity;
    int64_t rows;     /* in the file */
    double origin[2]; /* taken off, so that a float keeps the precision of a distant position */
    bool has_origin[2];
} growing_trace;

typedef struct loading {
    const spx_run_params *params;
    const trace_units *units;
    bool needs_z;
    int beads;
    growing_trace traces[SPX_MAX_BEADS];
} loading;

static bool is_count(double value, double limit) {
    return value >= 0 && value < limit && value == floor(value);
}

static double or_else(double value, double otherwise) {
    return value == ABSENT ? otherwise : value;
}

static float sideways(const loading *self, growing_trace *trace, const double *row, int axis) {
    const double value = or_else(row[TRACE_X + axis], NAN);
    if (!trace->has_origin[axis] && isfinite(value)) {
        trace->origin[axis] = value;
        trace->has_origin[axis] = true;
    }
    return (float)((value - trace->origin[axis]) * self->units->scale);
}

static spx_status append(growing_trace *trace, spx_force_sample sample) {
    if (trace->count == trace->capacity) {
        trace->capacity += trace->capacity / 2 + 64;
        spx_force_sample *grown =
            reallocarray(trace->samples, (size_t)trace->capacity, sizeof *grown);
        if (!grown)
            return OUT_OF_MEMORY();
        trace->samples = grown;
    }
    trace->samples[trace->count++] = sample;
    return SPX_OK;
}

static spx_status add_row(void *context, const double *row) {
    loading *self = context;
    const spx_run_params *params = self->params;
    if (params->should_stop && params->should_stop(params->user))
        return FAIL(SPX_INTERRUPTED, "stopped");
    const double bead = or_else(row[TRACE_BEAD], 0), flag = or_else(row[TRACE_FLAG], 0);
    if (!is_count(or_else(row[TRACE_FRAME], 0), 0x1p32) || !is_count(bead, SPX_MAX_BEADS) ||
        !is_count(flag, 0x1p32))
        return FAIL(SPX_ERROR_INPUT, "frame, bead and flag must be whole numbers from 0");
    if (self->needs_z && row[TRACE_Z] == ABSENT)
        return FAIL(SPX_ERROR_INPUT, "there is no column z; give --tether-length");
    growing_trace *trace = &self->traces[(int)bead];
    const int64_t frame = (int64_t)or_else(row[TRACE_FRAME], (double)trace->rows++);
    if (frame < params->frames[0] || (params->frames[1] >= 0 && frame >= params->frames[1]))
        return SPX_OK;
    if (trace->count && frame <= trace->samples[trace->count - 1].frame)
        return FAIL(SPX_ERROR_INPUT,
                    "bead %g has frame %lld after %lld; the file is cut short, or needs sorting by "
                    "frame",
                    bead, (long long)frame, (long long)trace->samples[trace->count - 1].frame);
    self->beads = MAX(self->beads, (int)bead + 1);
    /* A z in any unit serves to find plateaus. */
    const double z = or_else(row[TRACE_Z], NAN) * (self->needs_z ? self->units->z_scale : 1);
    return append(trace,
                  (spx_force_sample){frame, sideways(self, trace, row, 0),
                                     sideways(self, trace, row, 1), (float)z, (uint32_t)flag});
}

/* Numbers without a header may start with a time or a frame's number, which is then read as x. */
static bool only_rises(const spx_force_trace *trace) {
    for (int64_t i = 1; i < trace->count; i++)
        if (!(trace->samples[i].x > trace->samples[i - 1].x))
            return false;
    return trace->count > 20;
}

static spx_status take_traces(loading *loaded, trace_list *self) {
    self->traces = calloc((size_t)loaded->beads + 1, sizeof *self->traces);
    if (!self->traces)
        return OUT_OF_MEMORY();
    self->beads = loaded->beads;
    for (int bead = 0; bead < self->beads; bead++) {
        growing_trace *trace = &loaded->traces[bead];
        self->traces[bead] = (spx_force_trace){trace->samples, trace->count};
        trace->samples = NULL;
    }
    const char *path = loaded->params->inputs[0];
    if (self->beads == 0)
        return FAIL(SPX_ERROR_INPUT, "%s has no frames to use; check it, and --frames", path);
    if (self->beads == 1 && only_rises(self->traces))
        return FAIL(SPX_ERROR_INPUT,
                    "%s: x rises in every row, as a time does; name the columns in a header", path);
    return SPX_OK;
}

spx_status load_traces(const spx_run_params *params, bool needs_z, const char *z_unit,
                       trace_list *self) {
    const char *path = params->inputs[0];
    TRY(read_trace_notes(path, &self->stored));
    spx_status status = find_trace_units(&self->stored, params, needs_z, z_unit, &self->units);
    if (status != SPX_OK)
        return FAIL(status, "%s: %s", path, spx_last_error());
    loading *loaded = calloc(1, sizeof *loaded);
    if (!loaded)
        return OUT_OF_MEMORY();
    loaded->params = params;
    loaded->units = &self->units;
    loaded->needs_z = needs_z;
    double frame_time;
    status = read_traces(path, add_row, loaded, &frame_time);
    if (status == SPX_OK) {
        take_frame_time(frame_time, &self->units);
        status = take_traces(loaded, self);
    }
    for (int bead = 0; bead < loaded->beads; bead++)
        free(loaded->traces[bead].samples);
    free(loaded);
    return status;
}

void trace_list_free(trace_list *self) {
    for (int bead = 0; bead < self->beads; bead++)
        free((void *)self->traces[bead].samples);
    free(self->traces);
    notes_free(&self->stored);
}
