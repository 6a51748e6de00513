#include "device/batch.h"

#include <string.h>

#include "device/batch_layout.h"

enum { JOB_ALIGNMENT = 256 }; /* bytes, so that each copy starts on a GPU's memory segment */

static _Thread_local const launch_batch *running;

bool has_batches(const spx_device *device) {
    return device->backend == &opencl_backend;
}

spx_status alloc_for_jobs(spx_device *device, int jobs, size_t bytes, device_memory *memory) {
    if (jobs <= 1)
        return device->backend->alloc(device, bytes, memory);
    const size_t stride = ROUND_UP(bytes, JOB_ALIGNMENT);
    REQUIRE(stride * (size_t)jobs <= UINT32_MAX);
    TRY(device->backend->alloc(device, stride * (size_t)jobs, memory));
    memory->job_stride = (unsigned)stride;
    return SPX_OK;
}

spx_status batch_run(const launch_batch *batch, spx_status (*work)(void *context), void *context) {
    running = batch;
    const spx_status status = work(context);
    running = NULL;
    return status;
}

const launch_batch *running_batch(void) {
    return running;
}

spx_status batch_launch(spx_device *device, const device_kernel *kernel, spx_grid grid,
                        const kernel_argument *arguments, int count) {
    if (!has_batches(device))
        return kernel_launch(device, device->stream, kernel, grid, arguments, count);
    batch_layout layout = {(int)MAX(grid.groups[2], 1)};
    kernel_argument all[SPX_MAX_ARGUMENTS];
    memcpy(all, arguments, (size_t)count * sizeof *all);
    all[count] = VALUE(layout);
    for (int i = 0, memories = 0; i < count; i++)
        if (arguments[i].memory)
            layout.strides[memories++] = arguments[i].memory->job_stride;
    grid.groups[2] = (unsigned)(layout.planes * (running ? running->jobs : 1));
    return kernel_launch(device, device->stream, kernel, grid, all, count + 1);
}
