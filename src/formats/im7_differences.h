/* LaVision's IMX packing, which stores most pixels as small differences from the one before. It
 * runs on across rows and frames. */
#ifndef SUBPIX_FORMATS_IM7_DIFFERENCES_H
#define SUBPIX_FORMATS_IM7_DIFFERENCES_H

#include "formats/format.h"

/* All that is needed to go on from some pixel. At the first, all but the place is zero. */
typedef struct difference_state {
    uint64_t place;
    uint16_t value;
    uint16_t words_left; /* of a run of plain values */
    uint8_t byte;        /* whose low half comes next */
    enum { IN_BYTES, AT_HIGH_HALF, AT_LOW_HALF } mode;
} difference_state;

/* Decodes an image and moves the state past it; `pixels` may be NULL. If the file ends first, the
 * state's place is beyond its size. */
spx_status read_differences(decoder *input, difference_state *state, frame_shape wanted,
                            void *pixels);

#endif
