/* Uploads at the speed of the bus from any memory of the host. */
#ifndef SUBPIX_DEVICE_UPLOAD_H
#define SUBPIX_DEVICE_UPLOAD_H

#include <pthread.h>

#include "device/backend.h"

enum { STAGING_BUFFERS = 3 };

/* A driver copies pageable memory to pinned memory with one thread, at a fraction of the bus's
 * speed. So the device's threads do that, into these buffers in turn. */
typedef struct upload_staging {
    pthread_mutex_t lock;
    int turn;
    struct staging_buffer {
        void *memory;
        size_t bytes;
        device_event *emptied;
        bool is_uploading; /* until that event */
    } buffers[STAGING_BUFFERS];
} upload_staging;

/* As the back end's upload(). */
spx_status device_upload(spx_device *device, device_stream *stream, host_rows rows,
                         device_memory target);

void free_staging(spx_device *device);

#endif
