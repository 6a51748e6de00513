#include "source/pipe.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/pgm.h"
#include "source/ffmpeg.h"

enum { BUFFER_BYTES = 4096, FIRST_GROWTH = 1 << 20 };

struct frame_pipe {
    int file;
    program decoder; /* these two if it is a video */
    video_format video;
    const stop_check *stop;
    bool stopped, ended;
    uint8_t buffer[BUFFER_BYTES];
    size_t next, filled;

    pgm_header header; /* of the frame at hand */
    bool holds_frame;  /* `stored` has a frame that is still to be given out */
    uint8_t *stored;
    size_t stored_size;
};

/* Returns 0 at the end, or after a stop. */
static size_t read_some(frame_pipe *self, void *target, size_t bytes) {
    return read_patiently(self->file, target, bytes, self->stop, &self->stopped);
}

static int next_byte(void *context) {
    frame_pipe *self = context;
    if (self->next == self->filled) {
        self->next = 0;
        self->filled = read_some(self, self->buffer, sizeof self->buffer);
    }
    return self->next < self->filled ? self->buffer[self->next++] : -1;
}

static spx_status read_exactly(frame_pipe *self, uint8_t *target, size_t bytes) {
    size_t done = MIN(bytes, self->filled - self->next);
    memcpy(target, self->buffer + self->next, done);
    self->next += done;
    for (size_t count; done < bytes; done += count) {
        count = read_some(self, target + done, bytes - done);
        if (count == 0)
            return FAIL(SPX_ERROR_INPUT, "it ends in the middle of a frame");
    }
    return SPX_OK;
}

static size_t stored_bytes(const frame_pipe *self) {
    return self->header.stride * (size_t)self->header.shape.height;
}

/* Undoes ffmpeg's stretching of samples to 16 bits. */
static void restore_depth(frame_pipe *self) {
    const int shift = 16 - self->video.bits;
    if (self->header.samples.bits != 16 || shift < 1 || shift > 7)
        return;
    for (uint8_t *sample = self->stored, *end = sample + stored_bytes(self); sample < end;
         sample += 2) {
        sample[1] = (uint8_t)((sample[0] << 8 | sample[1]) >> shift);
        sample[0] = (uint8_t)(sample[0] >> shift);
    }
}

/* The buffer grows only as bytes arrive. */
static spx_status store_frame(frame_pipe *self) {
    const size_t bytes = stored_bytes(self);
    for (size_t done = 0, end; done < bytes; done = end) {
        end = MIN(bytes, MAX(self->stored_size, MAX(2 * done, FIRST_GROWTH)));
        if (end > self->stored_size) {
            uint8_t *grown = realloc(self->stored, end);
            if (!grown)
                return OUT_OF_MEMORY();
            self->stored = grown;
            self->stored_size = end;
        }
        TRY(read_exactly(self, self->stored + done, end - done));
    }
    restore_depth(self);
    return SPX_OK;
}

/* After a fault there is no telling where the next frame starts. ffmpeg's own word comes first. */
static spx_status end_with(frame_pipe *self, spx_status status) {
    self->ended = true;
    if (self->stopped)
        return FAIL(SPX_INTERRUPTED, "stopped");
    if (self->decoder.process && self->next == self->filled)
        TRY(ffmpeg_outcome(&self->decoder));
    if (status == SPX_EMPTY && self->video.is_cut)
        return FAIL(SPX_ERROR_INPUT, "it is cut short; copy it again");
    return status;
}

spx_status pipe_open(const char *path, const video_format *video, const stop_check *stop,
                     frame_pipe **opened) {
    frame_pipe *self = *opened = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    self->stop = stop;
    self->file = -1;
    self->video = video ? *video : (video_format){0};
    if (video)
        TRY(ffmpeg_start(path, video, &self->decoder, &self->file));
    else if (strcmp(path, "-") == 0)
        self->file = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    else
        self->file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (self->file < 0)
        return FAIL(SPX_ERROR_INPUT, "it cannot be opened (%m)");
    fcntl(self->file, F_SETPIPE_SZ, FIRST_GROWTH); /* fewer turns between writer and reader */

    spx_status status = read_pgm_header(next_byte, self, &self->header);
    if (status == SPX_OK)
        status = store_frame(self);
    self->holds_frame = status == SPX_OK;
    return status == SPX_OK ? status
                            : end_with(self, status == SPX_EMPTY ? SPX_ERROR_INPUT : status);
}

void pipe_close(frame_pipe *self) {
    if (!self)
        return;
    if (self->file >= 0)
        close(self->file);
    program_stop(&self->decoder);
    free(self->stored);
    free(self);
}

frame_shape pipe_first_shape(const frame_pipe *self) {
    return self->header.shape;
}

uint64_t pipe_first_hash(const frame_pipe *self) {
    return hash_bytes(HASH_START, self->stored, stored_bytes(self));
}

static spx_status next_frame(frame_pipe *self, frame_shape wanted, void *pixels, bool keep) {
    const pgm_header *header = &self->header;
    if (self->ended)
        return SPX_EMPTY;
    if (!self->holds_frame) {
        spx_status status = read_pgm_header(next_byte, self, &self->header);
        const bool direct = status == SPX_OK && pixels && !keep && self->video.bits <= 8 &&
                            same_size(header->shape, wanted) &&
                            is_native(&header->samples, wanted.type);
        if (status == SPX_OK)
            status = direct ? read_exactly(self, pixels, stored_bytes(self)) : store_frame(self);
        if (status != SPX_OK)
            return end_with(self, status);
        if (direct)
            return SPX_OK;
    }
    self->holds_frame = keep;
    if (!pixels)
        return SPX_OK;
    TRY(check_shape(header->shape, wanted));
    for (size_t y = 0; y < (size_t)wanted.height; y++)
        convert_row(&header->samples, self->stored + y * header->stride, wanted.width, wanted.type,
                    (char *)pixels + y * (size_t)wanted.width * wanted.type);
    return SPX_OK;
}

spx_status pipe_read(frame_pipe *self, frame_shape wanted, void *pixels) {
    return next_frame(self, wanted, pixels, false);
}

spx_status pipe_peek(frame_pipe *self, frame_shape wanted, void *pixels) {
    return next_frame(self, wanted, pixels, true);
}
