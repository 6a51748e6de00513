/* The spectrum of a tethered bead as a camera records it, and its fit by maximum likelihood. Time
 * is in steps of the trace, and a length is in units of the trace's standard deviation. */
#ifndef SUBPIX_FORCE_SPECTRUM_MODEL_H
#define SUBPIX_FORCE_SPECTRUM_MODEL_H

#include "force/statistics.h"

/* The bead's true variance is kT over the stiffness, and its diffusion kT over the drag. The others
 * are the strengths of white tracking noise and of two kinds of drift: a random walk, whose power
 * falls as 1 / f^2, and flicker, whose power falls as 1 / f. */
enum { LOG_VARIANCE, LOG_DIFFUSION, NOISE, DRIFT, FLICKER, PARAMETERS };

enum { MOST_BINS = 320 };

/* Neighbouring terms of the cosine transform. */
typedef struct spectrum_bin {
    int first, end;
    double count;   /* of independent terms */
    double power;   /* their mean square */
    double versine; /* their mean of 1 - cos(angular frequency) */
} spectrum_bin;

typedef struct spectrum {
    spectrum_bin bins[MOST_BINS];
    int bin_count;

    /* The transform is of x[t] - whitening x[t - 1]. Gaps leave only a share `coherence` of its
     * spectrum in place, and spread the rest evenly, as `leak`. */
    double whitening, coherence, leak;

    double exposure;           /* the share of a step that it lasts, at most */
    double exposure_diffusion; /* if the step is not known, the diffusion in an exposure; or NaN */
    double diffusion;          /* what the drag of a sphere gives, or NaN */
    double diffusion_spread;   /* of its logarithm */
} spectrum;

typedef struct spectrum_fit {
    double values[PARAMETERS];
    double spreads[PARAMETERS]; /* standard deviations of those that were free */
    double cost;                /* -2 log likelihood, which differs between fits as chi squared */
} spectrum_fit;

/* What the parameters give for the recorded positions. */
typedef struct recorded_motion {
    double rate, span;           /* the step and the exposure, over the relaxation time */
    double variance, covariance; /* with the noise; between neighbouring steps */
    double loss;                 /* the share of the covariance that each further step takes off */
    double drift, flicker;
} recorded_motion;

recorded_motion motion_of(const spectrum *self, const double *values);

/* The factor by which the whitening changes the power. */
double whitening_gain(const spectrum *self, double versine);

/* The expected square of a term of the transform. */
double expected_power(const spectrum *self, const recorded_motion *motion, double versine);

/* Improves the parameters whose bits are set in `varied`, and keeps the others. */
void fit_spectrum(const spectrum *self, unsigned varied, spectrum_fit *fit);

#endif
