/* Checks steps that are far longer than the others of a movie, as when the stage jumps. */
#ifndef SUBPIX_ALIGN_JUMPS_H
#define SUBPIX_ALIGN_JUMPS_H

#include "align/registration.h"

/* Flags the frames beyond a jump, unless those on its two sides match where they overlap. That also
 * settles the jump's length, which a correlation gives only modulo the FFT's size. `last_drift` is
 * that of the last trusted frame of earlier chunks. `kept` is scratch for one fit a slot. `changes`
 * says that the specimen keeps changing. The bands must be cut again afterwards. */
spx_status check_jumps(movie *frames, registration *search, const double last_drift[2],
                       slot_fit *kept, bool changes);

#endif
