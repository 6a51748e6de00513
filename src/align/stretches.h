/* Movies that travel or change too much for all their frames to be refined at once. */
#ifndef SUBPIX_ALIGN_STRETCHES_H
#define SUBPIX_ALIGN_STRETCHES_H

#include "align/registration.h"

/* If the early frames do not match the last, `lifetime` is the number that do, and otherwise 0. */
spx_status measure_lifetime(registration *search, int *lifetime);

/* Refines the members again, in stretches that one window can follow and that are short beside any
 * lifetime. Each stretch overlaps the one before, and is tied to it there. `kept` has room for a
 * fit a slot. It spoils the bands. */
spx_status refine_stretches(registration *search, slot_fit *kept, int lifetime);

#endif
