#include "source/timing.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_INTERVALS = 1024 };

double time_of_frame(const part *file, int64_t in_part) {
    return file->layout.times && in_part < file->selection.frames
               ? file->layout.times[image_of_frame(&file->selection, in_part)]
               : NAN;
}

/* Walks through the frames, which are asked for in order. */
typedef struct frame_walk {
    const part *file, *last;
    int64_t first; /* the number of the file's first frame */
} frame_walk;

static double time_at(frame_walk *self, int64_t number) {
    while (self->file < self->last && part_length(self->file) >= 0 &&
           number - self->first >= part_length(self->file))
        self->first += part_length(self->file++);
    return time_of_frame(self->file, number - self->first);
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* A clock's ticks may be coarse, so this is the mean of the intervals near their median. Those that
 * span a dropped frame are twice as long or more. */
static double usual_of(double *intervals, int count) {
    qsort(intervals, (size_t)count, sizeof *intervals, by_value);
    const double median = intervals[(count - 1) / 2];
    double sum = 0;
    int used = 0;
    for (int i = 0; i < count; i++) {
        if (fabs(intervals[i] - median) <= median / 2) {
            sum += intervals[i];
            used++;
        }
    }
    return median > 0 ? sum / used : NAN;
}

static double nominal_interval(const catalogue *files) {
    double agreed = NAN;
    for (const part *file = files->parts; file < files->parts + files->count; file++) {
        const double own = file->layout.interval * file->selection.group;
        if (!file->layout.shape.width)
            continue;
        if (!(own > 0) || fabs(own - agreed) > 1e-6 * own)
            return NAN;
        agreed = own;
    }
    return agreed;
}

double frame_interval(const catalogue *files, const schedule *plan) {
    const int gap = MAX(plan->gap, 1);
    frame_walk firsts = {files->parts, files->parts + files->count - 1}, lasts = firsts;
    double intervals[MOST_INTERVALS];
    int count = 0;
    for (int64_t i = 0, frame = plan->first; i < MOST_INTERVALS && frame + gap < plan->end;
         i++, frame += plan->stride) {
        const double interval = (time_at(&lasts, frame + gap) - time_at(&firsts, frame)) / gap;
        if (isfinite(interval))
            intervals[count++] = interval;
    }
    const double measured = count ? usual_of(intervals, count) : NAN;
    return isnan(measured) ? nominal_interval(files) : measured;
}
