#include "queue/queue.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/threads.h"
#include "device/graph.h"
#include "device/stage.h"
#include "queue/batcher.h"

typedef struct slot {
    queue *queue;
    queue_result result;
    uint64_t number;
    int items, lane;
    device_image frames[QUEUE_MAX_FRAMES];
    /* On a GPU: */
    device_memory uploads[QUEUE_MAX_FRAMES];
    device_event *uploaded, *computed, *downloaded;
    launch_graph *graph;
    batch_seat seat;
    /* On the host: */
    pool_task task;
    bool done;
} slot;

struct queue {
    spx_device *device;
    queue_spec spec;
    device_stream *up, *down, *lanes[QUEUE_MAX_GRAPH_LANES];
    device_event *caller_reached;
    pool *pool;
    batcher *batcher;
    pthread_mutex_t starting; /* a fetch may start a batch while another thread submits */

    pthread_mutex_t lock; /* guards the rest, and each slot's `done` */
    pthread_cond_t changed;
    uint64_t submitted, fetched;
    bool lane_busy[QUEUE_MAX_DEPTH];
    spx_status failure; /* once a device has failed, its results cannot be trusted again */
    char reason[512];

    int slot_count; /* more than the depth, since the caller holds the last result */
    slot slots[];
};

static slot *slot_of(queue *self, uint64_t job) {
    return &self->slots[job % (uint64_t)self->slot_count];
}

static uint64_t jobs_in_flight(queue *self) {
    pthread_mutex_lock(&self->lock);
    const uint64_t count = self->submitted - self->fetched;
    pthread_mutex_unlock(&self->lock);
    return count;
}

static spx_status earlier_failure(queue *self) {
    pthread_mutex_lock(&self->lock);
    const spx_status status =
        self->failure == SPX_OK ? SPX_OK : FAIL(self->failure, "%s", self->reason);
    pthread_mutex_unlock(&self->lock);
    return status;
}

static spx_status remember_failure(queue *self, spx_status status) {
    pthread_mutex_lock(&self->lock);
    if (self->failure == SPX_OK) {
        self->failure = status;
        snprintf(self->reason, sizeof self->reason, "%s", spx_last_error());
    }
    pthread_mutex_unlock(&self->lock);
    return status;
}

static spx_status compute(void *context) {
    const slot *job = context;
    const queue_spec *spec = &job->queue->spec;
    queue_job work = {job->number, job->lane, job->items, job->frames};
    for (int i = 0; i < QUEUE_MAX_OUTPUTS; i++)
        if (job->result.outputs[i])
            work.outputs[i] = job->result.outputs[i]->memory;
    return spec->compute(spec->plan, &work);
}

/* A job takes the lowest free lane, so the scratch memory of lanes that are never needed stays
 * untouched and costs nothing. */
static void compute_on_host(void *context) {
    slot *job = context;
    queue *self = job->queue;
    int lane = 0;
    pthread_mutex_lock(&self->lock);
    while (self->lane_busy[lane])
        lane++;
    self->lane_busy[lane] = true;
    pthread_mutex_unlock(&self->lock);

    job->lane = lane;
    const spx_status status = compute(job);
    if (status != SPX_OK)
        remember_failure(self, status);

    pthread_mutex_lock(&self->lock);
    self->lane_busy[lane] = false;
    job->done = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

/* `rows` has a NULL start for each frame that is on the device already. A job on a lane's stream
 * waits for the caller's kernels, which may be making its frames or reading the result that it will
 * overwrite. If no other job in flight has that stream, the copies go there too, which saves the
 * host the events between streams. */
static spx_status start_on_gpu(queue *self, slot *job, const host_rows *rows) {
    spx_device *device = self->device;
    const backend *driver = device->backend;
    device_stream *stream = self->lanes[job->lane] ? self->lanes[job->lane] : device->stream;
    const bool is_alone = self->spec.graph_lanes == self->slot_count;
    device_stream *up = is_alone ? stream : self->up, *down = is_alone ? stream : self->down;
    bool uploads = false;
    for (int i = 0; i < self->spec.frames_per_job; i++) {
        if (rows[i].first) {
            TRY(device_upload(device, up, rows[i], job->uploads[i]));
            uploads = true;
        }
    }
    TRY(follow_stream(device, device->stream, self->caller_reached, stream));
    if (uploads)
        TRY(follow_stream(device, up, job->uploaded, stream));
    TRY(job->graph ? graph_run(job->graph, stream, compute, job) : compute(job));
    device_stream *last = self->spec.last_stream ? self->spec.last_stream : stream;
    if (self->spec.downloads == 0)
        return driver->record(device, last, job->downloaded);
    TRY(follow_stream(device, last, job->computed, down));
    for (int i = 0; i < self->spec.downloads; i++) {
        const spx_array *result = job->result.outputs[i];
        const size_t bytes = (size_t)job->items * self->spec.output_bytes[i];
        TRY(driver->download(device, down, result->memory, bytes, result->host));
    }
    return driver->record(device, down, job->downloaded);
}

static spx_status await_free_slot(queue *self, slot **job) {
    const double deadline = deadline_after(self->spec.submit_timeout);
    const uint64_t depth = (uint64_t)self->spec.depth;
    pthread_mutex_lock(&self->lock);
    while (self->failure == SPX_OK && self->submitted - self->fetched == depth &&
           wait_until(&self->changed, &self->lock, deadline)) {
    }
    spx_status status = SPX_OK;
    if (self->failure != SPX_OK)
        status = FAIL(self->failure, "%s", self->reason);
    else if (self->submitted - self->fetched == depth)
        status = FAIL(SPX_FULL, "%d jobs are in flight; fetch one first", self->spec.depth);
    *job = slot_of(self, self->submitted);
    pthread_mutex_unlock(&self->lock);
    return status;
}

static void finish_streams(queue *self) {
    device_stream *streams[4 + QUEUE_MAX_GRAPH_LANES] = {self->up, self->device->stream,
                                                         self->spec.last_stream, self->down};
    memcpy(streams + 4, self->lanes, sizeof self->lanes);
    char message[sizeof self->reason];
    snprintf(message, sizeof message, "%s", spx_last_error());
    bool overwritten = false;
    for (int i = 0; i < LENGTH(streams) && self->down; i++)
        overwritten |=
            streams[i] && self->device->backend->finish(self->device, streams[i]) != SPX_OK;
    if (overwritten)
        spx_set_error("%s", message);
}

static bool are_on_host(const queue *self, const host_rows *rows) {
    for (int i = 0; i < self->spec.frames_per_job; i++)
        if (!rows[i].first)
            return false;
    return true;
}

/* A job that has the device to itself starts at once, so it never waits for a batch to fill. */
static spx_status start_or_batch(queue *self, slot *job, const host_rows *rows) {
    job->seat = (batch_seat){0};
    if (self->batcher && are_on_host(self, rows) && jobs_in_flight(self) > 0)
        TRY(batcher_add(self->batcher, rows, &job->seat));
    if (job->seat.batch)
        return SPX_OK;
    if (self->batcher)
        TRY(batcher_start(self->batcher));
    return start_on_gpu(self, job, rows);
}

/* Ends the work that is under way after a failure, since the caller may then free the pixels. */
static spx_status end_starting(queue *self, spx_status status) {
    if (status != SPX_OK) {
        finish_streams(self);
        remember_failure(self, status);
    }
    pthread_mutex_unlock(&self->starting);
    return status;
}

spx_status queue_submit(queue *self, const spx_image *frames, int items, uint64_t tag) {
    TRY(device_check(self->device));
    for (int i = 0; i < self->spec.frames_per_job; i++)
        TRY(queue_check_frame(self->spec.shapes[i], items, &frames[i]));
    slot *job;
    TRY(await_free_slot(self, &job));
    host_rows rows[QUEUE_MAX_FRAMES] = {0};
    for (int i = 0; i < self->spec.frames_per_job; i++)
        TRY(queue_place_frame(self->device, &frames[i], job->uploads[i], &job->frames[i],
                              &rows[i]));
    job->result.tag = tag;
    job->number = self->submitted;
    job->items = items;
    job->done = false;

    if (self->pool) {
        pool_post(self->pool, &job->task);
    } else {
        pthread_mutex_lock(&self->starting);
        TRY(end_starting(self, start_or_batch(self, job, rows)));
    }
    pthread_mutex_lock(&self->lock);
    self->submitted++;
    pthread_mutex_unlock(&self->lock);
    return SPX_OK;
}

static spx_status await_host(queue *self, const slot *job, double deadline) {
    pthread_mutex_lock(&self->lock);
    while (!job->done && wait_until(&self->changed, &self->lock, deadline)) {
    }
    spx_status status = job->done ? SPX_OK : SPX_TIMEOUT;
    if (self->failure != SPX_OK)
        status = FAIL(self->failure, "%s", self->reason);
    pthread_mutex_unlock(&self->lock);
    return status;
}

static spx_status start_batch_of(queue *self, const slot *job) {
    if (!is_seat_waiting(job->seat))
        return SPX_OK;
    pthread_mutex_lock(&self->starting);
    spx_status status = SPX_OK;
    if (is_seat_waiting(job->seat) && (status = earlier_failure(self)) == SPX_OK)
        status = batcher_start(self->batcher);
    return end_starting(self, status);
}

/* Neither CUDA nor OpenCL can wait with a timeout, so a wait with a deadline polls. */
static spx_status await_gpu(queue *self, const slot *job, double deadline) {
    spx_device *device = self->device;
    TRY(start_batch_of(self, job));
    device_event *end = job->seat.batch ? end_of_batch(job->seat) : job->downloaded;
    spx_status status;
    while ((status = device->backend->host_await(device, end, isinf(deadline))) == SPX_TIMEOUT &&
           seconds_now() < deadline)
        sleep_seconds(20e-6);
    return status == SPX_OK || status == SPX_TIMEOUT ? status : remember_failure(self, status);
}

static void note_downloads(const queue *self, const slot *job) {
    for (int i = 0; i < QUEUE_MAX_OUTPUTS; i++) {
        spx_array *output = job->result.outputs[i];
        const bool downloaded = i < self->spec.downloads;
        if (output) {
            output->current = downloaded ? ON_BOTH : ON_DEVICE;
            output->transfers.downloads += downloaded;
        }
    }
}

spx_status queue_fetch(queue *self, double timeout, const queue_result **result) {
    TRY(device_check(self->device));
    if (jobs_in_flight(self) == 0)
        return FAIL(SPX_EMPTY, "there is nothing to fetch");
    slot *job = slot_of(self, self->fetched);
    const double deadline = deadline_after(timeout);
    const spx_status status =
        self->pool ? await_host(self, job, deadline) : await_gpu(self, job, deadline);
    if (status != SPX_OK)
        return status == SPX_TIMEOUT ? FAIL(status, "the result is not ready yet") : status;

    /* The device may have nothing else to do. A failure here is that of the next fetch. */
    if (jobs_in_flight(self) > 1)
        start_batch_of(self, slot_of(self, self->fetched + 1));
    if (job->seat.batch)
        batcher_take(self->batcher, job->seat, job->result.outputs);
    else if (!self->pool)
        note_downloads(self, job);
    *result = &job->result;
    pthread_mutex_lock(&self->lock);
    self->fetched++;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    return SPX_OK;
}

spx_status queue_check_idle(queue *self) {
    TRY(device_check(self->device));
    if (jobs_in_flight(self) > 0)
        return FAIL(SPX_ERROR_ARGUMENT, "fetch what was submitted before running another job");
    return SPX_OK;
}

spx_status queue_last_fetched(queue *self, const queue_result **result) {
    TRY(device_check(self->device));
    if (self->fetched == 0)
        return FAIL(SPX_EMPTY, "nothing has been fetched yet");
    *result = &slot_of(self, self->fetched - 1)->result;
    return SPX_OK;
}

static spx_status create_slot(queue *self, slot *job) {
    spx_device *device = self->device;
    const queue_spec *spec = &self->spec;
    const size_t items = (size_t)spec->most_items;
    job->queue = self;
    job->task = (pool_task){.run = compute_on_host, .context = job};
    for (int i = 0; i < QUEUE_MAX_OUTPUTS; i++)
        if (spec->output_bytes[i])
            TRY((i < spec->downloads ? array_create_unset : spx_array_create)(
                device, items * spec->output_bytes[i], &job->result.outputs[i]));
    if (is_host(device))
        return SPX_OK;
    for (int i = 0; i < QUEUE_MAX_OUTPUTS; i++)
        if (job->result.outputs[i] && (i < spec->downloads || spec->batch_jobs))
            TRY(array_prepare(job->result.outputs[i], ON_HOST, SPX_OVERWRITE));
    for (int i = 0; i < spec->frames_per_job; i++)
        TRY(device->backend->alloc(device, items * shape_bytes(spec->shapes[i]), &job->uploads[i]));
    if (spec->graph_lanes) {
        job->lane = (int)(job - self->slots) % spec->graph_lanes;
        TRY(graph_create(device, PARTIAL_SUMS_BYTES, &job->graph));
    }
    TRY(device->backend->event_create(device, &job->uploaded));
    TRY(device->backend->event_create(device, &job->computed));
    return device->backend->event_create(device, &job->downloaded);
}

/* Uploads one pixel and runs a blank job, which makes every driver call that real jobs make. */
static spx_status rehearse(queue *self) {
    static const float blank = 0;
    spx_device *device = self->device;
    slot *job = self->slots;
    const size_t pixel = self->spec.shapes[0].type;
    host_rows rows[QUEUE_MAX_FRAMES] = {{&blank, pixel, pixel, 1}};
    job->items = 1;
    for (int i = 0; i < self->spec.frames_per_job; i++)
        job->frames[i] = (device_image){job->uploads[i], 0, self->spec.shapes[i].width};
    TRY(spx_device_finish(device)); /* new memory is zeroed there, and uploads must come after */
    TRY(start_on_gpu(self, job, rows));
    return device->backend->host_await(device, job->downloaded, true);
}

spx_status queue_create(spx_device *device, const queue_spec *spec, queue **created) {
    /* Each slot keeps to one lane, so that its graph stays the same. */
    const int slot_count = ROUND_UP(spec->depth + 1, MAX(spec->graph_lanes, 1));
    queue *self = *created = calloc(1, sizeof *self + (size_t)slot_count * sizeof(slot));
    if (!self)
        return OUT_OF_MEMORY();
    self->device = device;
    self->spec = *spec;
    self->slot_count = slot_count;
    pthread_mutex_init(&self->lock, NULL);
    pthread_mutex_init(&self->starting, NULL);
    condition_init(&self->changed);
    for (int i = 0; i < slot_count; i++)
        TRY(create_slot(self, &self->slots[i]));
    if (is_host(device))
        return device_pool(device, &self->pool);
    TRY(device->backend->stream_create(device, &self->up));
    TRY(device->backend->stream_create(device, &self->down));
    for (int i = 0; i < spec->graph_lanes && spec->graph_lanes > 1; i++)
        TRY(device->backend->stream_create(device, &self->lanes[i]));
    if (spec->graph_lanes > 1)
        TRY(device->backend->event_create(device, &self->caller_reached));
    if (spec->batch_jobs)
        TRY(batcher_create(device, &self->spec, self->up, self->down, &self->batcher));
    return rehearse(self);
}

static void destroy_slot(spx_device *device, slot *job) {
    graph_destroy(job->graph);
    device_free_events(device, (device_event *[]){job->uploaded, job->computed, job->downloaded},
                       3);
    for (int i = 0; i < QUEUE_MAX_FRAMES; i++)
        device_free(device, &job->uploads[i]);
    for (int i = 0; i < QUEUE_MAX_OUTPUTS; i++)
        spx_array_destroy(&job->result.outputs[i]);
}

void queue_destroy(queue *self) {
    if (!self)
        return;
    spx_device *device = self->device;
    for (uint64_t job = self->fetched; self->pool && job < self->submitted; job++)
        await_host(self, slot_of(self, job), INFINITY);
    finish_streams(self);
    for (int i = 0; i < self->slot_count; i++)
        destroy_slot(device, &self->slots[i]);
    batcher_destroy(self->batcher);
    device_free_events(device, &self->caller_reached, 1);
    device_stream *streams[2 + QUEUE_MAX_GRAPH_LANES] = {self->up, self->down};
    memcpy(streams + 2, self->lanes, sizeof self->lanes);
    for (int i = 0; i < LENGTH(streams); i++)
        if (streams[i])
            device->backend->stream_destroy(device, streams[i]);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->starting);
    pthread_mutex_destroy(&self->lock);
    free(self);
}
