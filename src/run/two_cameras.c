#include "run/two_cameras.h"

#include <math.h>
#include <string.h>

#include "source/mosaic.h"
#include "source/timing.h"

/* The share by which two cameras' clocks may differ in their rates. */
static const double CLOCK_TOLERANCE = 1e-3;

static const char *name_of(const run *self, int side) {
    return self->params.inputs[side ? self->params.input_count - 1 : 0];
}

static spx_status open_camera(run *self, int side, spx_source **source, schedule *plan) {
    const char *name = name_of(self, side);
    spx_run_params own = self->params;
    own.inputs = &name;
    own.input_count = 1;
    own.reading.channel = self->job.channels[side];
    TRY(inputs_open_frames(&self->resources->inputs, &own, (source_options){0}, source));
    TRY(make_schedule(*source, self->job.method->frames_per_job, &own, plan));
    return side ? check_not_mosaic(*source) : SPX_OK;
}

/* A frame of a recording whose files all have a known length. */
typedef struct cursor {
    const part *file;
    int64_t in_part;
} cursor;

static void advance(cursor *self) {
    if (++self->in_part == part_length(self->file))
        *self = (cursor){self->file + 1, 0};
}

static int jump_before(cursor own) {
    return own.in_part ? 0 : own.file->jump;
}

/* The clocks may start anywhere, so times count from the first frame that has one in both. */
static spx_status compare_frames(const run *self) {
    const schedule *plan = &self->schedule;
    const double interval = frame_interval(&self->source->files, plan);
    cursor a = {self->source->files.parts}, b = {self->other_source->files.parts};
    double starts[2] = {NAN, NAN};
    for (int64_t frame = 0; frame < plan->end; frame++, advance(&a), advance(&b)) {
        const double times[] = {time_of_frame(a.file, a.in_part), time_of_frame(b.file, b.in_part)};
        if (jump_before(a) != jump_before(b))
            return FAIL(SPX_ERROR_INPUT,
                        "the cameras' files are out of step from %s and %s on, as one has a gap in "
                        "its numbers; leave the same frames out of both",
                        part_name(a.file), part_name(b.file));
        if (frame < plan->first || isnan(times[0] + times[1]))
            continue;
        if (isnan(starts[0]))
            memcpy(starts, times, sizeof starts);
        const double first = times[0] - starts[0], second = times[1] - starts[1];
        if (fabs(first - second) > interval / 2 + CLOCK_TOLERANCE * fabs(first))
            return FAIL(
                SPX_ERROR_INPUT,
                "the cameras' times differ: frame %lld is %.6g s after the start in %s, but "
                "%.6g s in %s; give recordings of the same instants",
                (long long)frame, first, part_name(a.file), second, part_name(b.file));
    }
    return SPX_OK;
}

static spx_status compare_schedules(const run *self, const schedule *other) {
    const schedule *plan = &self->schedule;
    const int64_t lengths[] = {spx_source_length(self->source),
                               spx_source_length(self->other_source)};
    if (lengths[0] >= 0 && lengths[1] >= 0 && plan->end != other->end)
        return FAIL(SPX_ERROR_INPUT,
                    "the cameras have different numbers of frames: %lld in %s and %lld in %s; give "
                    "both the same instants, or choose with --frames",
                    (long long)lengths[0], name_of(self, 0), (long long)lengths[1],
                    name_of(self, 1));
    if (plan->pairs != other->pairs)
        return FAIL(SPX_ERROR_INPUT, "only one of %s and %s holds A/B pairs; choose with --pairs",
                    name_of(self, 0), name_of(self, 1));
    const double first = frame_interval(&self->source->files, plan);
    const double second = frame_interval(&self->other_source->files, other);
    if (fabs(first - second) > 0.05 * first)
        return FAIL(
            SPX_ERROR_INPUT,
            "the cameras' times differ: frames are %.6g s apart in %s, but %.6g s in %s; give "
            "recordings of the same instants",
            first, name_of(self, 0), second, name_of(self, 1));
    return lengths[0] >= 0 && lengths[1] >= 0 ? compare_frames(self) : SPX_OK;
}

spx_status open_two_cameras(run *self) {
    schedule other;
    TRY(open_camera(self, 0, &self->source, &self->schedule));
    TRY(open_camera(self, 1, &self->other_source, &other));
    const catalogue *first = &self->source->files, *second = &self->other_source->files;
    if (first->parts->inode == second->parts->inode &&
        first->parts->device == second->parts->device &&
        self->job.channels[0] == self->job.channels[1])
        return FAIL(
            SPX_ERROR_ARGUMENT,
            "both cameras would read the same frames of %s; give two recordings, or choose a "
            "file's channels with --channels",
            name_of(self, 0));
    return compare_schedules(self, &other);
}
