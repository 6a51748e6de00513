/* A bead's sideways motion along one direction, at even steps of time. */
#ifndef SUBPIX_FORCE_SWING_H
#define SUBPIX_FORCE_SWING_H

#include "force/statistics.h"

/* With the gaps between them, this many samples still fit an int. */
enum { MOST_SAMPLES = 1 << 27 };

typedef struct swing {
    double *values; /* about a straight line, and NaN in gaps; the caller frees them */
    int count;
    int frames, pairs;            /* values that are not NaN, and those that follow another */
    double variance, correlation; /* the second is between neighbours */
    uint32_t flags;               /* of the frames that were left out */
} swing;

/* `angle` is in degrees from x towards y. Frames lie a multiple of `stride` apart. */
spx_status make_swing(const spx_force_trace *trace, double angle, int64_t stride, bool needs_z,
                      swing *self);

/* Whether the bead moves as much throughout. `relaxation` is its time to relax, in steps. */
spx_status check_steadiness(const swing *self, double relaxation, bool *is_steady);

#endif
