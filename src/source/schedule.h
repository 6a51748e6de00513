/* Which frames make up each job. */
#ifndef SUBPIX_SOURCE_SCHEDULE_H
#define SUBPIX_SOURCE_SCHEDULE_H

#include "source/source.h"
#include "subpix/run.h"

#define NO_END (INT64_MAX / 2) /* with room to add to it */

/* Jobs start at `first` and every `stride` frames after it, and end `gap` frames later. A job's
 * number is its first frame's over the stride, so it does not depend on where a run starts. */
typedef struct schedule {
    int64_t first, end; /* frames; the end is NO_END if only reading will tell */
    int stride, gap;
    int pairs;         /* SPX_PAIRS_, never auto for a method that pairs */
    bool is_lone_pair; /* the recording is known to have just two frames */
} schedule;

/* Where an alternate pair has lost a frame, the source gets an unreadable one in its place. The
 * source also learns where frames are missing, for the feed to leave out the pairs across them. */
spx_status make_schedule(spx_source *source, int frames_per_job, const spx_run_params *params,
                         schedule *plan);

/* Logs the first pair. */
void announce_pairs(const spx_source *source, const schedule *plan);

bool is_rereadable(const spx_run_params *params);

/* Refuses pipes and cameras for `purpose`, which reads the frames more than once. */
spx_status check_rereadable(const spx_run_params *params, const char *purpose);

/* The jobs that lie before frame `end`. */
static inline int64_t jobs_before(const schedule *plan, int64_t end) {
    const int64_t starts = end - plan->first - plan->gap;
    return starts > 0 ? CEIL_DIV(starts, plan->stride) : 0;
}

static inline bool starts_job(const schedule *plan, int64_t frame) {
    return frame >= plan->first && (frame - plan->first) % plan->stride == 0 &&
           frame + plan->gap < plan->end;
}

static inline bool is_needed(const schedule *plan, int64_t frame) {
    return starts_job(plan, frame) || starts_job(plan, frame - plan->gap);
}

#endif
