#include "device/upload.h"

#include <string.h>

#include "device/device.h"

/* Less than two pieces is not worth waking threads for. The upper limit bounds how much memory
 * stays pinned. */
enum { PIECE_BYTES = 1 << 18, LEAST_STAGED_BYTES = 2 * PIECE_BYTES, MOST_STAGED_BYTES = 1 << 27 };

typedef struct packing {
    host_rows rows;
    char *packed;
} packing;

static void pack_piece(const void *context, int piece, int worker) {
    const host_rows rows = ((const packing *)context)->rows;
    char *packed = ((const packing *)context)->packed;
    const size_t start = (size_t)piece * PIECE_BYTES;
    const size_t end = MIN(start + PIECE_BYTES, rows.bytes * rows.count);
    (void)worker;
    for (size_t at = start, length; at < end; at += length) {
        const size_t row = at / rows.bytes, column = at % rows.bytes;
        length = MIN(rows.bytes - column, end - at);
        memcpy(packed + at, (const char *)rows.first + row * rows.stride + column, length);
    }
}

/* Waits for the buffer's last upload, and enlarges it if need be. */
static spx_status prepare_buffer(spx_device *device, struct staging_buffer *buffer, size_t bytes) {
    if (buffer->is_uploading)
        TRY(device->backend->host_await(device, buffer->emptied, true));
    buffer->is_uploading = false;
    if (!buffer->emptied)
        TRY(device->backend->event_create(device, &buffer->emptied));
    if (buffer->bytes >= bytes)
        return SPX_OK;
    spx_pinned_free(device, buffer->memory);
    buffer->bytes = 0;
    TRY(spx_pinned_alloc(device, bytes, &buffer->memory));
    buffer->bytes = bytes;
    return SPX_OK;
}

static spx_status upload_through(spx_device *device, struct staging_buffer *buffer,
                                 device_stream *stream, host_rows rows, device_memory target) {
    const size_t bytes = rows.bytes * rows.count;
    pool *threads;
    TRY(device_pool(device, &threads));
    TRY(prepare_buffer(device, buffer, bytes));
    const host_rows packed = {buffer->memory, bytes, bytes, 1, rows.target_offset};
    if (rows.stride == rows.bytes)
        rows = (host_rows){rows.first, bytes, bytes, 1};
    pool_join_in(threads, (int)CEIL_DIV(bytes, PIECE_BYTES), pack_piece,
                 &(packing){rows, buffer->memory});
    TRY(device->backend->upload(device, stream, packed, target));
    TRY(device->backend->record(device, stream, buffer->emptied));
    buffer->is_uploading = true;
    return SPX_OK;
}

spx_status device_upload(spx_device *device, device_stream *stream, host_rows rows,
                         device_memory target) {
    const size_t bytes = rows.bytes * rows.count;
    if (bytes < LEAST_STAGED_BYTES || bytes > MOST_STAGED_BYTES ||
        device->backend->is_pinned(device, rows.first))
        return device->backend->upload(device, stream, rows, target);
    upload_staging *staging = &device->staging;
    pthread_mutex_lock(&staging->lock);
    staging->turn = (staging->turn + 1) % STAGING_BUFFERS;
    const spx_status status =
        upload_through(device, &staging->buffers[staging->turn], stream, rows, target);
    pthread_mutex_unlock(&staging->lock);
    return status;
}

/* Every plan and array has waited for its uploads before the device is closed. */
void free_staging(spx_device *device) {
    for (int i = 0; i < STAGING_BUFFERS; i++) {
        const struct staging_buffer *buffer = &device->staging.buffers[i];
        spx_pinned_free(device, buffer->memory);
        device_free_events(device, &buffer->emptied, 1);
    }
    pthread_mutex_destroy(&device->staging.lock);
}
