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
    void *pixels = self->pixels + (size_t)index * frame_bytes(shape);
    const bool has_room = index < self->wanted && self->failure == SPX_OK;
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

spx_status chunk_start(chunk *self, spx_device *device, spx_source *source, int capacity,
                       int64_t end, int threads) {
    const size_t bytes = (size_t)capacity * frame_bytes(source->files.shape);
    if (bytes > self->bytes) {
        chunk_free(self);
        self->device = device;
        TRY(spx_pinned_alloc(device, bytes, (void **)&self->pixels));
        self->bytes = bytes;
    }
    free(self->frames);
    *self = (chunk){
        .first = source->next,
        .is_last = source->next + capacity >= end,
        .frames = calloc((size_t)capacity, sizeof *self->frames),
        .device = device,
        .pixels = self->pixels,
        .bytes = self->bytes,
        .source = source,
        .wanted = (int)MIN(capacity, end - source->next),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    if (!self->frames)
        return OUT_OF_MEMORY();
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
    spx_pinned_free(self->device, self->pixels);
    free(self->frames);
    *self = (chunk){0};
}
