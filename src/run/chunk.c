#include "run/chunk.h"

#include <stdlib.h>
#include <string.h>

#include "base/threads.h"

/* Returns false when there is nothing more to read. */
static bool read_next_frame(chunk *self, decoder *reader) {
    const frame_shape shape = self->source->files.shape;
    frame_claim claim;
    pthread_mutex_lock(&self->lock);
    const int index = self->count;
    const bool has_room = index < self->wanted && self->failure == SPX_OK;
    void *pixels = has_room ? self->buffers[index] : NULL;
    spx_status status = has_room ? source_claim(self->source, pixels, &claim) : SPX_EMPTY;
    self->is_last |= has_room && status == SPX_EMPTY;
    self->count += status != SPX_EMPTY;
    pthread_mutex_unlock(&self->lock);
    if (status == SPX_EMPTY)
        return false;
    if (status == SPX_OK)
        status = source_decode(self->source, reader, &claim, pixels);
    self->frames[index] =
        (spx_image){status == SPX_OK ? pixels : NULL, shape.width, shape.height, 0, shape.type};

    pthread_mutex_lock(&self->lock);
    if (status == SPX_ERROR_INPUT) {
        spx_log(SPX_LOG_WARNING, "skipping %s", spx_last_error());
        self->lost++;
    } else if (status != SPX_OK) {
        self->failure = status;
        snprintf(self->reason, sizeof self->reason, "%s", spx_last_error());
    }
    pthread_mutex_unlock(&self->lock);
    return true;
}

static void *read_frames(void *context) {
    decoder reader = {0};
    while (read_next_frame(context, &reader)) {
    }
    decoder_free(&reader);
    return NULL;
}

spx_status chunk_allocate(chunk *self, spx_device *device, int capacity, size_t bytes) {
    *self = (chunk){
        .frames = calloc((size_t)capacity, sizeof *self->frames),
        .device = device,
        .buffers = calloc((size_t)capacity, sizeof *self->buffers),
    };
    spx_status status = self->frames && self->buffers ? SPX_OK : OUT_OF_MEMORY();
    while (status == SPX_OK && self->capacity < capacity)
        status = spx_pinned_alloc(device, bytes, &self->buffers[self->capacity++]);
    if (status != SPX_OK)
        chunk_free(self);
    return status;
}

spx_status chunk_start(chunk *self, spx_source *source, int count, int64_t end, int threads) {
    *self = (chunk){
        .first = source->next,
        .is_last = source->next + count >= end,
        .frames = self->frames,
        .device = self->device,
        .buffers = self->buffers,
        .capacity = self->capacity,
        .source = source,
        .wanted = (int)MIN(count, end - source->next),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    for (; self->readers < MIN(threads ? threads : usable_cores(), MOST_CHUNK_READERS);
         self->readers++) {
        const int error = pthread_create(&self->threads[self->readers], NULL, read_frames, self);
        if (error)
            return FAIL(SPX_ERROR_MEMORY, "cannot start a thread: %s", strerror(error));
    }
    return SPX_OK;
}

spx_status chunk_await(chunk *self) {
    while (self->readers)
        pthread_join(self->threads[--self->readers], NULL);
    return self->failure == SPX_OK ? SPX_OK : FAIL(self->failure, "%s", self->reason);
}

void chunk_free(chunk *self) {
    for (int i = 0; i < self->capacity; i++)
        spx_pinned_free(self->device, self->buffers[i]);
    free(self->buffers);
    free(self->frames);
    *self = (chunk){0};
}
