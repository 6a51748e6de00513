/* All that a plan of stages holds on one device, freed together. */
#ifndef SUBPIX_DSP_WORKSPACE_H
#define SUBPIX_DSP_WORKSPACE_H

#include "device/stage.h"
#include "dsp/fft.h"

/* Start from zeros. */
typedef struct workspace {
    spx_device *device;
    stages *stages;
    struct holding *holdings;
    int batch_jobs; /* if over 1, new floats have a copy for each job of a batch; constants never do
                     */
} workspace;

/* Takes a reference to the device. `sets` may be NULL. The caller closes the workspace even after a
 * failure, which leaves it as zeros. */
spx_status workspace_open(workspace *self, spx_device *device, const stage_set *const *sets);
void workspace_close(workspace *self);

/* Floats on the device, which hold anything. */
spx_status workspace_floats(workspace *self, size_t count, device_memory *memory);

typedef struct memory_request {
    device_memory *memory;
    size_t floats;
} memory_request;
spx_status workspace_requests(workspace *self, const memory_request *requests, int count);

/* A copy of the values on the device. */
spx_status workspace_constants(workspace *self, const float *values, size_t count,
                               device_memory *memory);

/* Zeros on the host. `address` is that of a pointer. */
spx_status workspace_host(workspace *self, size_t count, size_t size, void *address);

/* Zeros in pinned memory. */
spx_status workspace_pinned(workspace *self, size_t count, float **floats);

spx_status workspace_fft(workspace *self, fft_spec spec, const fft **plan);

/* Each follows the stages that were run before it, and is over when it returns. */
spx_status workspace_upload(const workspace *self, const void *bytes, size_t count,
                            device_memory target);
spx_status workspace_download(const workspace *self, device_memory source, size_t count,
                              void *bytes);

/* Does the work, on the host as one of the pool's threads: a stage then wakes no other thread to
 * begin or to end. */
spx_status workspace_within(const workspace *self, spx_status (*work)(void *context),
                            void *context);

#endif
