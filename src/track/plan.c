#include "track/plan.h"

#include <stdlib.h>

#include "base/threads.h"

static spx_status allocate_resources(void *part, spx_device *device) {
    track_device *self = part;
    self->device = device_retain(device);
    const spx_track_params *params = &self->plan->params;
    const track_config *config = &self->plan->config;
    const size_t size = (size_t)params->batch_size;
    TRY(track_engine_create(self->device, config, &self->engine));
    self->batches = calloc((size_t)params->queue_depth, sizeof *self->batches);
    if (!self->batches)
        return OUT_OF_MEMORY();
    for (track_batch *batch = self->batches; batch < self->batches + params->queue_depth; batch++) {
        TRY(spx_pinned_alloc(self->device, size * region_bytes(config), (void **)&batch->pixels));
        TRY(spx_pinned_alloc(self->device, size * sizeof(region_job),
                             (void **)&batch->device_jobs));
        batch->jobs = malloc(size * sizeof *batch->jobs);
        if (!batch->jobs)
            return OUT_OF_MEMORY();
    }
    const queue_spec spec = {
        .shapes = {[BATCH_PIXELS] = {config->width, config->height, config->type},
                   [BATCH_JOBS] = {sizeof(region_job), 1, SPX_U8}},
        .frames_per_job = 2,
        .most_items = params->batch_size,
        .output_bytes = {sizeof(float) * (size_t)config->setup.result_words},
        .downloads = 1,
        .depth = params->queue_depth,
        .compute = track_engine_compute,
        .plan = self->engine,
        .graph_lanes = queue_graph_lanes(self->device, params->queue_depth,
                                         (int64_t)size * config->width * config->height),
    };
    return queue_create(self->device, &spec, &self->queue);
}

static void free_resources(void *part) {
    track_device *self = part;
    queue_destroy(self->queue);
    for (int i = 0; self->batches && i < self->plan->params.queue_depth; i++) {
        spx_pinned_free(self->device, self->batches[i].pixels);
        spx_pinned_free(self->device, self->batches[i].device_jobs);
        free(self->batches[i].jobs);
    }
    free(self->batches);
    track_engine_destroy(self->engine);
    spx_device_close(&self->device);
    *self = (track_device){self->plan};
}

static spx_status prepare(spx_track *self, spx_device *const *devices, int width, int height,
                          spx_pixel type) {
    spx_track_params *params = &self->params;
    TRY(track_config_make(width, height, type, params, &self->config));
    if (!params->batch_size)
        params->batch_size = (int)(DEFAULT_BATCH_BYTES / region_bytes(&self->config));
    params->batch_size = MIN(params->batch_size, SPX_MAX_PIXELS / (width * height));
    self->results = calloc((size_t)params->batch_size, sizeof *self->results);
    self->origins = calloc((size_t)params->batch_size, sizeof *self->origins);
    if (!self->results || !self->origins)
        return OUT_OF_MEMORY();
    for (int i = 0; i < self->device_count; i++) {
        REQUIRE(devices[i]);
        self->devices[i].plan = self;
        TRY(create_with_fallback(devices[i], (plan_resources){allocate_resources, free_resources},
                                 &self->devices[i]));
    }
    return SPX_OK;
}

spx_status spx_track_create_shared(spx_device *const *devices, int device_count, int width,
                                   int height, spx_pixel type, const spx_track_params *params,
                                   spx_track **track) {
    REQUIRE(track);
    *track = NULL;
    REQUIRE(devices && device_count > 0 && device_count <= MAX_DEVICES && is_pixel_type(type));
    spx_track *self = calloc(1, sizeof *self + (size_t)device_count * sizeof *self->devices);
    if (!self)
        return OUT_OF_MEMORY();
    self->params = params ? *params : spx_track_defaults();
    self->device_count = device_count;
    pthread_mutex_init(&self->lock, NULL);
    condition_init(&self->fetched_one);
    const spx_status status = prepare(self, devices, width, height, type);
    track_config_free_tables(&self->config);
    self->params.zlut = NULL;
    self->params.gain = self->params.offset = NULL;
    if (status != SPX_OK)
        spx_track_destroy(&self);
    *track = self;
    return status;
}

spx_status spx_track_create(spx_device *device, int width, int height, spx_pixel type,
                            const spx_track_params *params, spx_track **track) {
    return spx_track_create_shared(&device, 1, width, height, type, params, track);
}

spx_device *spx_track_device(const spx_track *track, int index) {
    return track && index >= 0 && index < track->device_count ? track->devices[index].device : NULL;
}

int spx_track_batch_size(const spx_track *track) {
    return track ? track->params.batch_size : 0;
}

void spx_track_destroy(spx_track **track) {
    if (!track || !*track)
        return;
    spx_track *self = *track;
    *track = NULL;
    if (self->devices[0].device && is_inherited(self->devices[0].device))
        return;
    for (int i = 0; i < self->device_count; i++)
        free_resources(&self->devices[i]);
    pthread_cond_destroy(&self->fetched_one);
    pthread_mutex_destroy(&self->lock);
    free(self->results);
    free(self->origins);
    free(self);
}
