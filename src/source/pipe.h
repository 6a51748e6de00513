/* Frames that can only be read in order: PGM from a pipe, and video by way of ffmpeg. Messages give
 * the cause alone, as in format.h. */
#ifndef SUBPIX_SOURCE_PIPE_H
#define SUBPIX_SOURCE_PIPE_H

#include "source/video.h"

typedef struct frame_pipe frame_pipe;

/* Waits for the whole first frame, so that nothing is allocated on a header's word alone. The path
 * "-" is standard input, and `video` is NULL for a pipe. `stop` must outlive the pipe, which the
 * caller closes even on failure. */
spx_status pipe_open(const char *path, const video_format *video, const stop_check *stop,
                     frame_pipe **opened);
void pipe_close(frame_pipe *self);

frame_shape pipe_first_shape(const frame_pipe *self);
uint64_t pipe_first_hash(const frame_pipe *self);

/* The next frame, which is thrown away if `pixels` is NULL, or SPX_EMPTY. Where the frames break
 * off, there is one SPX_ERROR_INPUT and then SPX_EMPTY. */
spx_status pipe_read(frame_pipe *self, frame_shape wanted, void *pixels);

/* The same, but the frame stays to be read again. */
spx_status pipe_peek(frame_pipe *self, frame_shape wanted, void *pixels);

#endif
