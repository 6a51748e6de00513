#include "source/frame_pool.h"

#include <stdlib.h>

static void free_buffer(frame_buffer buffer) {
    if (buffer.device)
        spx_pinned_free(buffer.device, buffer.pixels);
    else
        free(buffer.pixels);
}

spx_status frame_pool_take(frame_pool *self, spx_device *device, size_t bytes,
                           frame_buffer *buffer) {
    device = self->cannot_pin ? NULL : device;
    while (self->count > 0) {
        *buffer = self->spare[--self->count];
        if (buffer->device == device && buffer->bytes >= bytes)
            return SPX_OK;
        free_buffer(*buffer);
    }
    *buffer = (frame_buffer){NULL, bytes, device};
    if (device && spx_pinned_alloc(device, bytes, &buffer->pixels) == SPX_OK)
        return SPX_OK;
    if (device) {
        spx_log(SPX_LOG_WARNING, "reading frames into memory that is not pinned: %s",
                spx_last_error());
        self->cannot_pin = true;
    }
    *buffer = (frame_buffer){malloc(bytes), bytes};
    return buffer->pixels ? SPX_OK : OUT_OF_MEMORY();
}

void frame_pool_give_back(frame_pool *self, frame_buffer buffer) {
    frame_buffer *grown =
        buffer.pixels ? reallocarray(self->spare, (size_t)self->count + 1, sizeof *grown) : NULL;
    if (grown) {
        self->spare = grown;
        self->spare[self->count++] = buffer;
    } else {
        free_buffer(buffer);
    }
}

void frame_pool_empty(frame_pool *self) {
    while (self->count > 0)
        free_buffer(self->spare[--self->count]);
    free(self->spare);
    self->spare = NULL;
}
