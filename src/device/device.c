/* Opens, shares and closes devices. choose.c decides which one to open. */
#include "device/device.h"

#include <stdlib.h>
#include <strings.h>

#include "base/threads.h"
#include "device/module.h"
#include "device/runtime.h"

enum { MAX_THREADS = 1024 };

static spx_device *blank_device(const backend *table) {
    spx_device *self = calloc(1, sizeof *self);
    if (self) {
        self->backend = table;
        self->generation = fork_generation();
        atomic_init(&self->references, 1);
        pthread_mutex_init(&self->lock, NULL);
        pthread_mutex_init(&self->staging.lock, NULL);
    }
    return self;
}

spx_status device_create(const backend *table, const spx_device_info *info, int index,
                         spx_device **device) {
    spx_device *self = blank_device(table);
    if (!self)
        return OUT_OF_MEMORY();
    self->info = *info;
    self->index = index;
    const spx_status status = table->open(self, index);
    if (status != SPX_OK)
        spx_device_close(&self);
    *device = self;
    return status;
}

spx_status spx_device_adopt(const char *backend_name, void *stream, spx_device **device) {
    REQUIRE(backend_name && device);
    *device = NULL;
    const bool is_cuda = strcasecmp(backend_name, cuda_backend.name) == 0;
    if (!is_cuda && strcasecmp(backend_name, opencl_backend.name) != 0)
        return FAIL(SPX_ERROR_ARGUMENT, "'%s' has no stream to adopt; give cuda or opencl",
                    backend_name);
    const backend *table = is_cuda ? &cuda_backend : &opencl_backend;
    spx_device_info list[MAX_DEVICES];
    int count;
    TRY(table->list(list, &count));

    spx_device *self = blank_device(table);
    if (!self)
        return OUT_OF_MEMORY();
    self->adopted = true;
    const spx_status status = table->adopt(self, stream, &self->index);
    if (status == SPX_OK)
        self->info = list[self->index];
    else
        spx_device_close(&self);
    *device = self;
    return status;
}

static spx_status open_sibling(spx_device *device) {
    device_stream *stream;
    TRY(device->backend->stream_create(device, &stream));
    const spx_status status = spx_device_adopt(device->backend->name, stream, &device->sibling);
    if (status != SPX_OK)
        device->backend->stream_destroy(device, stream);
    return status;
}

spx_status device_sibling(spx_device *device, spx_device **sibling) {
    *sibling = device;
    if (device->backend != &cuda_backend)
        return SPX_OK;
    pthread_mutex_lock(&device->lock);
    const spx_status status = device->sibling ? SPX_OK : open_sibling(device);
    *sibling = device->sibling;
    pthread_mutex_unlock(&device->lock);
    return status;
}

spx_device *device_retain(spx_device *device) {
    atomic_fetch_add(&device->references, 1);
    return device;
}

/* NOLINTNEXTLINE(misc-no-recursion): a sibling has none of its own */
void spx_device_close(spx_device **device) {
    if (!device)
        return;
    spx_device *self = *device;
    *device = NULL;
    while (self && !is_inherited(self) && atomic_fetch_sub(&self->references, 1) == 1) {
        spx_device *fallback = self->fallback;
        if (self->sibling) {
            device_stream *stream = self->sibling->stream;
            spx_device_close(&self->sibling);
            self->backend->stream_destroy(self, stream);
        }
        pool_destroy(self->pool);
        free_staging(self);
        unload_kept_modules(self);
        self->backend->close(self);
        pthread_mutex_destroy(&self->lock);
        free(self);
        self = fallback;
    }
}

bool is_inherited(const spx_device *device) {
    return device->generation != fork_generation();
}

spx_status device_check(const spx_device *device) {
    if (is_inherited(device))
        return FAIL(SPX_ERROR_DEVICE,
                    "%s was opened before fork() and belongs to the parent; open a device in the "
                    "child instead",
                    device->info.selector);
    return SPX_OK;
}

const spx_device_info *spx_device_describe(const spx_device *device) {
    return device ? &device->info : NULL;
}

spx_status spx_device_set_threads(spx_device *device, int threads) {
    REQUIRE(device && threads >= 0 && threads <= MAX_THREADS);
    TRY(device_check(device));
    pthread_mutex_lock(&device->lock);
    const bool too_late = (device->pool || device->fallback) && threads != device->threads;
    if (!too_late)
        device->threads = threads;
    pthread_mutex_unlock(&device->lock);
    return too_late ? FAIL(SPX_ERROR_ARGUMENT, "set the threads before making a plan") : SPX_OK;
}

spx_status device_pool(spx_device *device, pool **threads) {
    spx_status status = SPX_OK;
    pthread_mutex_lock(&device->lock);
    if (!device->pool)
        status = pool_create(device->threads ? device->threads : usable_cores(), &device->pool);
    *threads = device->pool;
    pthread_mutex_unlock(&device->lock);
    return status;
}

void *spx_device_stream(const spx_device *device) {
    return device ? device->stream : NULL;
}

spx_status spx_device_finish(spx_device *device) {
    REQUIRE(device);
    TRY(device_check(device));
    return is_host(device) ? SPX_OK : device->backend->finish(device, device->stream);
}

void device_free_events(spx_device *device, device_event *const *events, int count) {
    for (int i = 0; i < count; i++)
        if (events[i])
            device->backend->event_destroy(device, events[i]);
}

void device_free(spx_device *device, device_memory *memory) {
    if (memory->handle)
        device->backend->free(device, *memory);
    memory->handle = NULL;
}

spx_status spx_pinned_alloc(spx_device *device, size_t bytes, void **memory) {
    REQUIRE(device && memory && bytes > 0 && bytes <= PTRDIFF_MAX);
    *memory = NULL;
    TRY(device_check(device));
    return device->backend->pinned_alloc(device, bytes, memory);
}

void spx_pinned_free(spx_device *device, void *memory) {
    if (device && memory && !is_inherited(device))
        device->backend->pinned_free(device, memory);
}
