/* The grids of windows and the choice of stages that follow from PIV's parameters and the frame
 * size. */
#ifndef SUBPIX_PIV_LAYOUT_H
#define SUBPIX_PIV_LAYOUT_H

#include "piv/shape.h"
#include "subpix/piv.h"

typedef struct piv_layout {
    int origin[2], size[2]; /* of the region of interest, in which the grids lie */
    int pass_count;
    piv_grid grids[SPX_PIV_MAX_PASSES], output;
    window_shape shapes[SPX_PIV_MAX_PASSES];
    int output_planes;
    bool prepares; /* the frames are copied as floats, for the user's filters or the dense field */
    bool searches_far; /* for motion beyond the first pass's reach */
    bool has_pyramid;  /* for that search, or only to find a fast flow that is hidden */
    bool screens;      /* the user has limits or a mask for the vectors */
} piv_layout;

/* Whether the mask and the backgrounds fit frames of that size. */
spx_status piv_check_companions(const spx_piv_params *params, int width, int height);

spx_status piv_lay_out(const spx_piv_params *params, int width, int height, piv_layout *layout);

#endif
