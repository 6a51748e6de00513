/* Locates a batch of regions on one device, with one kernel launch or on the thread pool. */
#ifndef SUBPIX_TRACK_ENGINE_H
#define SUBPIX_TRACK_ENGINE_H

#include "base/image.h"
#include "queue/queue.h"
#include "track/config.h"

/* The frames of a queue's job. */
enum { BATCH_PIXELS, BATCH_JOBS };

typedef struct track_engine track_engine;

/* Copies the configuration's tables to the device. The caller destroys the engine even after a
 * failure. */
spx_status track_engine_create(spx_device *device, const track_config *config,
                               track_engine **engine);
void track_engine_destroy(track_engine *self);

/* A queue's `compute`. */
spx_status track_engine_compute(void *engine, const queue_job *batch);

static inline int line_floats(const track_setup *setup) {
    return LINES * (setup->line_length + 2 * BLOCK);
}

/* One region for the vector code, with the tables that locate.cl takes as arguments. */
typedef struct host_region {
    const void *pixels;
    int pitch;
    spx_pixel type;
    region_job job;
    const float *spokes, *profiles, *heights, *corrections;
} host_region;

typedef struct track_locator {
    size_t (*scratch_floats)(const track_setup *setup);
    /* The scratch memory starts as zeros. */
    void (*locate)(const track_setup *setup, const host_region *source, float *scratch,
                   float *output);
} track_locator;

ISA_DECLARE(track_locator, track_locator);

#endif
