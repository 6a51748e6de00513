/* Consecutive frames of a movie in pinned memory, read by several threads while others go on. */
#ifndef SUBPIX_RUN_CHUNK_H
#define SUBPIX_RUN_CHUNK_H

#include <pthread.h>

#include "source/source.h"

enum { MOST_CHUNK_READERS = 16 };

/* Start from zeros. */
typedef struct chunk {
    int64_t first;
    int count, lost;
    bool is_last;
    spx_image *frames; /* a lost one has no data */

    spx_device *device;
    void **buffers; /* one for each frame, since a device limits the size of a buffer */
    int capacity;
    spx_source *source;
    int wanted, readers;
    pthread_t threads[MOST_CHUNK_READERS];
    pthread_mutex_t lock; /* of the source, the counts and the failure */
    spx_status failure;
    char reason[1024];
} chunk;

/* Makes room for `capacity` frames of `bytes` each in the device's pinned memory. After a failure
 * the chunk holds nothing. */
spx_status chunk_allocate(chunk *self, spx_device *device, int capacity, size_t bytes);

/* Starts to read up to `count` of the source's next frames before `end`, for which there must be
 * room. Until chunk_await(), which must follow even a failure, neither the chunk nor the source may
 * be used. */
spx_status chunk_start(chunk *self, spx_source *source, int count, int64_t end, int threads);

/* Frames that could not be read have been logged. */
spx_status chunk_await(chunk *self);

void chunk_free(chunk *self);

#endif
