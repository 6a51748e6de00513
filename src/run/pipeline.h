/* Reading, measuring and writing, all at once. One thread takes sets of frames from a feed and
 * submits them, and the calling thread takes the results in order. A set is released only when its
 * record is delivered, so a slow output holds the feed back. */
#ifndef SUBPIX_RUN_PIPELINE_H
#define SUBPIX_RUN_PIPELINE_H

#include "source/feed.h"

typedef struct pipeline_spec {
    feed *frames;
    feed *partners; /* or NULL: single frames, which are matched to the sets by their numbers */
    int depth;      /* sets that may be submitted before one is fetched */
    bool is_prompt; /* the next set is taken only when the last is delivered, to be the newest */
    int batch;      /* as a run has it */
    stop_check stop;

    /* The first is called on a thread of its own, and the rest on the calling thread. */
    spx_status (*submit)(void *user, const frame_set *set, const frame_set *partner);
    spx_status (*fetch)(void *user, spx_record *record);
    spx_status (*deliver)(void *user, const frame_set *set, spx_record *record);
    void (*tick)(void *user); /* before each record, and also while none arrives */
    void *user;
} pipeline_spec;

/* Nothing is in flight when it returns, unless the device failed. `limiter` is as in a report. */
spx_status run_pipeline(const pipeline_spec *spec, const char **limiter);

#endif
