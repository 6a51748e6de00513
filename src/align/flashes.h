/* Movies in which something bright comes and goes, and would be matched in place of the
 * specimen. */
#ifndef SUBPIX_ALIGN_FLASHES_H
#define SUBPIX_ALIGN_FLASHES_H

#include "align/attempt.h"

/* After an attempt in the plain view, aligns again in the clipped view any frames that a flash may
 * have misled. */
spx_status overcome_flashes(rigid_search *self);

#endif
