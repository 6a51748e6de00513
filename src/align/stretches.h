/* Movies that travel or change too much for all their frames to be refined at once. They are
 * refined in stretches, which are overlapping runs of consecutive frames. */
#ifndef SUBPIX_ALIGN_STRETCHES_H
#define SUBPIX_ALIGN_STRETCHES_H

#include "align/registration.h"

/* Measures for how many frames the specimen stays recognisable. `lifetime` gets the number of
 * frames that match the last ones, or 0 if even the early frames do. */
spx_status measure_lifetime(registration *search, int *lifetime);

/* Refines the members again, in stretches that share most of their view and are short beside any
 * lifetime. Each stretch is tied to the one before where they overlap. `kept` is scratch for one
 * fit a slot. The bands must be cut again afterwards. */
spx_status refine_stretches(registration *search, slot_fit *kept, int lifetime);

#endif
