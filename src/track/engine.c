#include "track/engine.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/module.h"

extern const char track_locate_source[];

enum {
    GROUP_SIZE = 64,     /* TEAM_SIZE in locate.cl */
    OTHER_FLOATS = 1024, /* of local memory, beside the region and the lines */
    REGIONS_PER_PIECE = 4,
};

struct track_engine {
    spx_device *device;
    track_setup setup;
    queue_shape region;
    spx_array *tables[TRACK_TABLES];
    /* On a GPU: */
    device_kernel kernel;
    /* On the host: */
    pool *pool;
    const track_locator *locator;
    size_t scratch_floats; /* for each worker */
    float *scratch;
};

/* Sizes are rounded up, so that plans of similar sizes share a program. */
static spx_status open_kernel(track_engine *self) {
    const track_setup *setup = &self->setup;
    const spx_device_info *info = &self->device->info;
    const int lines = ROUND_UP(line_floats(setup), 768);
    const int region = ROUND_UP((setup->width | 1) * setup->height, 65 * 32);
    const int room = (int)(MIN(info->local_memory, 48 << 10) / sizeof(float)) - OTHER_FLOATS;
    if (lines > room)
        return FAIL(SPX_ERROR_UNSUPPORTED,
                    "%d rings do not fit the local memory of %s; lower the radial coverage",
                    setup->line_length, info->name);
    char options[128];
    snprintf(options, sizeof options,
             "-DPIXEL_BYTES=%d -DMETHOD=%d -DWITH_TABLE=%d -DREGION_FLOATS=%d -DLINE_FLOATS=%d",
             (int)self->region.type, setup->method, setup->planes > 0,
             lines + region <= room ? region : 0, lines);
    return kernel_open(self->device, track_locate_source, options, "locate", &self->kernel);
}

static spx_status prepare_host(track_engine *self) {
    static const track_locator *const locators[] = {ISA_LIST(track_locator)};
    TRY(device_pool(self->device, &self->pool));
    self->locator = locators[self->device->isa];
    self->scratch_floats = ROUND_UP(self->locator->scratch_floats(&self->setup), BLOCK);
    const size_t bytes = sizeof(float) * self->scratch_floats * (size_t)pool_threads(self->pool);
    self->scratch = aligned_alloc(ALIGNMENT, bytes);
    if (!self->scratch)
        return OUT_OF_MEMORY();
    memset(self->scratch, 0, bytes);
    return SPX_OK;
}

spx_status track_engine_create(spx_device *device, const track_config *config,
                               track_engine **engine) {
    track_engine *self = *engine = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    *self = (track_engine){.device = device,
                           .setup = config->setup,
                           .region = {config->width, config->height, config->type}};
    for (int i = 0; i < TRACK_TABLES; i++)
        TRY(array_of_constants(device, config->tables[i], sizeof(float) * config->table_floats[i],
                               &self->tables[i]));
    return is_host(device) ? prepare_host(self) : open_kernel(self);
}

void track_engine_destroy(track_engine *self) {
    if (!self)
        return;
    kernel_close(self->device, &self->kernel);
    for (int i = 0; i < TRACK_TABLES; i++)
        spx_array_destroy(&self->tables[i]);
    free(self->scratch);
    free(self);
}

typedef struct piece_context {
    const track_engine *engine;
    const queue_job *batch;
} piece_context;

static void locate_piece(const void *context, int piece, int worker) {
    const track_engine *self = ((const piece_context *)context)->engine;
    const queue_job *batch = ((const piece_context *)context)->batch;
    const device_image *pixels = &batch->frames[BATCH_PIXELS];
    const region_job *jobs = batch->frames[BATCH_JOBS].memory.handle;
    const int end = MIN((piece + 1) * REGIONS_PER_PIECE, batch->items);
    for (int i = piece * REGIONS_PER_PIECE; i < end; i++) {
        const size_t start =
            pixels->offset + (size_t)i * (size_t)self->region.height * (size_t)pixels->pitch;
        const host_region source = {
            .pixels = (const char *)pixels->memory.handle + start * self->region.type,
            .pitch = pixels->pitch,
            .type = self->region.type,
            .job = jobs[i],
            .spokes = self->tables[SPOKES]->memory.handle,
            .profiles = self->tables[PROFILES]->memory.handle,
            .heights = self->tables[HEIGHTS]->memory.handle,
            .corrections = self->tables[CORRECTIONS]->memory.handle,
        };
        self->locator->locate(&self->setup, &source,
                              self->scratch + (size_t)worker * self->scratch_floats,
                              (float *)batch->outputs[0].handle + i * self->setup.result_words);
    }
}

spx_status track_engine_compute(void *engine, const queue_job *batch) {
    const track_engine *self = engine;
    if (self->pool) {
        pool_for(self->pool, CEIL_DIV(batch->items, REGIONS_PER_PIECE), locate_piece,
                 &(piece_context){self, batch});
        return SPX_OK;
    }
    const spx_grid grid = {{(unsigned)batch->items}, {GROUP_SIZE}};
    return LAUNCH(self->device, &self->kernel, grid, IMAGE(batch->frames[BATCH_PIXELS]),
                  VALUE(self->region.height), MEMORY(batch->frames[BATCH_JOBS].memory),
                  VALUE(self->setup), MEMORY(self->tables[SPOKES]->memory),
                  MEMORY(self->tables[PROFILES]->memory), MEMORY(self->tables[HEIGHTS]->memory),
                  MEMORY(self->tables[CORRECTIONS]->memory), MEMORY(batch->outputs[0]));
}
