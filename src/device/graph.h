/* Gathers the kernel launches of one job, and starts them all with one call to the driver. A job
 * that is launched again costs only a comparison with the last time, and an update of the arguments
 * that differ. Only CUDA has such graphs. */
#ifndef SUBPIX_DEVICE_GRAPH_H
#define SUBPIX_DEVICE_GRAPH_H

#include "device/device.h"

typedef struct launch_graph launch_graph;

bool has_graphs(const spx_device *device);

/* The caller destroys the graph even after a failure. It must not be running then. */
spx_status graph_create(spx_device *device, size_t scratch_bytes, launch_graph **created);
void graph_destroy(launch_graph *self);

/* Calls `job`, which may do nothing on the device but launch kernels, and starts those on `stream`,
 * whichever stream they named. The graph's previous run must have ended. */
spx_status graph_run(launch_graph *self, device_stream *stream, spx_status (*job)(void *context),
                     void *context);

/* The graph that this thread's launches are going to, or NULL. */
launch_graph *gathering_graph(void);
spx_status graph_gather(launch_graph *self, const device_kernel *kernel, spx_grid grid,
                        const kernel_argument *arguments, int count);

/* Memory that no other graph uses, since several may run at once. */
device_memory graph_scratch(const launch_graph *self);

#endif
