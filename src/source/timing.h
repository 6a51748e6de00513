/* When a recording's frames were taken, as far as its files say. */
#ifndef SUBPIX_SOURCE_TIMING_H
#define SUBPIX_SOURCE_TIMING_H

#include "source/schedule.h"

/* In seconds on the file's own clock, or NaN. */
double time_of_frame(const part *file, int64_t in_part);

/* A video's times take a pass over its file, so they are read only when they are needed, and only
 * as far as the schedule goes. */
spx_status read_video_times(spx_source *source, const schedule *plan);

/* Sets each file's `late_frames`. Unless the user `has_chosen` the pairs, it refuses consecutive
 * ones of a double-pulse recording. */
spx_status mark_late_frames(catalogue *files, const schedule *plan, bool has_chosen);

typedef enum lateness { ON_TIME, AFTER_DROP, AFTER_PAUSE } lateness;
lateness lateness_of(const part *file, int64_t in_part);

/* The usual time in seconds from one frame to the next: within the schedule's pairs, if it has any.
 * It is taken from the frames' times, or else from the header's rate. It is NaN without either, and
 * if the files disagree. */
double frame_interval(const catalogue *files, const schedule *plan);

#endif
