/* Frames as they are read, into one stack. */
#ifndef SUBPIX_RUN_CONVERT_H
#define SUBPIX_RUN_CONVERT_H

#include <stdbool.h>

#include "subpix/run.h"

/* As spx_convert(), which keeps the frames that it could copy. */
spx_status convert_frames(const spx_run_params *params, bool whole_or_nothing,
                          spx_run_report *report);

#endif
