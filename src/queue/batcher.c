#include "queue/batcher.h"

#include <stdlib.h>
#include <string.h>

#include "device/batch.h"
#include "device/stage.h"

typedef struct job_batch {
    int jobs;
    atomic_int unfetched; /* it is free for other jobs when this is 0 */
    atomic_bool is_open;
    device_memory uploads[QUEUE_MAX_FRAMES], outputs[QUEUE_MAX_OUTPUTS];
    void *results[QUEUE_MAX_OUTPUTS]; /* pinned */
    device_event *uploaded, *computed, *downloaded;
} job_batch;

struct batcher {
    spx_device *device;
    const queue_spec *spec;
    device_stream *up, *down;
    device_memory partial_sums;
    int count, latest;
    job_batch batches[]; /* a ring */
};

static spx_status create_batch(const batcher *self, job_batch *batch) {
    spx_device *device = self->device;
    const queue_spec *spec = self->spec;
    for (int i = 0; i < spec->frames_per_job; i++)
        TRY(alloc_for_jobs(device, spec->batch_jobs, shape_bytes(spec->shapes[i]),
                           &batch->uploads[i]));
    for (int i = 0; i < QUEUE_MAX_OUTPUTS; i++) {
        if (!spec->output_bytes[i])
            continue;
        TRY(alloc_for_jobs(device, spec->batch_jobs, spec->output_bytes[i], &batch->outputs[i]));
        TRY(spx_pinned_alloc(device, (size_t)spec->batch_jobs * batch->outputs[i].job_stride,
                             &batch->results[i]));
    }
    TRY(device->backend->event_create(device, &batch->uploaded));
    TRY(device->backend->event_create(device, &batch->computed));
    return device->backend->event_create(device, &batch->downloaded);
}

spx_status batcher_create(spx_device *device, const queue_spec *spec, device_stream *up,
                          device_stream *down, batcher **created) {
    const int count =
        CEIL_DIV(spec->depth, spec->batch_jobs) + 1; /* the oldest is partly fetched */
    batcher *self = *created = calloc(1, sizeof *self + (size_t)count * sizeof(job_batch));
    if (!self)
        return OUT_OF_MEMORY();
    *self = (batcher){device, spec, up, down, .count = count};
    for (int i = 0; i < count; i++)
        TRY(create_batch(self, &self->batches[i]));
    return alloc_for_jobs(device, spec->batch_jobs, PARTIAL_SUMS_BYTES, &self->partial_sums);
}

static void destroy_batch(spx_device *device, job_batch *batch) {
    device_free_events(device,
                       (device_event *[]){batch->uploaded, batch->computed, batch->downloaded}, 3);
    for (int i = 0; i < QUEUE_MAX_FRAMES; i++)
        device_free(device, &batch->uploads[i]);
    for (int i = 0; i < QUEUE_MAX_OUTPUTS; i++) {
        device_free(device, &batch->outputs[i]);
        spx_pinned_free(device, batch->results[i]);
    }
}

void batcher_destroy(batcher *self) {
    if (!self)
        return;
    for (int i = 0; i < self->count; i++)
        destroy_batch(self->device, &self->batches[i]);
    device_free(self->device, &self->partial_sums);
    free(self);
}

static spx_status compute_latest(void *context) {
    const batcher *self = context;
    const job_batch *batch = &self->batches[self->latest];
    device_image frames[QUEUE_MAX_FRAMES];
    queue_job work = {.items = 1, .frames = frames};
    for (int i = 0; i < self->spec->frames_per_job; i++)
        frames[i] = (device_image){batch->uploads[i], 0, self->spec->shapes[i].width};
    memcpy(work.outputs, batch->outputs, sizeof work.outputs);
    return self->spec->compute(self->spec->plan, &work);
}

/* Outputs that would wait on the device are downloaded too, as its memory is soon reused. */
spx_status batcher_start(batcher *self) {
    spx_device *device = self->device;
    job_batch *batch = &self->batches[self->latest];
    if (!batch->is_open)
        return SPX_OK;
    TRY(follow_stream(device, self->up, batch->uploaded, device->stream));
    TRY(batch_run(&(launch_batch){batch->jobs, self->partial_sums}, compute_latest, self));
    TRY(follow_stream(device, device->stream, batch->computed, self->down));
    for (int i = 0; i < QUEUE_MAX_OUTPUTS; i++)
        if (batch->results[i])
            TRY(device->backend->download(device, self->down, batch->outputs[i],
                                          (size_t)batch->jobs * batch->outputs[i].job_stride,
                                          batch->results[i]));
    TRY(device->backend->record(device, self->down, batch->downloaded));
    batch->is_open = false;
    return SPX_OK;
}

/* Returns NULL if none is open, and the next one is still in use. */
static job_batch *open_batch(batcher *self) {
    if (self->batches[self->latest].is_open)
        return &self->batches[self->latest];
    const int next = (self->latest + 1) % self->count;
    job_batch *batch = &self->batches[next];
    if (batch->unfetched)
        return NULL;
    self->latest = next;
    batch->jobs = 0;
    batch->is_open = true;
    return batch;
}

spx_status batcher_add(batcher *self, const host_rows *frames, batch_seat *seat) {
    job_batch *batch = seat->batch = open_batch(self);
    if (!batch)
        return SPX_OK;
    for (int i = 0; i < self->spec->frames_per_job; i++) {
        host_rows rows = frames[i];
        rows.target_offset = (size_t)batch->jobs * batch->uploads[i].job_stride;
        TRY(device_upload(self->device, self->up, rows, batch->uploads[i]));
    }
    seat->number = batch->jobs++;
    batch->unfetched++;
    return batch->jobs == self->spec->batch_jobs ? batcher_start(self) : SPX_OK;
}

bool is_seat_waiting(batch_seat seat) {
    return seat.batch && seat.batch->is_open;
}

device_event *end_of_batch(batch_seat seat) {
    return seat.batch->downloaded;
}

void batcher_take(const batcher *self, batch_seat seat, spx_array *const *outputs) {
    job_batch *batch = seat.batch;
    for (int i = 0; i < QUEUE_MAX_OUTPUTS; i++) {
        if (!outputs[i])
            continue;
        const size_t start = (size_t)seat.number * batch->outputs[i].job_stride;
        memcpy(outputs[i]->host, (const char *)batch->results[i] + start,
               self->spec->output_bytes[i]);
        outputs[i]->current = ON_HOST;
        outputs[i]->transfers.downloads++;
    }
    batch->unfetched--;
}
