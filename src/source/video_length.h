/* ffmpeg takes the end of some files for the end of their video, wherever they were cut. */
#ifndef SUBPIX_SOURCE_VIDEO_LENGTH_H
#define SUBPIX_SOURCE_VIDEO_LENGTH_H

#include "formats/format.h"

/* Whether an AVI, MP4, QuickTime or Y4M file is shorter than its own structure says. */
bool is_video_cut(const decoder *input);

#endif
