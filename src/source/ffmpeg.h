/* The ffmpeg program, decoding a video to PGM frames. */
#ifndef SUBPIX_SOURCE_FFMPEG_H
#define SUBPIX_SOURCE_FFMPEG_H

#include <sys/types.h>

#include "base/common.h"

typedef struct ffmpeg {
    pid_t process; /* 0 if none runs */
    int log;
} ffmpeg;

bool is_video_name(const char *path);

/* `frames` is a pipe for the caller to read and close. */
spx_status ffmpeg_start(const char *path, ffmpeg *self, int *frames);

/* Once that pipe has ended: waits for the program, and fails if it reported any error. */
spx_status ffmpeg_outcome(ffmpeg *self);

void ffmpeg_stop(ffmpeg *self);

#endif
