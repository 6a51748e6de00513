/* The heights of a focus stack's frames. */
#ifndef SUBPIX_RUN_HEIGHTS_H
#define SUBPIX_RUN_HEIGHTS_H

#include "base/common.h"
#include "subpix/run.h"

spx_status check_heights(const spx_heights *heights);
spx_status height_of_frame(const spx_heights *heights, int64_t frame, double *height);

/* After a run, whether a list had no height to spare. */
spx_status check_heights_used(const spx_heights *heights, const spx_run_params *params,
                              const spx_run_report *report);

#endif
