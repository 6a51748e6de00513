/* The memory and the tables that one size of frame needs, and the order of the stages. */
#ifndef SUBPIX_FOCUS_ENGINE_H
#define SUBPIX_FOCUS_ENGINE_H

#include "dsp/workspace.h"
#include "queue/queue.h"

#include "focus/stages.h"

enum { FOUND, PROFILE }; /* a job's outputs */

typedef struct focus_engine {
    focus_setup setup;
    spx_pixel type;
    int left; /* the first column of a frame that is looked at */
    /* The search for the peak hardly occupies a GPU, so it overlaps the next frame's transform. */
    workspace work, search;
    device_event *transformed;
    const fft *of_frame, *of_rows;
    device_memory tapers, fades, waves;
    struct focus_scratch *scratches; /* on a GPU, one for each frame in flight */
    int scratch_count;
} focus_engine;

/* The caller has set `type`, `left`, and the setup's size, method and search. The caller destroys
 * the engine even after a failure. */
spx_status focus_engine_create(focus_engine *self, spx_device *device, int queue_depth);
void focus_engine_destroy(focus_engine *self);

/* A queue's `compute`. */
spx_status focus_engine_compute(void *engine, const queue_job *job);

#endif
