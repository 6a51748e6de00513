/* The recordings of two cameras that a run reads in step. */
#ifndef SUBPIX_RUN_TWO_CAMERAS_H
#define SUBPIX_RUN_TWO_CAMERAS_H

#include "run/state.h"

/* Opens the run's source and its other source, and makes their schedule. It refuses recordings
 * whose frames cannot be of the same instants. */
spx_status open_two_cameras(run *self);

#endif
