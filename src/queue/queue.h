/* The submit-and-fetch queue behind every plan. Jobs come back in the order submitted. On a GPU
 * one job's upload overlaps another's kernels; on the host several jobs share the thread pool.
 *
 * One thread may submit while another fetches. */
#ifndef SUBPIX_QUEUE_QUEUE_H
#define SUBPIX_QUEUE_QUEUE_H

#include "device/array.h"
#include "subpix/image.h"

enum {
    QUEUE_MAX_FRAMES = 6,
    QUEUE_MAX_OUTPUTS = 3,
    QUEUE_MAX_DEPTH = 256,
    QUEUE_MAX_GRAPH_LANES = 17,
    QUEUE_MAX_BATCH_JOBS = 32
};

typedef struct queue queue;

typedef struct queue_shape {
    int width, height;
    spx_pixel type;
} queue_shape;

static inline size_t shape_bytes(queue_shape shape) {
    return (size_t)shape.width * (size_t)shape.height * shape.type;
}

/* What a plan is handed to compute. No two jobs use a lane at once, so the plan keeps one set of
 * scratch memory for each of queue_lanes(), or of its `graph_lanes`. */
typedef struct queue_job {
    uint64_t number; /* of jobs before it; 0 too for the blank one */
    int lane, items;
    const device_image *frames;
    device_memory outputs[QUEUE_MAX_OUTPUTS];
} queue_job;

/* A job is a batch of items, which lie one below the other in each frame and follow each other in
 * each output. Shapes and sizes are those of one item. */
typedef struct queue_spec {
    queue_shape shapes[QUEUE_MAX_FRAMES];
    int frames_per_job;
    int most_items;
    size_t output_bytes[QUEUE_MAX_OUTPUTS]; /* 0 for none */
    int downloads;                          /* the outputs after so many wait on the device */
    int depth;
    double submit_timeout;

    /* Launches a job's kernels, or on the host does its work. */
    spx_status (*compute)(void *plan, const queue_job *job);
    void *plan;
    device_stream *last_stream; /* that a job ends on, if not the device's own */
    /* 0, or the result of queue_graph_lanes() if `compute` does nothing but launch kernels. */
    int graph_lanes;
    /* 0, or the result of queue_batch_jobs() if all those kernels can serve batches, and the plan's
     * scratch memory has so many copies. Such jobs have one item. */
    int batch_jobs;
} queue_spec;

typedef struct queue_result {
    uint64_t tag;
    spx_array *outputs[QUEUE_MAX_OUTPUTS];
} queue_result;

spx_status queue_lanes(spx_device *device, int depth, int *lanes);

/* Returns how many jobs on frames of `pixels` px should run at once, each as a graph on a stream of
 * its own, or 0 if the device has no graphs. */
int queue_graph_lanes(const spx_device *device, int depth, int64_t pixels);

/* Returns how many such jobs should share one launch, or 0 if none should. */
int queue_batch_jobs(const spx_device *device, int depth, int64_t pixels);

/* Returns the depth at which such jobs keep the device as busy as large ones do at `depth`. What
 * a plan will refuse is passed on as it is. */
int queue_depth_for(const spx_device *device, int depth, int64_t pixels);

/* On a GPU this runs one blank job, so that a device that cannot is found out now. The caller
 * destroys the queue even after a failure. */
spx_status queue_create(spx_device *device, const queue_spec *spec, queue **created);

/* Waits for jobs in flight. NULL is allowed. */
void queue_destroy(queue *self);

/* Whether the image is a sound view of `items` of that shape. */
spx_status queue_check_frame(queue_shape shape, int items, const spx_image *image);

/* Decides where kernels will find the image. If that is `upload`, it sets the rows to copy there.
 */
spx_status queue_place_frame(spx_device *device, const spx_image *image, device_memory upload,
                             device_image *placed, host_rows *rows);

/* Fails if a job waits to be fetched. */
spx_status queue_check_idle(queue *self);

spx_status queue_submit(queue *self, const spx_image *frames, int items, uint64_t tag);

/* A result is valid until the next one is fetched. */
spx_status queue_fetch(queue *self, double timeout, const queue_result **result);
spx_status queue_last_fetched(queue *self, const queue_result **result);

#endif
