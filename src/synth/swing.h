/* Brownian motion in a well, as a camera sees it. */
#ifndef SUBPIX_SYNTH_SWING_H
#define SUBPIX_SYNTH_SWING_H

#include "synth/random.h"

enum { STEPS = 32 };

/* Returns where a particle in a harmonic well is after `span` relaxation times. Positions are in
 * units of their standard deviation. */
static inline double relax(double position, double span, uint64_t *state) {
    return position * exp(-span) + sqrt(-expm1(-2 * span)) * random_normal(state);
}

/* Moves on by one frame, and returns the mean over its exposure. */
static inline double expose(double *position, double frame_span, double exposure, uint64_t *state) {
    double sum = 0;
    for (int step = 0; step < STEPS; step++) {
        sum += *position / 2;
        *position = relax(*position, frame_span * exposure / STEPS, state);
        sum += *position / 2;
    }
    *position = relax(*position, frame_span * (1 - exposure), state);
    return sum / STEPS;
}

#endif
