/* The tracking noise that a recording's beads have in common, and the stiffness that follows.
 *
 * One spectrum may not tell noise from a stiffer tether. But the beads of a recording are tracked
 * about equally well, so each fit is weighted by the noise that all the others make likely. */
#ifndef SUBPIX_FORCE_NOISE_H
#define SUBPIX_FORCE_NOISE_H

#include "force/axis_fit.h"

enum { NOISE_LEVELS = 24 };

/* Start from zeros, and give `metres`. */
typedef struct shared_noise {
    double metres;                        /* in the unit of the lengths */
    double log_likelihoods[NOISE_LEVELS]; /* of each typical noise */
} shared_noise;

void add_to_shared_noise(shared_noise *self, const axis_fit *fit);

typedef struct axis_estimate {
    double log_variance, spread; /* of the bead's true variance; 95% lies within twice the spread */
    double noise, diffusion, span;
} axis_estimate;

/* The fit must have been added. If `noise` is NULL, any variance of the noise is as likely. */
axis_estimate estimate_axis(const axis_fit *fit, const shared_noise *noise);

#endif
