/* The stages as kernel launches, on CUDA and OpenCL alike. */
#include <stdio.h>
#include <stdlib.h>

#include "device/module.h"
#include "piv/stages.h"

#include "piv/flatten.h"

extern const char piv_correlate_source[], piv_flatten_source[], piv_warp_source[];

enum {
    WINDOW_SIZES = 3,
    VECTOR_GROUP = 64,
    FLAT_GROUP_WIDTH = 32,
    FLAT_GROUP_HEIGHT = 8,
    WARP_GROUP_WIDTH = 128,
    WARP_GROUP_HEIGHT = 1,
    WARP_ROWS_PER_THREAD = 8,
};

typedef struct gpu_engine {
    spx_device *device;
    device_kernel flatten, predict, warp, correlate[WINDOW_SIZES], correlate_change;
} gpu_engine;

static device_kernel *correlate_kernel(gpu_engine *self, int window, bool of_change) {
    return of_change ? &self->correlate_change : &self->correlate[window / 32];
}

/* The size of one window's workspace in correlate.cl. */
static uint64_t local_bytes(int window) {
    return (uint64_t)(window * (window + 8) + 16) * sizeof(float);
}

/* Two windows of 64 px do not fit into 32 KiB of local memory. */
static int windows_per_group(const gpu_engine *self, int window) {
    return window < 64 ? 4 : 2 * local_bytes(window) <= self->device->info.local_memory ? 2 : 1;
}

static spx_status open_correlate(gpu_engine *self, int window, bool of_change) {
    const int windows = windows_per_group(self, window);
    const uint64_t needed = (uint64_t)windows * local_bytes(window);
    if (needed > self->device->info.local_memory)
        return FAIL(SPX_ERROR_UNSUPPORTED,
                    "%d px windows need %llu bytes of local memory, and %s has %llu", window,
                    (unsigned long long)needed, self->device->info.name,
                    (unsigned long long)self->device->info.local_memory);
    char options[128];
    snprintf(options, sizeof options, "-DWINDOW=%d -DWINDOWS_PER_GROUP=%d -DOF_CHANGE=%d %s",
             window, windows, of_change, quick_math_option(self->device));
    return kernel_open(self->device, piv_correlate_source, options, "correlate",
                       correlate_kernel(self, window, of_change));
}

static spx_status create(spx_device *device, piv_needs needs, void **engine) {
    gpu_engine *self = *engine = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    self->device = device;
    for (int window = 16; window <= 64; window *= 2)
        if (needs.windows & (unsigned)window)
            TRY(open_correlate(self, window, false));
    if (needs.change_window)
        TRY(open_correlate(self, needs.change_window, true));
    char options[128];
    snprintf(
        options, sizeof options,
        "-DPIXEL_BYTES=%d -DHAS_MASK=%d -DHAS_BACKGROUND=%d -DGROUP_WIDTH=%d -DGROUP_HEIGHT=%d",
        (int)needs.type, needs.has_mask, needs.has_backgrounds, FLAT_GROUP_WIDTH,
        FLAT_GROUP_HEIGHT);
    TRY(kernel_open(device, piv_flatten_source, options, "flatten", &self->flatten));
    snprintf(options, sizeof options, "-DROWS_PER_THREAD=%d", WARP_ROWS_PER_THREAD);
    TRY(kernel_open(device, piv_warp_source, options, "predict", &self->predict));
    return kernel_open(device, piv_warp_source, options, "warp", &self->warp);
}

static void destroy(void *engine) {
    gpu_engine *self = engine;
    device_kernel *const kernels[] = {
        &self->flatten,         &self->predict,      &self->warp,
        &self->correlate[0],    &self->correlate[1], &self->correlate[2],
        &self->correlate_change};
    for (int i = 0; i < LENGTH(kernels); i++)
        kernel_close(self->device, kernels[i]);
    free(self);
}

static device_stream *or_own(const gpu_engine *self, device_stream *stream) {
    return stream ? stream : self->device->stream;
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
    return LAUNCH_ON(self->device, or_own(self, job->stream), &self->flatten, grid,
                     IMAGE(frames->first), IMAGE(frames->second), VALUE(frames->width),
                     VALUE(frames->height), IMAGE(mask), MEMORY(backgrounds),
                     MEMORY(flat->first.memory), MEMORY(flat->second.memory),
                     VALUE(flat->first.pitch), MEMORY(binned), VALUE(job->binned_pitch),
                     VALUE(job->binned_rows));
}

static spx_status predict(void *engine, const piv_pass *pass) {
    gpu_engine *self = engine;
    const spx_grid grid = {{(unsigned)CEIL_DIV(vector_count(pass->grid), VECTOR_GROUP)},
                           {VECTOR_GROUP}};
    return LAUNCH_ON(self->device, or_own(self, pass->stream), &self->predict, grid,
                     MEMORY(pass->carried), VALUE(pass->previous_grid), VALUE(pass->grid),
                     MEMORY(pass->predictor));
}

static spx_status warp(void *engine, const piv_pass *pass) {
    gpu_engine *self = engine;
    const piv_frames *frames = &pass->frames, *warped = &pass->warped;
    const spx_grid grid = {
        {(unsigned)CEIL_DIV(frames->width, WARP_GROUP_WIDTH),
         (unsigned)CEIL_DIV(frames->height, WARP_GROUP_HEIGHT * WARP_ROWS_PER_THREAD)},
        {WARP_GROUP_WIDTH, WARP_GROUP_HEIGHT}};
    return LAUNCH_ON(self->device, or_own(self, pass->stream), &self->warp, grid,
                     IMAGE(frames->first), IMAGE(frames->second), VALUE(frames->width),
                     VALUE(frames->height), VALUE(pass->margin), VALUE(pass->grid),
                     MEMORY(pass->predictor), MEMORY(warped->first.memory),
                     MEMORY(warped->second.memory), VALUE(warped->first.pitch));
}

static spx_status correlate(void *engine, const piv_correlation *job) {
    gpu_engine *self = engine;
    const int window = job->grid.window[0], windows = windows_per_group(self, window);
    const spx_grid grid = {{(unsigned)CEIL_DIV(vector_count(job->grid), windows)},
                           {(unsigned)(windows * window)}};
    return LAUNCH_ON(self->device, or_own(self, job->stream),
                     correlate_kernel(self, window, job->kind == WINDOWS_OF_CHANGE), grid,
                     IMAGE(job->frames.first), IMAGE(job->frames.second), VALUE(job->grid),
                     VALUE(job->kind), MEMORY(job->guide), MEMORY(job->peaks));
}

const piv_stages piv_gpu_stages = {create, destroy, flatten, predict, warp, correlate};
