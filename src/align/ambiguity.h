/* Frames that match in more than one place, as on a lattice or where they share only by chance. */
#ifndef SUBPIX_ALIGN_AMBIGUITY_H
#define SUBPIX_ALIGN_AMBIGUITY_H

#include "align/attempt.h"

/* A frame is ambiguous if its rival has this share of its own peak's height. The peaks of a lattice
 * differ by less, through the windows' overlap, and that of two like beads has a half. */
static const double AMBIGUOUS_SECOND_PEAK = 0.7;

/* A quick look: whether the first or the last member has a second peak that may hold others. */
spx_status has_second_peak(rigid_search *self, bool *found);

/* Settles between each member's peaks, or flags it. */
spx_status resolve_ambiguity(rigid_search *self);

#endif
