/* The list of the stages in stages.cl, and their parameters. */
#ifndef SUBPIX_SHIFT_STAGES_H
#define SUBPIX_SHIFT_STAGES_H

#include "device/stage_kinds.h"

/* One image's shift is these floats. When wrapping, the whole parts are from 0 to the size. */
enum { WHOLE_X, WHOLE_Y, FRACTION_X, FRACTION_Y, MOVE_FLOATS };

/* A stage's z counts images from `first`; in scratch memory, they count from 0. */
typedef struct shift_setup {
    pixel_layout input;
    int width, height;
    int fft_width, fft_height; /* larger with padding */
    int first;
    int pads;
    float fill;
    int padding; /* to a multiple of 8 bytes, so that every compiler gives it one size */
} shift_setup;

#define SHIFT_STAGES(X)                                                                            \
    X(convert_pixels, MAP, shift_setup, 2, 0)                                                      \
    X(pad_pixels, MAP, shift_setup, 2, 0)                                                          \
    X(make_ramps, MAP, shift_setup, 4, 0)                                                          \
    X(apply_ramps, MAP, shift_setup, 2, 0)                                                         \
    X(crop_padding, MAP, shift_setup, 3, 0)                                                        \
    X(move_whole, SUM, shift_setup, 3, 1)

#endif
