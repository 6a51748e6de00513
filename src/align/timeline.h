/* Helpers that visit a registration's slots in order of time, and that keep a copy of their fits
 * while a few slots are worked on. */
#ifndef SUBPIX_ALIGN_TIMELINE_H
#define SUBPIX_ALIGN_TIMELINE_H

#include <string.h>

#include "align/registration.h"

/* Returns the slot at a position in time. The template, if there is one, is at position 0. */
static inline int slot_at(const registration *search, int position) {
    return (position + search->movie->count) % search->slot_count;
}

static inline void keep_fits(const registration *search, slot_fit *kept) {
    memcpy(kept, search->fits, (size_t)search->slot_count * sizeof *kept);
}

static inline void restore_fits(registration *search, const slot_fit *kept) {
    memcpy(search->fits, kept, (size_t)search->slot_count * sizeof *kept);
}

/* Adds `move` to every drift from position `from` to the end (`way` 1) or to the start (-1). */
static inline void move_rest(const registration *search, slot_fit *kept, int from, int way,
                             const double move[2]) {
    for (int position = from; position >= 0 && position < search->slot_count; position += way)
        for (int axis = 0; axis < 2; axis++)
            kept[slot_at(search, position)].drift[axis] += move[axis];
}

#endif
