/* Reading, measuring and writing, all at once. Reader threads decode into a ring of pinned frames,
 * one thread submits them in order, and the calling thread takes the results. A frame's place is
 * reused only when its jobs are written, so a slow sink holds the readers back. */
#ifndef SUBPIX_RUN_PIPELINE_H
#define SUBPIX_RUN_PIPELINE_H

#include "source/schedule.h"

typedef struct pipeline_spec {
    spx_source *source; /* at the schedule's first frame; the pipeline watches its stop check */
    schedule schedule;
    const spx_method *method;
    void *plan;
    spx_plan_info plan_info;
    int threads; /* 0 for one a core */

    /* Both are called on the calling thread; `tick` also while nothing arrives. */
    spx_status (*deliver)(void *user, const spx_record *record);
    void (*tick)(void *user, int64_t lost_jobs, int64_t skipped_frames);
    void *user;
} pipeline_spec;

typedef struct pipeline_outcome {
    int64_t lost_jobs, skipped_frames;
    int64_t end;         /* the frame after the last, if the source ended */
    const char *limiter; /* as in spx_run_report */
    char first_problem[1024];
} pipeline_outcome;

/* Nothing is in flight when it returns, unless the device failed. */
spx_status run_pipeline(const pipeline_spec *spec, pipeline_outcome *outcome);

#endif
