/* Finds how much of a run's work an earlier run has done, and whether that was the same run. */
#ifndef SUBPIX_RUN_RESUME_H
#define SUBPIX_RUN_RESUME_H

#include "run/state.h"

/* Afterwards the run is finished, or its schedule starts past what the output holds, or it starts
 * again. It fails if that would replace a file of another origin, or mix two runs. */
spx_status resume_run(run *self);

#endif
