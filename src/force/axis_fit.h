/* What a bead's motion along one direction says of its stiffness. */
#ifndef SUBPIX_FORCE_AXIS_FIT_H
#define SUBPIX_FORCE_AXIS_FIT_H

#include "force/swing.h"

enum { NOISE_POINTS = 32 };

/* Lengths are in the traces' unit. The first three are as in a `spectrum`. */
typedef struct axis_conditions {
    double exposure, exposure_diffusion, diffusion;
    double seconds; /* of a step */
} axis_conditions;

/* The best fit for one amount of tracking noise. */
typedef struct noise_point {
    double noise; /* one standard deviation */
    double likelihood;
    double log_variance, spread; /* of the bead's true variance */
    double diffusion, span;      /* as in spectrum_model.h */
} noise_point;

typedef struct axis_fit {
    bool is_fitted; /* or else the bead has too few frames, or does not move */
    int frames;
    uint32_t flags;        /* of the frames that were left out */
    double variance;       /* as measured */
    double level;          /* that without drift and hum */
    double level_spread;   /* relative */
    double misfit, excess; /* chi squared a degree of freedom; its standard deviations above 1 */
    bool is_explained;     /* the model fits, and little had to be left out */
    bool has_right_drag;
    double drag_pull;   /* on the log variance, by an expected drag that the spectrum disputes */
    double drag_error;  /* the logarithm of the fitted drag over the expected one */
    double drag_spread; /* of that */
    bool is_white;      /* noise and drift would fit as well without any bead */
    bool is_steady;

    /* Noise and stiffness can stand in for each other, so each likely noise has its own fit. */
    noise_point points[NOISE_POINTS];
} axis_fit;

/* `shown` may be NULL. */
spx_status fit_axis(const swing *motion, const axis_conditions *conditions, axis_fit *self,
                    spx_force_spectrum *shown);

#endif
