/* What the rest of stereo PIV needs of a plan beyond the public functions. */
#ifndef SUBPIX_STEREO_PLAN_H
#define SUBPIX_STEREO_PLAN_H

#include "piv/plane.h"
#include "subpix/stereo.h"

/* The first checks the options alone, and the second that two cameras can measure together. */
spx_status stereo_check_options(const spx_stereo_params *params);
spx_status stereo_check_cameras(const spx_stereo_params *params);

/* The px of a frame of the larger camera. */
int64_t stereo_largest_frame(const spx_stereo_params *params);

/* `parallax` gets the disparity for a unit of depth, in the plane's middle. */
spx_status stereo_lay_out_plane(const spx_stereo_params *params, plane_pixels *plane,
                                double *parallax);

spx_plan_info stereo_describe(const spx_stereo *stereo);

#endif
