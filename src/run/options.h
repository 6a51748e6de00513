/* What follows from a run's options alone. */
#ifndef SUBPIX_RUN_OPTIONS_H
#define SUBPIX_RUN_OPTIONS_H

#include "subpix/run.h"

spx_status check_run_params(const spx_run_params *params);

/* `gap` is the frames from a job's first to its last, or 0 if it has one. */
spx_units units_of(const spx_run_params *params, int gap);

/* In angstrom: the run's scale, if that has no unit or a known one, and else `stored`. */
double pixel_size_of(const spx_run_params *params, double stored);

#endif
