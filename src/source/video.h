/* What a video's file says about its samples and its times, by way of the ffprobe program. */
#ifndef SUBPIX_SOURCE_VIDEO_H
#define SUBPIX_SOURCE_VIDEO_H

#include "base/stop.h"
#include "formats/format.h"

typedef enum video_values {
    VIDEO_CONVERTED, /* to grey as ffmpeg sees fit, which it does rightly for these */
    VIDEO_AS_STORED, /* grey, or the Y of YUV */
    VIDEO_COLOUR,
} video_values;

typedef struct video_format {
    video_values values;
    int bits; /* of a sample */
    bool is_jpeg;
    bool is_cut;     /* the file is shorter than its structure says */
    double tick;     /* seconds, or 0 if it has no clock */
    double interval; /* seconds from frame to frame, as the header says, or 0 */
    int frames;      /* whose times have been read */
} video_format;

/* A file that is no video is left for ffmpeg to refuse, in its own words. */
spx_status video_probe(const decoder *input, const stop_check *stop, video_format *video);

/* Sets `frames`, up to `most`. Their times in seconds are from malloc(), or NULL without a clock.
 */
spx_status video_read_times(const char *path, const stop_check *stop, int most, video_format *video,
                            double **times);

#endif
