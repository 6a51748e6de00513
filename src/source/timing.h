/* When a recording's frames were taken, as far as its files say. */
#ifndef SUBPIX_SOURCE_TIMING_H
#define SUBPIX_SOURCE_TIMING_H

#include "source/schedule.h"

/* In seconds on the file's own clock, or NaN. */
double time_of_frame(const part *file, int64_t in_part);

/* The usual time in seconds from one frame to the next: within the schedule's pairs, if it has any.
 * It is taken from the frames' times, or else from the header's rate, and is NaN without either. */
double frame_interval(const catalogue *files, const schedule *plan);

#endif
