/* Where frames come from: files, a pipe or a camera. feed.h streams them from any of these.
 *
 * Over files and pipes, a source is also a cursor. One thread at a time claims the next frame, and
 * any number of threads then decode theirs at once. */
#ifndef SUBPIX_SOURCE_SOURCE_H
#define SUBPIX_SOURCE_SOURCE_H

#include "source/camera.h"
#include "source/catalogue.h"
#include "subpix/io.h"

struct spx_source {
    catalogue files;
    stop_check stop;
    camera *camera; /* or NULL */
    spx_camera_params camera_params;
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

/* Each may be left out. */
typedef struct source_options {
    stop_check stop;
    const spx_reading *reading;
    int threads;                     /* that read headers; 0 for one a core */
    bool is_lenient;                 /* as for select_frames() */
    const spx_camera_params *camera; /* without them, a camera is refused */
    const char *scene;               /* the method for which the fake camera shows something */

    /* Sees the list of files before any is opened, and may refuse it or take files off it. */
    spx_status (*screen)(void *context, catalogue *files);
    void *context;
} source_options;

spx_status source_open(const char *const *inputs, int count, const source_options *options,
                       spx_source **source);

/* Goes back to the first frame, of files that can be read again. */
void source_rewind(spx_source *self);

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
void name_in_part(const part *file, int64_t index, char *name, size_t capacity);
void source_name_frame(const spx_source *self, int64_t number, char *name, size_t capacity);

#endif
