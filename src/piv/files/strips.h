/* Shares the strips of a plane among a few threads, so that statistics keep up with a GPU. */
#ifndef SUBPIX_PIV_FILES_STRIPS_H
#define SUBPIX_PIV_FILES_STRIPS_H

#include "base/common.h"

/* Places are worked on in strips, which stay in the cache. The parts do not depend on the number of
 * cores, so neither does the rounding of what is summed over them. */
enum { STRIP = 64, PARTS = 4 };

/* It gets the places from `first` to `end`, which are whole strips. */
typedef void part_work(void *context, int part, size_t first, size_t end);

/* Returns when all the parts are done. */
void work_in_parts(size_t length, part_work *work, void *context);

/* Asks for the strip that follows, since the processor cannot follow so many fields by itself. */
static inline void prefetch_next_strip(const float *strip) {
    for (size_t i = 0; i < STRIP * sizeof *strip; i += ALIGNMENT)
        __builtin_prefetch((const char *)(strip + STRIP) + i);
}

#endif
