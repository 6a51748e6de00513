/* Chooses how many jobs are in flight, and how many of them a device works on at once. */
#include "device/batch.h"
#include "device/graph.h"
#include "queue/queue.h"

/* Small kernels, and the ends of large ones, leave most of a GPU idle unless other jobs run beside
 * them. Frames of about this many px in all keep it busy; more only take memory. */
enum { BUSY_PIXELS = 17000000 };

/* The frames that a queue's usual depth is meant for. */
enum { LARGE_PIXELS = 1 << 22 };

spx_status queue_lanes(spx_device *device, int depth, int *lanes) {
    *lanes = 1; /* a GPU's kernels run in order */
    if (is_host(device)) {
        pool *threads;
        TRY(device_pool(device, &threads));
        *lanes = MIN(depth, pool_threads(threads));
    }
    return SPX_OK;
}

/* A caller who lends a stream is promised that all kernels run on it. */
int queue_graph_lanes(const spx_device *device, int depth, int64_t pixels) {
    if (!has_graphs(device))
        return 0;
    const int most = device->adopted || depth == 1 ? 1 : MIN(depth + 1, QUEUE_MAX_GRAPH_LANES);
    return (int)MAX(MIN(BUSY_PIXELS / pixels, most), 1);
}

/* One batch is filled while another runs. */
int queue_batch_jobs(const spx_device *device, int depth, int64_t pixels) {
    const int jobs = (int)MIN(BUSY_PIXELS / pixels, MIN(depth / 2, QUEUE_MAX_BATCH_JOBS));
    return has_batches(device) && jobs > 1 ? jobs : 0;
}

/* A small job is mostly waiting: for the driver, and for one small kernel after another. */
int queue_depth_for(const spx_device *device, int depth, int64_t pixels) {
    if (!device || depth < 2 || depth > QUEUE_MAX_DEPTH || pixels < 1)
        return depth;
    if (has_batches(device))
        return MAX(depth, 2 * queue_batch_jobs(device, 16 * depth, pixels));
    const int factor = (int)MIN(MAX(LARGE_PIXELS / pixels, 1), 4);
    return MIN(factor * depth, MAX(depth, QUEUE_MAX_GRAPH_LANES - 1));
}
