/* The force on a tethered bead, from its sideways variance. See docs/force.md. */
#ifndef SUBPIX_FORCE_H
#define SUBPIX_FORCE_H

#include "image.h"
#include "option.h"

/* Start from spx_force_defaults(), and give the radius and one of the first two. Lengths are in
 * any one unit. */
typedef struct spx_force_params {
    double tether_length; /* its extension; NaN */
    double z_surface;     /* or z where that would be 0; NaN */
    double bead_radius;   /* NaN */
    double temperature;   /* K; 298.15 */
    double exposure;      /* s; 0 */
    double viscosity;     /* mPa s, or NaN (the default) for water's */
    int axis;             /* 0 for x or 1 for y: the one along the magnetic field */
    uint64_t reserved[16];
} spx_force_params;

/* What is kept of one bead's trace. Start from zeros. */
typedef struct spx_force_sums {
    int64_t frames, steps, first_frame, last_frame;
    double sums[16];
} spx_force_sums;

typedef struct spx_force_result {
    double force, uncertainty;  /* pN; one standard deviation */
    double extension, variance; /* in the unit of the lengths; the variance as measured */
    double blur;                /* the share of the true variance that the exposure leaves */
    int64_t frames;
    uint32_t flag; /* SPX_FLAG_ bits */
    uint64_t reserved[8];
} spx_force_result;

SPX_API spx_force_params spx_force_defaults(void);
SPX_API const spx_option *spx_force_options(void);

/* Adds a trusted position. Frames must rise, and may have gaps. */
SPX_API void spx_force_add(spx_force_sums *sums, int64_t frame, double sideways, double z);

/* `metres` is the unit of the lengths, and `interval` the seconds a frame or NaN. */
SPX_API spx_status spx_force_estimate(const spx_force_sums *sums, const spx_force_params *params,
                                      double metres, double interval, spx_force_result *result);

#endif
