/* The stages as kernel launches, on CUDA and OpenCL alike. */
#include <stdio.h>
#include <stdlib.h>

#include "device/module.h"
#include "piv/stages.h"

extern const char piv_correlate_source[], piv_validate_source[], piv_warp_source[];

enum {
    WINDOW_SIZES = 3,
    VECTOR_GROUP = 64,
    WARP_GROUP_WIDTH = 64,
    WARP_GROUP_HEIGHT = 2,
    WARP_ROWS_PER_THREAD = 4,
};

typedef struct gpu_engine {
    spx_device *device;
    device_kernel first_correlate, correlate[WINDOW_SIZES]; /* on pixels, and on warped floats */
    device_kernel predict, warp, judge, settle;
} gpu_engine;

static device_kernel *correlate_kernel(gpu_engine *self, piv_grid grid, bool is_first) {
    return is_first ? &self->first_correlate : &self->correlate[grid.window[0] / 32];
}

/* Two windows of 64 px would not fit into 32 KiB of local memory. */
static int windows_per_group(piv_grid grid) {
    return grid.window[0] == 64 ? 1 : 4;
}

static spx_status open_correlate(gpu_engine *self, piv_grid grid, bool is_first, spx_pixel type) {
    device_kernel *kernel = correlate_kernel(self, grid, is_first);
    const int side = grid.window[0], floats = side * (side + 7) + 16; /* of a window's workspace */
    const uint64_t needed = (uint64_t)(windows_per_group(grid) * floats) * sizeof(float);
    if (needed > self->device->info.local_memory)
        return FAIL(SPX_ERROR_UNSUPPORTED,
                    "%d px windows need %llu bytes of local memory, and %s has %llu", side,
                    (unsigned long long)needed, self->device->info.name,
                    (unsigned long long)self->device->info.local_memory);
    char options[64];
    snprintf(options, sizeof options, "-DWINDOW=%d -DWINDOWS_PER_GROUP=%d -DPIXEL_BYTES=%d", side,
             windows_per_group(grid), (int)type);
    return kernel->handle
               ? SPX_OK
               : kernel_open(self->device, piv_correlate_source, options, "correlate", kernel);
}

static spx_status create(spx_device *device, spx_pixel type, const piv_grid *grids, int count,
                         void **engine) {
    gpu_engine *self = *engine = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    self->device = device;
    for (int i = 0; i < count; i++)
        if (grids[i].columns)
            TRY(open_correlate(self, grids[i], i == 0, i == 0 ? type : SPX_F32));
    TRY(kernel_open(device, piv_validate_source, "", "judge", &self->judge));
    TRY(kernel_open(device, piv_validate_source, "", "settle", &self->settle));
    if (count == 1)
        return SPX_OK;
    TRY(kernel_open(device, piv_validate_source, "", "predict", &self->predict));
    char options[64];
    snprintf(options, sizeof options, "-DPIXEL_BYTES=%d -DROWS_PER_THREAD=%d", (int)type,
             WARP_ROWS_PER_THREAD);
    return kernel_open(device, piv_warp_source, options, "warp", &self->warp);
}

static void destroy(void *engine) {
    gpu_engine *self = engine;
    device_kernel *const kernels[] = {
        &self->first_correlate, &self->correlate[0], &self->correlate[1], &self->correlate[2],
        &self->predict,         &self->warp,         &self->judge,        &self->settle};
    for (int i = 0; i < LENGTH(kernels); i++)
        kernel_close(self->device, kernels[i]);
    free(self);
}

static device_stream *stream_of(const gpu_engine *self, const piv_pass *pass) {
    return pass->stream ? pass->stream : self->device->stream;
}

static spx_grid thread_per_vector(piv_grid grid) {
    return (spx_grid){{(unsigned)CEIL_DIV(vector_count(grid), VECTOR_GROUP)}, {VECTOR_GROUP}};
}

static spx_status predict(void *engine, const piv_pass *pass) {
    gpu_engine *self = engine;
    return LAUNCH_ON(self->device, stream_of(self, pass), &self->predict,
                     thread_per_vector(pass->grid), MEMORY(pass->carried),
                     VALUE(pass->previous_grid), VALUE(pass->grid), MEMORY(pass->predictor));
}

static spx_status warp(void *engine, const piv_pass *pass) {
    gpu_engine *self = engine;
    const piv_frames *frames = &pass->frames, *warped = &pass->warped;
    const spx_grid grid = {
        {(unsigned)CEIL_DIV(frames->width, WARP_GROUP_WIDTH),
         (unsigned)CEIL_DIV(frames->height, WARP_GROUP_HEIGHT * WARP_ROWS_PER_THREAD)},
        {WARP_GROUP_WIDTH, WARP_GROUP_HEIGHT}};
    return LAUNCH_ON(self->device, stream_of(self, pass), &self->warp, grid, IMAGE(frames->first),
                     IMAGE(frames->second), VALUE(frames->width), VALUE(frames->height),
                     VALUE(pass->grid), MEMORY(pass->predictor), MEMORY(warped->first.memory),
                     MEMORY(warped->second.memory), VALUE(warped->first.pitch));
}

static spx_status correlate(void *engine, const piv_pass *pass) {
    gpu_engine *self = engine;
    const piv_frames *frames = correlated_frames(pass);
    const int is_first = pass->is_first, windows = windows_per_group(pass->grid);
    const spx_grid grid = {{(unsigned)CEIL_DIV(vector_count(pass->grid), windows)},
                           {(unsigned)(windows * pass->grid.window[0])}};
    return LAUNCH_ON(self->device, stream_of(self, pass),
                     correlate_kernel(self, pass->grid, pass->is_first), grid, IMAGE(frames->first),
                     IMAGE(frames->second), VALUE(pass->grid), VALUE(is_first),
                     MEMORY(pass->predictor), MEMORY(pass->raw));
}

static spx_status judge(void *engine, const piv_pass *pass) {
    gpu_engine *self = engine;
    return LAUNCH_ON(self->device, stream_of(self, pass), &self->judge,
                     thread_per_vector(pass->grid), MEMORY(pass->raw), VALUE(pass->grid),
                     VALUE(pass->limits), MEMORY(pass->verdicts));
}

static spx_status settle(void *engine, const piv_pass *pass) {
    gpu_engine *self = engine;
    const int is_first = pass->is_first;
    return LAUNCH_ON(self->device, stream_of(self, pass), &self->settle,
                     thread_per_vector(pass->grid), MEMORY(pass->raw), MEMORY(pass->verdicts),
                     MEMORY(pass->predictor), VALUE(is_first), VALUE(pass->grid),
                     MEMORY(pass->field), MEMORY(pass->carried));
}

const piv_stages piv_gpu_stages = {create, destroy, predict, warp, correlate, judge, settle};
