#include "queue/queue.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/image.h"
#include "base/threads.h"

typedef struct slot {
    queue *queue;
    queue_result result;
    uint64_t number;
    int items;
    device_image frames[QUEUE_MAX_FRAMES];
    /* On a GPU: */
    device_memory uploads[QUEUE_MAX_FRAMES];
    device_event *uploaded, *computed, *downloaded;
    /* On the host: */
    pool_task task;
    bool done;
} slot;

struct queue {
    spx_device *device;
    queue_spec spec;
    device_stream *up, *down, *lanes[QUEUE_GPU_LANES];
    device_event *changed_stream;
    bool was_from_host; /* whether all frames of the last job came from the host */
    pool *pool;

    pthread_mutex_t lock; /* guards the rest, and each slot's `done` */
    pthread_cond_t changed;
    uint64_t submitted, fetched;
    bool lane_busy[QUEUE_MAX_DEPTH];
    spx_status failure; /* once a device has failed, its results cannot be trusted again */
    char reason[512];

    int slot_count; /* one more than the depth: the caller holds the last result */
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

static spx_status compute(const slot *job, int lane, device_stream *stream) {
    const queue_spec *spec = &job->queue->spec;
    queue_job work = {job->number, lane, job->items, job->frames, .stream = stream};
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

    const spx_status status = compute(job, lane, NULL);
    if (status != SPX_OK)
        remember_failure(self, status);

    pthread_mutex_lock(&self->lock);
    self->lane_busy[lane] = false;
    job->done = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

/* Chooses a job's stream. A job with a frame on the device runs on the device's own stream, in
 * order with the caller's kernels, and uses the scratch memory of lane 0. A job from the host runs
 * on its lane's stream, but waits for the caller's kernels, which may still be reading the result
 * that it will overwrite. */
static spx_status enter_lane(queue *self, const slot *job, bool is_from_host, int *lane,
                             device_stream **stream) {
    device_stream *own = self->device->stream;
    const bool was_from_host = self->was_from_host;
    self->was_from_host = is_from_host;
    if (!is_from_host)
        return was_from_host
                   ? follow_stream(self->device, self->lanes[0], self->changed_stream, own)
                   : SPX_OK;
    *lane = (int)(job->number % QUEUE_GPU_LANES);
    *stream = self->lanes[*lane];
    return follow_stream(self->device, own, self->changed_stream, *stream);
}

/* `rows` has a NULL start for each frame that is on the device already. */
static spx_status start_on_gpu(queue *self, slot *job, const host_rows *rows) {
    spx_device *device = self->device;
    const backend *driver = device->backend;
    int uploads = 0, lane = 0;
    for (int i = 0; i < self->spec.frames_per_job; i++) {
        if (rows[i].first) {
            TRY(driver->upload(device, self->up, rows[i], job->uploads[i]));
            uploads++;
        }
    }
    device_stream *stream = device->stream;
    if (self->spec.jobs_overlap)
        TRY(enter_lane(self, job, uploads == self->spec.frames_per_job, &lane, &stream));
    if (uploads)
        TRY(follow_stream(device, self->up, job->uploaded, stream));
    TRY(compute(job, lane, stream));
    device_stream *last = self->spec.last_stream ? self->spec.last_stream : stream;
    if (self->spec.downloads == 0)
        return driver->record(device, last, job->downloaded);
    TRY(follow_stream(device, last, job->computed, self->down));
    for (int i = 0; i < self->spec.downloads; i++) {
        const spx_array *result = job->result.outputs[i];
        const size_t bytes = (size_t)job->items * self->spec.output_bytes[i];
        TRY(driver->download(device, self->down, result->memory, bytes, result->host));
    }
    return driver->record(device, self->down, job->downloaded);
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
    device_stream *const streams[] = {self->up,       self->device->stream, self->spec.last_stream,
                                      self->lanes[0], self->lanes[1],       self->down};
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
    const int slot_count = spec->depth + 1;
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
    for (int i = 0; i < QUEUE_GPU_LANES && spec->jobs_overlap; i++)
        TRY(device->backend->stream_create(device, &self->lanes[i]));
    if (spec->jobs_overlap)
        TRY(device->backend->event_create(device, &self->changed_stream));
    return rehearse(self);
}

static void destroy_slot(spx_device *device, slot *job) {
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
    if (self->changed_stream)
        device->backend->event_destroy(device, self->changed_stream);
    device_stream *const streams[] = {self->up, self->down, self->lanes[0], self->lanes[1]};
    for (int i = 0; i < LENGTH(streams); i++)
        if (streams[i])
            device->backend->stream_destroy(device, streams[i]);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self);
}
