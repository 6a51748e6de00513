/* The stages as kernel launches, on CUDA and OpenCL alike. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/batch.h"
#include "piv/stages.h"
#include "subpix/piv.h"

#include "piv/flatten.h"

extern const char piv_correlate_source[], piv_flatten_source[], piv_warp_source[];

enum {
    MOST_CORRELATORS = SPX_PIV_MAX_PASSES + 3, /* with the pyramid's two and that of the tiles */
    CORRELATOR_THREADS = 128,
    /* A group gets no more local memory on most cards, and others run few such groups at once. */
    MOST_LOCAL_BYTES = 48 << 10,
    MOST_PARTS = 4,
    GLOBAL_PLANES = 1024, /* the windows of one launch, if they do not fit that */
    VECTOR_GROUP = 64,
    FLAT_GROUP_WIDTH = 32,
    FLAT_GROUP_HEIGHT = 8,
    WARP_TILE = 32,
    WARP_GROUP_HEIGHT = 4,
};

/* What correlate.cl is built with. */
typedef struct correlator_form {
    int window[2], plane[2];
    int is_tapered, is_limited, accumulates, of_change;
} correlator_form;

typedef struct correlator {
    correlator_form form;
    int lines, parts, windows_per_group;
    device_kernel kernel;
} correlator;

typedef struct gpu_engine {
    spx_device *device;
    device_kernel flatten, predict, warp;
    correlator correlators[MOST_CORRELATORS];
    int correlator_count;
} gpu_engine;

/* Returns the job's correlator, or the next free one, with its form. */
static correlator *correlator_of(gpu_engine *self, const piv_correlation *job) {
    const window_shape shape = shape_of(job);
    const correlator_form form = {{job->grid.window[0], job->grid.window[1]},
                                  {shape.plane[0], shape.plane[1]},
                                  shape.is_tapered,
                                  shape.is_limited,
                                  shape.accumulates,
                                  job->kind == WINDOWS_OF_CHANGE};
    correlator *own = self->correlators;
    for (; own < self->correlators + self->correlator_count; own++)
        if (memcmp(&own->form, &form, sizeof form) == 0)
            return own;
    own->form = form;
    return own;
}

static spx_status open_correlator(spx_device *device, correlator *self) {
    const correlator_form *form = &self->form;
    const int lines = self->lines = MAX(form->plane[0], form->plane[1]);
    const int room = (int)(MIN(device->info.local_memory, MOST_LOCAL_BYTES) / sizeof(float));
    const int most_parts = lines < 64 ? 1 : MOST_PARTS; /* a part has at least 16 lines */
    for (self->parts = 1; self->parts < most_parts && WORKSPACE_FLOATS(lines, self->parts) > room;)
        self->parts *= 2;
    if (WORKSPACE_FLOATS(lines, self->parts) > room)
        return FAIL(SPX_ERROR_UNSUPPORTED,
                    "%d px windows need %d bytes of local memory, and %s has %d", lines,
                    4 * WORKSPACE_FLOATS(lines, self->parts), device->info.name, 4 * room);
    const int fitting = self->parts == 1 ? room / WORKSPACE_FLOATS(lines, 1) : 1;
    /* A multiple of four small windows fills whole warps, or nearly. */
    const int wanted = CORRELATOR_THREADS / lines;
    self->windows_per_group = MIN(wanted < 4 ? wanted : wanted / 4 * 4, fitting);
    char options[256];
    snprintf(options, sizeof options,
             "-DWINDOW_WIDTH=%d -DWINDOW_HEIGHT=%d -DWIDTH=%d -DHEIGHT=%d -DIS_TAPERED=%d "
             "-DIS_LIMITED=%d -DACCUMULATES=%d -DOF_CHANGE=%d -DWINDOWS_PER_GROUP=%d "
             "-DPARTS=%d %s",
             form->window[0], form->window[1], form->plane[0], form->plane[1], form->is_tapered,
             form->is_limited, form->accumulates, form->of_change, self->windows_per_group,
             self->parts, quick_math_option(device));
    return kernel_open(device, piv_correlate_source, options, "correlate", &self->kernel);
}

static int windows_per_launch(const correlator *self, piv_grid grid) {
    return self->parts == 1 ? vector_count(grid) : MIN(vector_count(grid), GLOBAL_PLANES);
}

static spx_status prepare(void *engine, const piv_correlation *job, size_t *workspace_floats) {
    gpu_engine *self = engine;
    correlator *own = correlator_of(self, job);
    if (own == self->correlators + self->correlator_count) {
        self->correlator_count++;
        TRY(open_correlator(self->device, own));
    }
    *workspace_floats = own->parts == 1 ? 0
                                        : (size_t)windows_per_launch(own, job->grid) *
                                              (size_t)(own->lines * TILE_PITCH(own->lines));
    return SPX_OK;
}

static spx_status create(spx_device *device, piv_needs needs, void **engine) {
    gpu_engine *self = *engine = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    self->device = device;
    char options[128];
    snprintf(
        options, sizeof options,
        "-DPIXEL_BYTES=%d -DHAS_MASK=%d -DHAS_BACKGROUND=%d -DGROUP_WIDTH=%d -DGROUP_HEIGHT=%d",
        (int)needs.type, needs.has_mask, needs.has_backgrounds, FLAT_GROUP_WIDTH,
        FLAT_GROUP_HEIGHT);
    TRY(kernel_open(device, piv_flatten_source, options, "flatten", &self->flatten));
    snprintf(options, sizeof options, "-DTILE=%d -DGROUP_HEIGHT=%d", WARP_TILE, WARP_GROUP_HEIGHT);
    TRY(kernel_open(device, piv_warp_source, options, "predict", &self->predict));
    return kernel_open(device, piv_warp_source, options, "warp", &self->warp);
}

static void destroy(void *engine) {
    gpu_engine *self = engine;
    device_kernel *const kernels[] = {&self->flatten, &self->predict, &self->warp};
    for (int i = 0; i < LENGTH(kernels); i++)
        kernel_close(self->device, kernels[i]);
    for (int i = 0; i < self->correlator_count; i++)
        kernel_close(self->device, &self->correlators[i].kernel);
    free(self);
}

/* A kernel needs valid memory for every argument, so any that the job lacks is given a stand-in
 * that is never read. */
static spx_status flatten(void *engine, const piv_flattening *job) {
    gpu_engine *self = engine;
    const piv_frames *frames = &job->frames, *flat = &job->flat;
    const device_image mask = job->mask ? *job->mask : frames->first;
    const device_memory backgrounds = job->backgrounds ? *job->backgrounds : frames->first.memory;
    const device_memory binned = job->binned_pitch ? job->binned : flat->first.memory;
    const spx_grid grid = {{(unsigned)CEIL_DIV(frames->width, FLAT_GROUP_WIDTH * BLOCK),
                            (unsigned)CEIL_DIV(frames->height, FLAT_GROUP_HEIGHT * BLOCK), 2},
                           {FLAT_GROUP_WIDTH, FLAT_GROUP_HEIGHT}};
    return LAUNCH_BATCH(self->device, &self->flatten, grid, IMAGE(frames->first),
                        IMAGE(frames->second), VALUE(frames->width), VALUE(frames->height),
                        IMAGE(mask), MEMORY(backgrounds), MEMORY(flat->first.memory),
                        MEMORY(flat->second.memory), VALUE(flat->first.pitch), MEMORY(binned),
                        VALUE(job->binned_pitch), VALUE(job->binned_rows));
}

static spx_status predict(void *engine, const piv_pass *pass) {
    gpu_engine *self = engine;
    const spx_grid grid = {{(unsigned)CEIL_DIV(vector_count(pass->grid), VECTOR_GROUP)},
                           {VECTOR_GROUP}};
    return LAUNCH_BATCH(self->device, &self->predict, grid, MEMORY(pass->carried),
                        VALUE(pass->previous_grid), VALUE(pass->grid), MEMORY(pass->predictor));
}

static spx_status warp(void *engine, const piv_pass *pass) {
    gpu_engine *self = engine;
    const piv_frames *frames = &pass->frames, *warped = &pass->warped;
    const grid_paces paces = paces_of(pass->grid);
    const spx_grid grid = {{(unsigned)CEIL_DIV(frames->width, WARP_TILE),
                            (unsigned)CEIL_DIV(frames->height, WARP_TILE)},
                           {WARP_TILE, WARP_GROUP_HEIGHT}};
    return LAUNCH_BATCH(self->device, &self->warp, grid, IMAGE(frames->first),
                        IMAGE(frames->second), VALUE(frames->width), VALUE(frames->height),
                        VALUE(pass->margin), VALUE(pass->grid), VALUE(paces),
                        MEMORY(pass->predictor), MEMORY(warped->first.memory),
                        MEMORY(warped->second.memory), VALUE(warped->first.pitch));
}

static spx_status correlate(void *engine, const piv_correlation *job) {
    gpu_engine *self = engine;
    const correlator *own = correlator_of(self, job);
    const window_shape shape = shape_of(job);
    const device_memory unread = job->guide;
    const device_memory tables = shape.is_tapered ? job->tables : unread;
    const device_memory energy_sums = shape.accumulates ? job->energy_sums : unread;
    const device_memory workspaces = own->parts == 1 ? unread : job->workspaces;
    const int count = vector_count(job->grid), most = windows_per_launch(own, job->grid);
    for (int first = 0; first < count; first += most) {
        const spx_grid grid = {
            {(unsigned)CEIL_DIV(MIN(most, count - first), own->windows_per_group)},
            {(unsigned)(own->windows_per_group * own->lines)}};
        TRY(LAUNCH_BATCH(self->device, &own->kernel, grid, IMAGE(job->frames.first),
                         IMAGE(job->frames.second), VALUE(job->grid), VALUE(job->kind),
                         VALUE(first), VALUE(shape), MEMORY(tables), MEMORY(job->guide),
                         MEMORY(job->peaks), MEMORY(energy_sums), MEMORY(workspaces)));
    }
    return SPX_OK;
}

const piv_stages piv_gpu_stages = {create, prepare, destroy, flatten, predict, warp, correlate};
