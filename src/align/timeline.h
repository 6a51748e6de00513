/* A registration's slots in the order of time, and a copy of their fits that outlasts work on a
 * few.
 */
#ifndef SUBPIX_ALIGN_TIMELINE_H
#define SUBPIX_ALIGN_TIMELINE_H

#include <string.h>

#include "align/registration.h"

/* The template comes first. */
static inline int slot_at(const registration *search, int position) {
    return (position + search->movie->count) % search->slot_count;
}

static inline void keep_fits(const registration *search, slot_fit *kept) {
    memcpy(kept, search->fits, (size_t)search->slot_count * sizeof *kept);
}

static inline void restore_fits(registration *search, const slot_fit *kept) {
    memcpy(search->fits, kept, (size_t)search->slot_count * sizeof *kept);
}

/* Adds the move to the drifts from a position on, going one way. */
static inline void move_rest(const registration *search, slot_fit *kept, int from, int way,
                             const double move[2]) {
    for (int position = from; position >= 0 && position < search->slot_count; position += way)
        for (int axis = 0; axis < 2; axis++)
            kept[slot_at(search, position)].drift[axis] += move[axis];
}

#endif
