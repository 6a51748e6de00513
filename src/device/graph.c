#include "device/graph.h"

#include <stdlib.h>
#include <string.h>

struct launch_graph {
    spx_device *device;
    device_memory scratch;
    device_graph *built; /* or NULL, if the launches no longer have its kernels in its order */
    graph_launch *launches;
    int count, capacity;
    int gathered; /* launches so far in this run */
};

static _Thread_local launch_graph *gathering;

bool has_graphs(const spx_device *device) {
    return device->backend->has_graphs && device->backend->has_graphs();
}

spx_status graph_create(spx_device *device, size_t scratch_bytes, launch_graph **created) {
    launch_graph *self = *created = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    self->device = device;
    return device->backend->alloc(device, scratch_bytes, &self->scratch);
}

static void keep_launches(launch_graph *self, int count) {
    if (self->built)
        self->device->backend->graph_destroy(self->device, self->built);
    self->built = NULL;
    while (self->count > count)
        free(self->launches[--self->count].values);
}

void graph_destroy(launch_graph *self) {
    if (!self)
        return;
    keep_launches(self, 0);
    device_free(self->device, &self->scratch);
    free(self->launches);
    free(self);
}

launch_graph *gathering_graph(void) {
    return gathering;
}

device_memory graph_scratch(const launch_graph *self) {
    return self->scratch;
}

static size_t size_of(const kernel_argument *argument) {
    return argument->memory ? sizeof argument->memory->handle : argument->size;
}

/* A launch's `values` is one block: the address of each value, and then the values themselves. */
static spx_status add_launch(launch_graph *self, const device_kernel *kernel,
                             const kernel_argument *arguments, int count) {
    if (self->count == self->capacity) {
        const int capacity = 2 * self->capacity + 16;
        graph_launch *more = realloc(self->launches, (size_t)capacity * sizeof *more);
        if (!more)
            return OUT_OF_MEMORY();
        self->launches = more;
        self->capacity = capacity;
    }
    size_t bytes = sizeof(void *);
    for (int i = 0; i < count; i++)
        bytes += sizeof(void *) + size_of(&arguments[i]);
    void **values = calloc(1, bytes);
    if (!values)
        return OUT_OF_MEMORY();
    char *next = (char *)(values + count);
    for (int i = 0; i < count; next += size_of(&arguments[i++]))
        values[i] = next;
    self->launches[self->count++] = (graph_launch){.kernel = kernel->handle, .values = values};
    return SPX_OK;
}

/* Returns whether `kept` was different. */
static bool renew(void *kept, const void *now, size_t size) {
    if (memcmp(kept, now, size) == 0)
        return false;
    memcpy(kept, now, size);
    return true;
}

spx_status graph_gather(launch_graph *self, const device_kernel *kernel, spx_grid grid,
                        const kernel_argument *arguments, int count) {
    const int number = self->gathered++;
    if (number == self->count || self->launches[number].kernel != kernel->handle) {
        keep_launches(self, number);
        TRY(add_launch(self, kernel, arguments, count));
    }
    graph_launch *own = &self->launches[number];
    bool has_changed = renew(&own->grid, &grid, sizeof grid);
    for (int i = 0; i < count; i++) {
        const device_memory *memory = arguments[i].memory;
        has_changed |= memory ? renew(own->values[i], &memory->handle, sizeof memory->handle)
                              : renew(own->values[i], arguments[i].value, arguments[i].size);
    }
    return has_changed && self->built
               ? self->device->backend->graph_update(self->device, self->built, own)
               : SPX_OK;
}

spx_status graph_run(launch_graph *self, device_stream *stream, spx_status (*job)(void *context),
                     void *context) {
    const backend *driver = self->device->backend;
    self->gathered = 0;
    gathering = self;
    spx_status status = job(context);
    gathering = NULL;
    if (status == SPX_OK && self->gathered < self->count)
        keep_launches(self, self->gathered);
    if (status == SPX_OK && !self->built)
        status = driver->graph_build(self->device, self->launches, self->count, &self->built);
    if (status != SPX_OK) {
        keep_launches(self, 0);
        return status;
    }
    return driver->graph_start(self->device, stream, self->built);
}
