/* Gathers regions into batches, hands them to the devices' queues in turn, and fetches the results
 * in the same order. */
#include <string.h>

#include "base/threads.h"
#include "track/plan.h"

/* One thread copies this much in the time that it takes to wake others. */
enum { BYTES_FOR_THREADS = 1 << 19, SHORT_COPY = 32 };

/* Regions to be cut from one image in host memory. */
typedef struct region_source {
    spx_image image;
    const double *positions; /* or NULL if the image is the one region */
    int count;
    spx_track_job job;
    bool is_lent;
} region_source;

static track_device *device_of(spx_track *self, uint64_t batch) {
    return &self->devices[batch % (uint64_t)self->device_count];
}

static track_batch *batch_of(spx_track *self, uint64_t batch) {
    const uint64_t turn = batch / (uint64_t)self->device_count;
    return &device_of(self, batch)->batches[turn % (uint64_t)self->params.queue_depth];
}

static queue_shape region_shape(const spx_track *self) {
    return (queue_shape){self->config.width, self->config.height, self->config.type};
}

static spx_status unlocked(spx_track *self, spx_status status) {
    pthread_mutex_unlock(&self->lock);
    return status;
}
#define LOCKED(self, call) (pthread_mutex_lock(&(self)->lock), unlocked(self, call))

/* A row is too short for a call of memcpy() to pay. */
static void copy_row(char *target, const char *row, size_t bytes) {
    if (bytes < SHORT_COPY) {
        memcpy(target, row, bytes);
        return;
    }
    for (size_t x = 0; x < bytes; x += SHORT_COPY) {
        const size_t start = MIN(x, bytes - SHORT_COPY);
        memcpy(target + start, row + start, SHORT_COPY);
    }
}

/* `index` counts the regions that are not yet copied. */
static void copy_region(const void *context, int index, int worker) {
    spx_track *self = *(spx_track *const *)context;
    const track_config *config = &self->config;
    const size_t row_bytes = (size_t)config->width * config->type, rows = (size_t)config->height;
    const region_origin origin = self->origins[self->copied + index];
    char *target = batch_of(self, self->launched)->pixels +
                   (size_t)(self->copied + index) * region_bytes(config);
    (void)worker;
    if (origin.stride == row_bytes) {
        memcpy(target, origin.first, rows * row_bytes);
        return;
    }
    /* The rows are too short for the processor's own prefetching, so each would wait for memory in
     * turn. */
    for (size_t y = 0; y < rows; y++)
        for (size_t x = 0; x < row_bytes; x += ALIGNMENT)
            __builtin_prefetch(origin.first + y * origin.stride + x);
    for (size_t y = 0; y < rows; y++)
        copy_row(target + y * row_bytes, origin.first + y * origin.stride, row_bytes);
}

/* The host's threads are busy with earlier batches, which take far longer than copying does. */
static void copy_regions(spx_track *self) {
    spx_device *device = device_of(self, self->launched)->device;
    const int count = self->filled - self->copied;
    pool *threads;
    if (!is_host(device) && (size_t)count * region_bytes(&self->config) > BYTES_FOR_THREADS &&
        device_pool(device, &threads) == SPX_OK) {
        pool_join_in(threads, count, copy_region, &self);
    } else {
        for (int i = 0; i < count; i++)
            copy_region(&self, i, 0);
    }
    self->copied = self->filled;
}

/* Submits the batch that is being filled. Its regions are `pixels`, or if that is NULL, those that
 * were copied into it. */
static spx_status launch(spx_track *self, const spx_image *pixels) {
    if (self->filled == 0)
        return SPX_OK;
    if (!pixels)
        copy_regions(self);
    track_batch *batch = batch_of(self, self->launched);
    const queue_shape shape = region_shape(self);
    const spx_image own = {batch->pixels, shape.width, self->filled * shape.height, 0, shape.type};
    const spx_image frames[] = {
        [BATCH_PIXELS] = pixels ? *pixels : own,
        [BATCH_JOBS] = {batch->device_jobs, sizeof(region_job), self->filled, 0, SPX_U8},
    };
    batch->count = self->filled;
    self->filled = self->copied = 0;
    TRY(queue_submit(device_of(self, self->launched)->queue, frames, batch->count, 0));
    self->launched++;
    return SPX_OK;
}

static spx_status await_room(spx_track *self, int count) {
    const int64_t size = self->params.batch_size;
    const int64_t batches = (int64_t)self->device_count * self->params.queue_depth;
    if (count > batches * size)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "%d regions are more than the queue holds; raise batch_size or queue_depth",
                    count);
    const double deadline = deadline_after(self->params.submit_timeout);
    while ((batches - (int64_t)(self->launched - self->fetched)) * size - self->filled < count)
        if (!wait_until(&self->fetched_one, &self->lock, deadline))
            return FAIL(SPX_FULL, "the queue is full; fetch a batch first");
    return SPX_OK;
}

static int correction_row(const spx_track *self, const spx_track_job *job) {
    return self->params.per_bead ? job->bead * self->config.height : job->top;
}

static int correction_column(const spx_track *self, const spx_track_job *job) {
    return self->params.per_bead ? 0 : job->left;
}

static spx_status check_job(const spx_track *self, const spx_track_job *job) {
    const track_config *config = &self->config;
    if (job->bead < 0 || (config->table_beads > 1 && job->bead >= config->table_beads))
        return FAIL(SPX_ERROR_ARGUMENT, "there is no bead %d; the z table has %d", job->bead,
                    config->table_beads);
    if (!config->setup.correction_pitch)
        return SPX_OK;
    const bool covered =
        self->params.per_bead
            ? job->bead < config->correction_rows / config->height
            : job->left >= 0 && job->left <= config->setup.correction_pitch - config->width &&
                  job->top >= 0 && job->top <= config->correction_rows - config->height;
    if (!covered)
        return FAIL(SPX_ERROR_ARGUMENT, "the gain or offset does not cover the region of bead %d",
                    job->bead);
    return SPX_OK;
}

/* Adds a job whose bead is expected at (x, y), in the region's stored pixels. */
static void add_job(spx_track *self, const spx_track_job *job, double x, double y) {
    const track_setup *setup = &self->config.setup;
    track_batch *batch = batch_of(self, self->launched);
    batch->jobs[self->filled] = *job;
    batch->device_jobs[self->filled++] = (region_job){
        .table = self->config.table_beads > 1 ? job->bead : 0,
        .correction_start =
            setup->correction_pitch
                ? correction_row(self, job) * setup->correction_pitch + correction_column(self, job)
                : 0,
        .x = (float)((x + 0.5) / setup->binning - 0.5),
        .y = (float)((y + 0.5) / setup->binning - 0.5),
    };
}

static void add_centred_job(spx_track *self, const spx_track_job *job) {
    add_job(self, job, 0.5 * (self->config.width - 1), 0.5 * (self->config.height - 1));
}

static void note_origin(spx_track *self, const spx_image *image, int left, int top) {
    self->origins[self->filled] = (region_origin){
        (const char *)image_row(image, top) + (size_t)left * image->type, image_stride(image)};
}

static spx_track_job job_in_frame(const spx_track *self, const region_source *work, int bead) {
    spx_track_job job = work->job;
    job.bead = bead;
    job.left = region_start(work->positions[2 * bead], self->config.width, work->image.width);
    job.top = region_start(work->positions[2 * bead + 1], self->config.height, work->image.height);
    return job;
}

static spx_status cut(spx_track *self, const region_source *work) {
    TRY(await_room(self, work->count));
    for (int i = 0; i < work->count; i++) {
        if (work->positions) {
            const spx_track_job job = job_in_frame(self, work, i);
            note_origin(self, &work->image, job.left, job.top);
            add_job(self, &job, work->positions[2 * i] - job.left,
                    work->positions[2 * i + 1] - job.top);
        } else {
            note_origin(self, &work->image, 0, 0);
            add_centred_job(self, &work->job);
        }
        if (self->filled == self->params.batch_size)
            TRY(launch(self, NULL));
    }
    if (!work->is_lent)
        copy_regions(self);
    return SPX_OK;
}

spx_status spx_track_submit(spx_track *track, const spx_image *region, const spx_track_job *job) {
    REQUIRE(track && region && job);
    region_source work = {.count = 1, .job = *job};
    TRY(queue_check_frame(region_shape(track), 1, region));
    TRY(check_job(track, job));
    TRY(image_on_host(region, &work.image));
    return LOCKED(track, cut(track, &work));
}

spx_status track_submit_frame(spx_track *track, const spx_image *frame, bool is_lent,
                              const double *positions, int count, spx_track_job job) {
    const track_config *config = &track->config;
    if (frame->width < config->width || frame->height < config->height)
        return FAIL(SPX_ERROR_ARGUMENT, "a frame of %d x %d px cannot hold a region of %d x %d",
                    frame->width, frame->height, config->width, config->height);
    region_source work = {.positions = positions, .count = count, .job = job, .is_lent = is_lent};
    TRY(queue_check_frame((queue_shape){frame->width, frame->height, config->type}, 1, frame));
    TRY(image_on_host(frame, &work.image));
    for (int bead = 0; bead < count; bead++) {
        TRY(check_position(positions, bead, frame->width, frame->height));
        const spx_track_job own = job_in_frame(track, &work, bead);
        TRY(check_job(track, &own));
    }
    return LOCKED(track, cut(track, &work));
}

spx_status spx_track_submit_frame(spx_track *track, const spx_image *frame, const double *positions,
                                  int count, int64_t number, double timestamp) {
    REQUIRE(track && frame && positions && count > 0);
    return track_submit_frame(track, frame, false, positions, count,
                              (spx_track_job){number, timestamp});
}

static spx_status launch_stack(spx_track *self, const spx_image *regions, const spx_track_job *jobs,
                               int count) {
    TRY(launch(self, NULL));
    TRY(await_room(self, count));
    for (int i = 0; i < count; i++)
        add_centred_job(self, &jobs[i]);
    return launch(self, regions);
}

spx_status spx_track_submit_stack(spx_track *track, const spx_image *regions,
                                  const spx_track_job *jobs, int count) {
    REQUIRE(track && regions && jobs && count > 0 && count <= spx_track_batch_size(track));
    for (int i = 0; i < count; i++)
        TRY(check_job(track, &jobs[i]));
    return LOCKED(track, launch_stack(track, regions, jobs, count));
}

spx_status spx_track_flush(spx_track *track) {
    REQUIRE(track);
    return LOCKED(track, launch(track, NULL));
}

static spx_status ensure_a_batch_in_flight(spx_track *self) {
    if (self->launched == self->fetched)
        TRY(launch(self, NULL));
    return self->launched > self->fetched ? SPX_OK : FAIL(SPX_EMPTY, "there is nothing to fetch");
}

static spx_track_result result_of(const spx_track *self, const spx_track_job *job,
                                  const float *words) {
    region_result found;
    memcpy(&found, words, sizeof found);
    const double binning = self->config.setup.binning;
    const double left = job->left + 0.5 * (binning - 1), top = job->top + 0.5 * (binning - 1);
    return (spx_track_result){
        .job = *job,
        .x = left + binning * found.x,
        .y = top + binning * found.y,
        .z = (self->config.first_height + found.z) * self->params.z_factor,
        .guess_x = (float)(left + binning * found.guess_x),
        .guess_y = (float)(top + binning * found.guess_y),
        .mean = found.mean,
        .match = found.match,
        .flag = found.flag,
        .precision = (float)binning * found.precision,
        .profile = self->params.keep_profiles ? words + RESULT_WORDS : NULL,
    };
}

spx_status spx_track_fetch(spx_track *track, double timeout, const spx_track_result **results,
                           int *count) {
    REQUIRE(track && results && count);
    *count = 0;
    TRY(LOCKED(track, ensure_a_batch_in_flight(track)));
    const queue_result *done;
    float *words;
    TRY(queue_fetch(device_of(track, track->fetched)->queue, timeout, &done));
    TRY(spx_array_host(done->outputs[0], SPX_READ, (void **)&words));
    const track_batch *batch = batch_of(track, track->fetched);
    for (int i = 0; i < batch->count; i++, words += track->config.setup.result_words)
        track->results[i] = result_of(track, &batch->jobs[i], words);
    *results = track->results;
    *count = batch->count;
    pthread_mutex_lock(&track->lock);
    track->fetched++;
    pthread_cond_signal(&track->fetched_one);
    return unlocked(track, SPX_OK);
}

spx_status spx_track_run(spx_track *track, const spx_image *region, const spx_track_job *job,
                         spx_track_result *result) {
    REQUIRE(track && result);
    if (track->launched > track->fetched || track->filled)
        return FAIL(SPX_ERROR_ARGUMENT, "fetch what was submitted before running another region");
    const spx_track_result *results;
    int count;
    TRY(spx_track_submit(track, region, job));
    TRY(spx_track_fetch(track, SPX_FOREVER, &results, &count));
    *result = results[0];
    return SPX_OK;
}
