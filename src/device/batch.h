/* Launches a kernel once for several jobs, which saves calls to a driver that has no graphs. Memory
 * with a `job_stride` holds a copy for each job, and other memory serves them all. The kernel's
 * side of this is in batch.cl. */
#ifndef SUBPIX_DEVICE_BATCH_H
#define SUBPIX_DEVICE_BATCH_H

#include "device/module.h"

typedef struct launch_batch {
    int jobs;
    device_memory scratch; /* for the partial sums of stages, if there are any */
} launch_batch;

bool has_batches(const spx_device *device);

/* The caller frees the memory even after a failure. */
spx_status alloc_for_jobs(spx_device *device, int jobs, size_t bytes, device_memory *memory);

/* Calls `work`, whose launches on this thread then serve all the jobs of the batch. */
spx_status batch_run(const launch_batch *batch, spx_status (*work)(void *context), void *context);

/* The batch that this thread's launches serve, or NULL. */
const launch_batch *running_batch(void);

/* As kernel_launch() on the device's stream, for a kernel whose parameters end in AND_BATCH. */
spx_status batch_launch(spx_device *device, const device_kernel *kernel, spx_grid grid,
                        const kernel_argument *arguments, int count);

#define LAUNCH_BATCH(device, kernel, grid, ...)                                                    \
    batch_launch(device, kernel, grid, (kernel_argument[]){__VA_ARGS__},                           \
                 LENGTH(((kernel_argument[]){__VA_ARGS__})))

#endif
