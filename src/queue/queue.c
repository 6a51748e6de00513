#include "queue/queue.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/image.h"
#include "base/threads.h"
#include "device/graph.h"
#include "device/stage.h"

/* Small kernels, and the ends of large ones, leave most of a GPU idle unless other jobs run beside
 * them. Frames of about this many px in all keep it busy; more only take memory. */
enum { BUSY_PIXELS = 13000000 };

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

spx_status queue_check_frame(queue_shape shape, int items, const spx_image *image) {
    const int height = items * shape.height;
    if (image->width != shape.width || image->height != height || image->type != shape.type)
        return FAIL(SPX_ERROR_ARGUMENT, "the image is %d x %d %s, but the plan is for %d x %d %s",
                    image->width, image->height, pixel_name(image->type), shape.width, height,
                    pixel_name(shape.type));
    if (!image->data == !image->array)
        return FAIL(SPX_ERROR_ARGUMENT, "an image needs either data or an array");
    const size_t stride = image_stride(image);
    const size_t start = image->array ? image->offset : (uintptr_t)image->data;
    if (stride < image_row_bytes(image) || stride > INT_MAX || stride % image->type ||
        start % image->type)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "an image's stride must hold a row, and its pixels be aligned to their size");
    if (!image->array)
        return SPX_OK;
    const size_t extent = stride * (size_t)(image->height - 1) + image_row_bytes(image);
    if (start > image->array->bytes || extent > image->array->bytes - start)
        return FAIL(SPX_ERROR_ARGUMENT, "the image reaches past the end of its array");
    if (extent / image->type > INT_MAX)
        return FAIL(SPX_ERROR_ARGUMENT, "an image in an array may span at most %d pixels", INT_MAX);
    return SPX_OK;
}

/* An array that belongs to another device, as it may after a fallback, is copied through the host.
 */
spx_status queue_place_frame(spx_device *device, const spx_image *image, device_memory upload,
                             device_image *placed, host_rows *rows) {
    const size_t stride = image_stride(image);
    const int pitch = (int)(stride / image->type);
    spx_array *array = image->array;
    if (array && array->device == device) {
        TRY(array_prepare(array, ON_DEVICE, SPX_READ));
        *placed = (device_image){array->memory, image->offset / image->type, pitch};
        return SPX_OK;
    }
    spx_image view;
    TRY(image_on_host(image, &view));
    const void *pixels = view.data;
    if (is_host(device)) {
        *placed = (device_image){{(void *)pixels, true}, 0, pitch};
    } else {
        *placed = (device_image){upload, 0, image->width};
        *rows = (host_rows){pixels, image_row_bytes(image), stride, (size_t)image->height};
    }
    return SPX_OK;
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
        const spx_status status = start_on_gpu(self, job, rows);
        if (status != SPX_OK) {
            finish_streams(self); /* the caller may free the pixels now */
            return remember_failure(self, status);
        }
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

/* Neither CUDA nor OpenCL can wait with a timeout, so a wait with a deadline polls. */
static spx_status await_gpu(queue *self, const slot *job, double deadline) {
    spx_device *device = self->device;
    spx_status status;
    while ((status = device->backend->host_await(device, job->downloaded, isinf(deadline))) ==
               SPX_TIMEOUT &&
           seconds_now() < deadline)
        sleep_seconds(20e-6);
    return status == SPX_OK || status == SPX_TIMEOUT ? status : remember_failure(self, status);
}

static uint64_t jobs_in_flight(queue *self) {
    pthread_mutex_lock(&self->lock);
    const uint64_t count = self->submitted - self->fetched;
    pthread_mutex_unlock(&self->lock);
    return count;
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

    for (int i = 0; i < QUEUE_MAX_OUTPUTS && !self->pool; i++) {
        spx_array *output = job->result.outputs[i];
        const bool downloaded = i < self->spec.downloads;
        if (output) {
            output->current = downloaded ? ON_BOTH : ON_DEVICE;
            output->transfers.downloads += downloaded;
        }
    }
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

spx_status queue_lanes(spx_device *device, int depth, int *lanes) {
    *lanes = 1; /* a GPU's kernels run in order */
    if (is_host(device)) {
        pool *threads;
        TRY(device_pool(device, &threads));
        *lanes = MIN(depth, pool_threads(threads));
    }
    return SPX_OK;
}

/* A caller who lends a stream is promised that all kernels run on it. */
int queue_graph_lanes(const spx_device *device, int depth, int64_t pixels) {
    if (!has_graphs(device))
        return 0;
    const int most = device->adopted || depth == 1 ? 1 : MIN(depth + 1, QUEUE_MAX_GRAPH_LANES);
    return (int)MAX(MIN(BUSY_PIXELS / pixels, most), 1);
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
    for (int i = 0; i < spec->downloads; i++)
        TRY(array_prepare(job->result.outputs[i], ON_HOST, SPX_OVERWRITE));
    for (int i = 0; i < spec->frames_per_job; i++) {
        const queue_shape shape = spec->shapes[i];
        const size_t bytes = (size_t)shape.width * (size_t)shape.height * shape.type;
        TRY(device->backend->alloc(device, items * bytes, &job->uploads[i]));
    }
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
    return rehearse(self);
}

static void destroy_slot(spx_device *device, slot *job) {
    graph_destroy(job->graph);
    device_event *const events[] = {job->uploaded, job->computed, job->downloaded};
    for (int i = 0; i < LENGTH(events); i++)
        if (events[i])
            device->backend->event_destroy(device, events[i]);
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
    if (self->caller_reached)
        device->backend->event_destroy(device, self->caller_reached);
    device_stream *streams[2 + QUEUE_MAX_GRAPH_LANES] = {self->up, self->down};
    memcpy(streams + 2, self->lanes, sizeof self->lanes);
    for (int i = 0; i < LENGTH(streams); i++)
        if (streams[i])
            device->backend->stream_destroy(device, streams[i]);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self);
}
