/* What the times of successive frames say about their rate, and about frames that were dropped. */
#ifndef SUBPIX_SOURCE_CLOCK_H
#define SUBPIX_SOURCE_CLOCK_H

#include "base/common.h"

/* All is in seconds. */
typedef struct frame_times {
    const double *times; /* NaN where one is not known */
    int count;
    double nominal, tick; /* the header's interval and the clock's resolution, or 0 */
} frame_times;

typedef struct frame_clock {
    double period;       /* from frame to frame, or NaN if the times do not tell */
    double tick;         /* or 0 if it is too fine to see */
    bool is_nominal;     /* the period is the header's, which the times bear out */
    double pulse, pause; /* the two intervals of a double-pulse recording, or 0 */
} frame_clock;

spx_status find_clock(const frame_times *frames, frame_clock *clock);

/* Both concern the interval that ends at frame `index`. A pause is the longer interval of a
 * double-pulse recording. */
bool follows_drop(const frame_times *frames, const frame_clock *clock, int index);
bool follows_pause(const frame_times *frames, const frame_clock *clock, int index);

/* The mean interval between frames that lose none between them. It is NaN if the rate changes, or
 * the clock is too coarse to tell it. */
double steady_period(const frame_times *frames, const frame_clock *clock);

#endif
