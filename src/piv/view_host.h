/* The host's sampling of a camera's frames, which is built once for each instruction set. */
#ifndef SUBPIX_PIV_VIEW_HOST_H
#define SUBPIX_PIV_VIEW_HOST_H

#include "device/stage.h"

#include "piv/view_stages.h"

typedef struct host_sampling {
    sampling job;
    const float *places, *from[2];
    float *to[2];
} host_sampling;

/* Its context is a host_sampling, and its index a row of cells. */
typedef struct view_sampler {
    pool_body *sample_cell_row;
} view_sampler;

ISA_DECLARE(view_sampler, view_sampler);
ISA_DECLARE(stage_set, piv_view_stages);

#endif
