/* A cursor over the catalogue's frames. One thread at a time claims the next frame; any number then
 * decode theirs at once. */
#ifndef SUBPIX_SOURCE_SOURCE_H
#define SUBPIX_SOURCE_SOURCE_H

#include "source/catalogue.h"
#include "subpix/io.h"

struct spx_source {
    catalogue files;
    stop_check stop;
    int part;        /* where the next frame is... */
    int64_t in_part; /* ...and its number there */
    int64_t next;    /* its number in the sequence */
    decoder reader;  /* these two serve spx_source_read() */
    void *pixels;
    bool peeking;
    bool borrows_files; /* their names and layouts are another source's */
};

typedef struct frame_claim {
    const part *part;
    int64_t in_part, number;
    bool decoded; /* a pipe's frame is read as it is claimed */
} frame_claim;

spx_status source_open(const char *const *inputs, int count, stop_check stop, spx_source **source);

/* A second cursor at the first frame, over files that can be read again. Close it before `first`.
 */
spx_status source_open_again(const spx_source *first, spx_source **source);

/* Both name the frame in their message. SPX_ERROR_INPUT concerns that frame alone. */
spx_status source_claim(spx_source *self, void *pixels, frame_claim *claim);
spx_status source_decode(const spx_source *self, decoder *reader, const frame_claim *claim,
                         void *pixels);

/* Moves on to frame `number`, or to the end if there are fewer. */
spx_status source_seek(spx_source *self, int64_t number);

/* The first frame before `end` that can be read, or the last one's fault. The source does not move
 * on. */
spx_status source_peek(spx_source *self, int64_t end, spx_image *frame);

/* The name of a frame's file, with its place there if the file has several. */
void source_name_frame(const spx_source *self, int64_t number, char *name, size_t capacity);

#endif
