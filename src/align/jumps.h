/* Steps that are far longer than the others of a movie. */
#ifndef SUBPIX_ALIGN_JUMPS_H
#define SUBPIX_ALIGN_JUMPS_H

#include "align/registration.h"

/* The frames on both sides of a jump must match where they overlap, or else those beyond it are
 * flagged. That also settles how far it goes, which a correlation gives only up to whole canvases.
 * `last_drift` is that of the last trusted frame of earlier chunks. `kept` has room for a fit a
 * slot. `changes` says that the specimen keeps changing. It spoils the bands. */
spx_status check_jumps(movie *frames, registration *search, const double last_drift[2],
                       slot_fit *kept, bool changes);

#endif
