/* What follows from PIV's parameters and the size of a frame. */
#ifndef SUBPIX_PIV_LAYOUT_H
#define SUBPIX_PIV_LAYOUT_H

#include "piv/stages.h"
#include "subpix/piv.h"

typedef struct piv_layout {
    int origin[2], size[2]; /* of the region of interest, in which the grids lie */
    int pass_count;
    piv_grid grids[SPX_PIV_MAX_PASSES], output;
    int searches[SPX_PIV_MAX_PASSES][2];
    bool is_fused[SPX_PIV_MAX_PASSES];
    int output_planes;
    bool prepares; /* the passes see floats, and not the caller's pixels */
    bool screens;  /* the user has limits or a mask for the vectors */
} piv_layout;

spx_status piv_lay_out(const spx_piv_params *params, int width, int height, piv_layout *layout);

#endif
