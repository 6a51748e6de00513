/* The options that put a PIV run's results into the world's coordinates. */
#ifndef SUBPIX_PIV_FILES_WORLD_H
#define SUBPIX_PIV_FILES_WORLD_H

#include "base/common.h"
#include "subpix/run.h"

/* Changes the plan's params and the run's as `world` asks, which may be NULL. `model` must outlast
 * the run. */
spx_status apply_world(const spx_piv_world *world, spx_camera_model *model, spx_piv_params *piv,
                       spx_run_params *params);

/* A camera file has its own scale and unit. */
spx_status refuse_own_scale(const spx_run_params *params);

#endif
