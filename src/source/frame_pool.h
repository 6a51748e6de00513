/* Pinned buffers for frames. Pinning is slow, so a buffer that comes back is kept for the next
 * feed. Use a pool from one thread. */
#ifndef SUBPIX_SOURCE_FRAME_POOL_H
#define SUBPIX_SOURCE_FRAME_POOL_H

#include "base/common.h"
#include "subpix/device.h"

/* Start from zeros. */
typedef struct frame_buffer {
    void *pixels;
    size_t bytes;
    spx_device *device; /* that it is pinned for, or NULL for ordinary memory */
} frame_buffer;

/* Start from zeros. */
typedef struct frame_pool {
    frame_buffer *spare;
    int count;
    bool cannot_pin; /* pinning only speeds uploads, so ordinary memory serves once it has failed */
} frame_pool;

spx_status frame_pool_take(frame_pool *self, spx_device *device, size_t bytes,
                           frame_buffer *buffer);
void frame_pool_give_back(frame_pool *self, frame_buffer buffer);

/* Frees the spare buffers. Call it before their device is closed. */
void frame_pool_empty(frame_pool *self);

#endif
