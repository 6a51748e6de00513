/* An open device, as the layers above see it. */
#ifndef SUBPIX_DEVICE_DEVICE_H
#define SUBPIX_DEVICE_DEVICE_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/isa.h"
#include "base/pool.h"
#include "device/backend.h"
#include "device/upload.h"

struct spx_device {
    const backend *backend;
    spx_device_info info;
    void *context;         /* the back end's */
    device_stream *stream; /* kernels run on it in order, unless a queue has its own streams */
    bool adopted;          /* the stream is the caller's */
    isa isa;               /* of the host */
    int index;             /* in its back end's list */
    int generation;        /* fork_generation() when opened */
    bool automatic;        /* a plan that fails here falls back to the next device */
    atomic_int references;
    upload_staging staging;

    pthread_mutex_t lock; /* guards the rest */
    int threads;
    pool *pool;
    spx_device *fallback, *sibling;
    struct kept_module *modules;
};

/* Memory that a kernel or the host's vector code reads as an image. */
typedef struct device_image {
    device_memory memory;
    uint64_t offset; /* of the first pixel, in pixels */
    int pitch;       /* pixels from one row to the next */
} device_image;

static inline bool is_host(const spx_device *device) {
    return device->backend == &host_backend;
}

/* Opens device `index` of a back end's list. */
spx_status device_create(const backend *table, const spx_device_info *info, int index,
                         spx_device **device);
spx_device *device_retain(spx_device *device);

/* The same GPU and memory with a stream of its own, so that its kernels overlap the device's. It
 * lives as long as the device. Only CUDA gains by that, so any other device is its own sibling. */
spx_status device_sibling(spx_device *device, spx_device **sibling);

/* Makes `later` wait for all that is on `earlier` now. */
static inline spx_status follow_stream(spx_device *device, device_stream *earlier,
                                       device_event *event, device_stream *later) {
    if (later == earlier)
        return SPX_OK;
    TRY(device->backend->record(device, earlier, event));
    return device->backend->stream_await(device, later, event);
}

/* A forked child has the parent's handles, but neither its threads nor its driver. Calls fail
 * there, and destructors leave everything as it is. */
bool is_inherited(const spx_device *device);
spx_status device_check(const spx_device *device);

/* The host's threads, started when first wanted. */
spx_status device_pool(spx_device *device, pool **threads);

/* Frees memory, if there is any, and clears the handle. */
void device_free(spx_device *device, device_memory *memory);

/* Destroys those of the events that are not NULL. */
void device_free_events(spx_device *device, device_event *const *events, int count);

/* How a plan allocates its memory and kernels on a device, and releases them, even if it got only
 * some. */
typedef struct plan_resources {
    spx_status (*allocate)(void *plan, spx_device *device);
    void (*release)(void *plan);
} plan_resources;

/* Allocates the plan on the device. Under "auto", a failure is logged and the next device is tried,
 * so check the parameters first. */
spx_status create_with_fallback(spx_device *device, plan_resources resources, void *plan);

/* Copies `blank` into a new plan and allocates it as above. On success, `address` gets the plan. */
spx_status create_plan(spx_device *device, const void *blank, size_t size, plan_resources resources,
                       void *address);

#endif
