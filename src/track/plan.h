/* The inside of a plan that locates beads. plan.c creates it, and batches.c submits and fetches. */
#ifndef SUBPIX_TRACK_PLAN_H
#define SUBPIX_TRACK_PLAN_H

#include "track/engine.h"

enum { DEFAULT_BATCH_BYTES = 8 << 20 };

/* Where a region lies in the caller's memory, until it is copied. */
typedef struct region_origin {
    const char *first;
    size_t stride;
} region_origin;

typedef struct track_batch {
    char *pixels;            /* pinned memory, as is the next */
    region_job *device_jobs; /* the jobs as the device reads them */
    spx_track_job *jobs;     /* the caller's, to return with the results */
    int count;
} track_batch;

/* What the plan holds on one of its devices. */
typedef struct track_device {
    const spx_track *plan;
    spx_device *device;
    track_engine *engine;
    queue *queue;
    track_batch *batches; /* as many as the queue is deep */
} track_device;

struct spx_track {
    spx_track_params params; /* with the batch size chosen, and without the pointers */
    track_config config;     /* without its tables */
    spx_track_result *results;

    pthread_mutex_t lock; /* guards the counts, and the batch that is being filled */
    pthread_cond_t fetched_one;
    uint64_t launched, fetched; /* batches */
    int filled, copied;         /* regions in the batch that is being filled, and of those */
    region_origin *origins;     /* of each of them */

    int device_count;
    track_device devices[];
};

/* As spx_track_submit_frame(), but a frame that `is_lent` stays as it is until its regions are
 * fetched. They are then copied together with those of other frames, on several threads. */
spx_status track_submit_frame(spx_track *track, const spx_image *frame, bool is_lent,
                              const double *positions, int count, spx_track_job job);

static inline size_t region_bytes(const track_config *config) {
    return (size_t)config->width * (size_t)config->height * config->type;
}

/* Returns the first pixel of a region of `side` px that is centred on `position`, as nearly as the
 * frame allows. */
static inline int region_start(double position, int side, int frame_side) {
    return (int)fmin(fmax(floor(position - 0.5 * (side - 1) + 0.5), 0), frame_side - side);
}

static inline spx_status check_position(const double *positions, int bead, int width, int height) {
    const double x = positions[2 * bead], y = positions[2 * bead + 1];
    if (!(x >= -0.5 && x <= width - 0.5 && y >= -0.5 && y <= height - 0.5))
        return FAIL(SPX_ERROR_ARGUMENT,
                    "bead %d, at x %g, y %g, is outside the frame of %d x %d px; give positions in "
                    "pixels",
                    bead, x, y, width, height);
    return SPX_OK;
}

#endif
