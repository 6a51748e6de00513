/* Frames that match in more than one place, as on a lattice or where they share only by chance. */
#ifndef SUBPIX_ALIGN_RIVALS_H
#define SUBPIX_ALIGN_RIVALS_H

#include "align/attempt.h"

/* A frame is ambiguous if its rival has this share of its own peak's height. The peaks of a lattice
 * differ by less, through the windows' overlap, and that of two like beads has a half. */
static const double CLOSE_RIVAL = 0.7;

/* A quick look: whether the first or the last member has a second peak that may hold others. */
spx_status has_rivals(rigid_search *self, bool *found);

/* Settles between each member's peaks, or flags it. */
spx_status weigh_rivals(rigid_search *self);

#endif
