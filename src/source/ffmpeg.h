/* The ffmpeg program, decoding a video to PGM or PPM frames. */
#ifndef SUBPIX_SOURCE_FFMPEG_H
#define SUBPIX_SOURCE_FFMPEG_H

#include "source/program.h"
#include "source/video.h"

bool is_video_name(const char *path);

/* `frames` is a pipe for the caller to read and close. Samples of 9 to 15 bits come in the highest
 * bits of 16. */
spx_status ffmpeg_start(const char *path, const video_format *video, program *self, int *frames);

/* Once that pipe has ended: waits for the program, and fails if it reported any damage. */
spx_status ffmpeg_outcome(program *self);

#endif
