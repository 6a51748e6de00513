/* Gathers a queue's jobs from the host into batches, each of which is launched as one job would be
 * (device/batch.h). A job's results do not depend on the batch that it is in.
 *
 * The queue lets one thread at a time add jobs and start batches. */
#ifndef SUBPIX_QUEUE_BATCHER_H
#define SUBPIX_QUEUE_BATCHER_H

#include "queue/queue.h"

typedef struct batcher batcher;

/* A job's place. */
typedef struct batch_seat {
    struct job_batch *batch; /* NULL for a job that goes alone */
    int number;
} batch_seat;

/* It keeps `spec`, and copies on the streams `up` and `down`. The caller destroys it even after a
 * failure, and only when nothing runs. */
spx_status batcher_create(spx_device *device, const queue_spec *spec, device_stream *up,
                          device_stream *down, batcher **created);
void batcher_destroy(batcher *self);

/* Uploads a job's frames into the open batch, and starts that if it is full. If every batch is in
 * use, the seat is left without one. */
spx_status batcher_add(batcher *self, const host_rows *frames, batch_seat *seat);

/* Starts the open batch, if there is one. */
spx_status batcher_start(batcher *self);

bool is_seat_waiting(batch_seat seat);

/* Marks the end of a batch that has started. */
device_event *end_of_batch(batch_seat seat);

/* Copies a finished job's results to the arrays' host memory, and gives up its seat. */
void batcher_take(const batcher *self, batch_seat seat, spx_array *const *outputs);

#endif
