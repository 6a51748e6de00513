#include "dsp/workspace.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/batch.h"

/* One of the four. */
typedef struct holding {
    device_memory memory;
    void *host, *pinned;
    fft transform;
    struct holding *next;
} holding;

spx_status workspace_open(workspace *self, spx_device *device, const stage_set *const *sets) {
    *self = (workspace){device_retain(device)};
    return sets ? stages_open(device, sets, &self->stages) : SPX_OK;
}

void workspace_close(workspace *self) {
    while (self->holdings) {
        holding *held = self->holdings;
        self->holdings = held->next;
        device_free(self->device, &held->memory);
        fft_destroy(&held->transform);
        spx_pinned_free(self->device, held->pinned);
        free(held->host);
        free(held);
    }
    stages_close(self->stages);
    spx_device_close(&self->device);
    *self = (workspace){0};
}

static spx_status hold(workspace *self) {
    holding *held = calloc(1, sizeof *held);
    if (!held)
        return OUT_OF_MEMORY();
    held->next = self->holdings;
    self->holdings = held;
    return SPX_OK;
}

static spx_status hold_floats(workspace *self, int jobs, size_t count, device_memory *memory) {
    TRY(hold(self));
    TRY(alloc_for_jobs(self->device, jobs, count * sizeof(float), &self->holdings->memory));
    *memory = self->holdings->memory;
    return SPX_OK;
}

spx_status workspace_floats(workspace *self, size_t count, device_memory *memory) {
    return hold_floats(self, self->batch_jobs, count, memory);
}

spx_status workspace_requests(workspace *self, const memory_request *requests, int count) {
    for (int i = 0; i < count; i++)
        TRY(workspace_floats(self, requests[i].floats, requests[i].memory));
    return SPX_OK;
}

spx_status workspace_constants(workspace *self, const float *values, size_t count,
                               device_memory *memory) {
    TRY(hold_floats(self, 1, count, memory));
    return workspace_upload(self, values, count * sizeof *values, *memory);
}

spx_status workspace_host(workspace *self, size_t count, size_t size, void *address) {
    TRY(hold(self));
    void *memory = self->holdings->host = calloc(count, size);
    memcpy(address, &memory, sizeof memory);
    return memory ? SPX_OK : OUT_OF_MEMORY();
}

spx_status workspace_pinned(workspace *self, size_t count, float **floats) {
    TRY(hold(self));
    TRY(spx_pinned_alloc(self->device, count * sizeof **floats, &self->holdings->pinned));
    *floats = memset(self->holdings->pinned, 0, count * sizeof **floats);
    return SPX_OK;
}

spx_status workspace_fft(workspace *self, fft_spec spec, const fft **plan) {
    TRY(hold(self));
    *plan = &self->holdings->transform;
    return fft_create(self->device, spec, &self->holdings->transform);
}

spx_status workspace_upload(const workspace *self, const void *bytes, size_t count,
                            device_memory target) {
    spx_device *device = self->device;
    if (is_host(device))
        memcpy(target.handle, bytes, count);
    else
        TRY(device->backend->upload(device, device->stream, (host_rows){bytes, count, count, 1},
                                    target));
    return spx_device_finish(device);
}

spx_status workspace_download(const workspace *self, device_memory source, size_t count,
                              void *bytes) {
    spx_device *device = self->device;
    if (is_host(device))
        memcpy(bytes, source.handle, count);
    else
        TRY(device->backend->download(device, device->stream, source, count, bytes));
    return spx_device_finish(device);
}

typedef struct errand {
    spx_status (*work)(void *context);
    void *context;
    spx_status status;
    char message[1024];
} errand;

static void run_errand(const void *context, int index, int worker) {
    errand *self = *(errand *const *)context;
    (void)index, (void)worker;
    self->status = self->work(self->context);
    snprintf(self->message, sizeof self->message, "%s", spx_last_error());
}

spx_status workspace_within(const workspace *self, spx_status (*work)(void *context),
                            void *context) {
    TRY(device_check(self->device));
    if (!is_host(self->device))
        return work(context);
    pool *threads;
    errand own = {work, context}, *address = &own;
    TRY(device_pool(self->device, &threads));
    pool_for(threads, 1, run_errand, &address);
    return own.status == SPX_OK ? SPX_OK : FAIL(own.status, "%s", own.message);
}
