/* The stages of stereo PIV, and what they are told. */
#ifndef SUBPIX_STEREO_STAGES_H
#define SUBPIX_STEREO_STAGES_H

#include "piv/view_stages.h"

/* The planes of its output, as in the public header. */
enum {
    STEREO_FLAG = 3,
    STEREO_RESIDUAL,
    STEREO_CORRELATION,
    STEREO_RATIO,
    STEREO_UNCERTAINTY,
    STEREO_PLANES = STEREO_UNCERTAINTY + 3
};

typedef struct stereo_setup {
    view_shape shapes[2];
    piv_grid grid;
    float tilt[2]; /* of the sheet: its rise along x and along y */
    float residual_limit;
    int uncertainty_plane; /* that of u in a camera's field, or 0 if there is none */
} stereo_setup;

#define STEREO_STAGES(X)                                                                           \
    X(reconstruct, MAP, stereo_setup, 5, 0) X(differentiate_in_sheet, MAP, stereo_setup, 2, 0)

enum { STEREO_STAGES(STAGE_NUMBER) };

#endif
