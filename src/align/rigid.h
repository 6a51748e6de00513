/* The drift of whole frames, and which of them to trust. */
#ifndef SUBPIX_ALIGN_RIGID_H
#define SUBPIX_ALIGN_RIGID_H

#include "align/attempt.h"

/* Sets each frame's drift and flag, and leaves its score in the registration. Most movies need one
 * attempt. Further ones are made only if the survey of the first (layers.h) calls for them. */
spx_status find_rigid_drift(rigid_search *self);

#endif
