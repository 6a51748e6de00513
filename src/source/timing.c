#include "source/timing.h"

#include <math.h>
#include <stdlib.h>

#include "source/clock.h"

/* Frames either side of the schedule's are looked at too, since a short range cannot show what is
 * usual. The rest are not, so that a part at another rate can be measured with --frames. */
enum { MARGIN = 32 };

static int timed_frames(const part *file) {
    return file->kind == PART_VIDEO ? file->video.frames : (int)MAX(part_length(file), 0);
}

double time_of_frame(const part *file, int64_t in_part) {
    if (file->kind == PART_VIDEO)
        return file->layout.times && in_part < file->video.frames ? file->layout.times[in_part]
                                                                  : NAN;
    return file->layout.times && in_part < file->selection.frames
               ? file->layout.times[image_of_frame(&file->selection, in_part)]
               : NAN;
}

spx_status read_video_times(spx_source *source, const schedule *plan) {
    int64_t left = plan->end + MARGIN;
    for (int i = 0; i < source->files.count && left > 0; i++) {
        part *file = &source->files.parts[i];
        if (file->kind == PART_VIDEO && !file->video.frames)
            TRY(video_read_times(file->path, &source->stop, (int)MIN(left, SPX_MAX_FRAMES),
                                 &file->video, &file->layout.times));
        left -= timed_frames(file);
    }
    return SPX_OK;
}

/* Files that share a clock: one video, or image files whose headers state the same rate. */
typedef struct stretch {
    int first_file, end_file;
    int64_t start, end; /* frames of the sequence */
    int skipped;        /* of those, before the first of `frames` */
    bool follows_pipe;  /* then the numbers are not known, and every frame is looked at */
    double *times;
    frame_times frames;
    frame_clock clock;
} stretch;

static double nominal_of(const part *file) {
    return file->layout.interval * file->selection.group;
}

static void find_files(const catalogue *files, stretch *self) {
    self->follows_pipe |= self->end_file && files->parts[self->end_file - 1].kind == PART_PIPE;
    self->first_file = self->end_file;
    self->start = self->end;
    const part *first = &files->parts[self->first_file];
    self->frames = (frame_times){.tick = first->video.tick};
    for (const part *file = first; file < files->parts + files->count; file++, self->end_file++) {
        const double own = nominal_of(file), agreed = self->frames.nominal;
        if (file > first && (first->kind != PART_IMAGES || file->kind != PART_IMAGES ||
                             (own > 0 && agreed > 0 && fabs(own - agreed) > agreed / 100)))
            break;
        self->frames.nominal = agreed > 0 ? agreed : own;
        self->end += timed_frames(file);
    }
}

/* Moves on to the next stretch, from one of zeros. The caller frees `times` after the last. */
static spx_status next_stretch(const catalogue *files, const schedule *plan, stretch *self) {
    if (self->end_file == files->count)
        return SPX_EMPTY;
    find_files(files, self);
    bool has_times = false;
    for (int i = self->first_file; i < self->end_file; i++)
        has_times |= files->parts[i].layout.times != NULL;
    const int64_t from = self->follows_pipe ? self->start : MAX(self->start, plan->first - MARGIN);
    const int64_t to = MIN(self->end, plan->end + MARGIN);
    self->skipped = (int)(MIN(from, self->end) - self->start);
    self->frames.count = has_times ? (int)MAX(to - from, 0) : 0;
    free(self->times);
    self->frames.times = self->times = calloc((size_t)self->frames.count + 1, sizeof(double));
    if (!self->times)
        return OUT_OF_MEMORY();
    for (int i = self->first_file, at = -self->skipped; i < self->end_file; i++) {
        const part *file = &files->parts[i];
        for (int k = MAX(-at, 0); k < MIN(timed_frames(file), self->frames.count - at); k++)
            self->times[at + k] = time_of_frame(file, k);
        at += timed_frames(file);
    }
    return find_clock(&self->frames, &self->clock);
}

static bool pairs_pulses(const schedule *plan) {
    return plan->stride == 2 && plan->gap == 1;
}

static spx_status mark_stretch(catalogue *files, const schedule *plan, const stretch *self) {
    for (int i = self->first_file, at = -self->skipped; i < self->end_file; i++) {
        part *file = &files->parts[i];
        const int count = timed_frames(file);
        for (int k = MAX(-at, 0); k < MIN(count, self->frames.count - at); k++) {
            const lateness why =
                pairs_pulses(plan) && follows_pause(&self->frames, &self->clock, at + k)
                    ? AFTER_PAUSE
                : follows_drop(&self->frames, &self->clock, at + k) ? AFTER_DROP
                                                                    : ON_TIME;
            if (why == ON_TIME)
                continue;
            if (!file->late_frames && !(file->late_frames = calloc((size_t)count + 1, 1)))
                return OUT_OF_MEMORY();
            file->late_frames[k] = (uint8_t)why;
        }
        at += count;
    }
    return SPX_OK;
}

lateness lateness_of(const part *file, int64_t in_part) {
    return file->late_frames && in_part < timed_frames(file) ? file->late_frames[in_part] : ON_TIME;
}

spx_status mark_late_frames(catalogue *files, const schedule *plan, bool has_chosen) {
    stretch own = {0};
    spx_status status = SPX_OK;
    while (status == SPX_OK && (status = next_stretch(files, plan, &own)) == SPX_OK) {
        if (own.clock.pause > 0 && !has_chosen && plan->stride == 1 && plan->gap % 2)
            status =
                FAIL(SPX_ERROR_ARGUMENT,
                     "the frames of %s are %.3g s and %.3g s apart in turn, as double pulses "
                     "are; give --pairs alternate, or --pairs consecutive to measure both",
                     part_name(&files->parts[own.first_file]), own.clock.pulse, own.clock.pause);
        else
            status = mark_stretch(files, plan, &own);
    }
    free(own.times);
    return status == SPX_EMPTY ? SPX_OK : status;
}

/* Without times, every file that can be read must state its rate. */
static double interval_of(const catalogue *files, const schedule *plan, const stretch *self) {
    const frame_clock *clock = &self->clock;
    if (clock->pause > 0)
        return pairs_pulses(plan) && clock->pulse > 0 ? clock->pulse
               : plan->gap > 0 && plan->gap % 2 == 0  ? clock->period
                                                      : NAN;
    if (clock->period > 0)
        return steady_period(&self->frames, clock);
    for (int i = self->first_file; i < self->end_file; i++) {
        const double own = nominal_of(&files->parts[i]);
        if (files->parts[i].layout.shape.width && !(fabs(own - self->frames.nominal) < 1e-6 * own))
            return NAN;
    }
    return self->frames.nominal;
}

/* Clocks that were measured apart agree to 1%, or their rates are not the same. */
double frame_interval(const catalogue *files, const schedule *plan) {
    stretch own = {0};
    double agreed = 0;
    spx_status status;
    while ((status = next_stretch(files, plan, &own)) == SPX_OK) {
        const bool is_before = !own.follows_pipe && own.end > own.start && own.end <= plan->first;
        if (is_before || own.start >= plan->end)
            continue;
        const double interval = interval_of(files, plan, &own);
        if (isnan(interval) || (agreed > 0 && interval > 0 && fabs(interval / agreed - 1) > 0.01))
            break;
        agreed = agreed > 0 ? agreed : interval;
    }
    free(own.times);
    return status == SPX_EMPTY && agreed > 0 ? agreed : NAN;
}
