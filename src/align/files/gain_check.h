/* Whether a gain is the right way round. Cameras and programs turn, flip and invert it in their own
 * ways, and a sum looks plausible with any of them. */
#ifndef SUBPIX_ALIGN_FILES_GAIN_CHECK_H
#define SUBPIX_ALIGN_FILES_GAIN_CHECK_H

#include "align/files/calibration.h"

/* Refuses a prepared gain if the raw frames clearly show its pattern another way round, and names
 * the options that fit. Frames that show no such pattern pass. */
spx_status check_gain(calibration *self, const spx_image *frames, int count, const char *name);

#endif
