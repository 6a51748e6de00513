/* Each vector's standard uncertainty, from the frames as the final field warps them. */
#ifndef SUBPIX_PIV_UNCERTAINTY_H
#define SUBPIX_PIV_UNCERTAINTY_H

#include "piv/prepare.h"

/* The floats of `column_sums`. */
size_t uncertainty_floats(piv_grid grid, int width);

/* The pass's `warped` frames were warped by its `predictor`, which is the final field. This writes
 * the last two planes of its `field`, and overwrites its `peaks` and all of `scratch`. If the
 * frames were not flattened, their level of light is taken off first. */
spx_status add_uncertainty(const workspace *work, const piv_pass *pass, bool is_flattened,
                           const plane_stack *scratch, device_memory column_sums);

#endif
