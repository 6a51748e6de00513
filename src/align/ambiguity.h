/* Frames whose correlation has more than one high peak, because the specimen is a lattice or
 * because they match only by chance. */
#ifndef SUBPIX_ALIGN_AMBIGUITY_H
#define SUBPIX_ALIGN_AMBIGUITY_H

#include "align/attempt.h"

/* A frame is ambiguous if its second peak has this share of the first one's height. The peaks of a
 * lattice, which differ only through the windows' overlap, lie above it. Two equal beads give a
 * second peak of one half, which lies below. */
static const double AMBIGUOUS_SECOND_PEAK = 0.7;

/* A quick test of the first and last members, for a second peak that other frames may be stuck
 * on. */
spx_status has_second_peak(rigid_search *self, bool *found);

/* Decides between each member's peaks, or flags the member if it cannot. */
spx_status resolve_ambiguity(rigid_search *self);

#endif
