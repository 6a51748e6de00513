/* The force on a tethered bead, from its sideways motion. See docs/force.md. */
#ifndef SUBPIX_FORCE_H
#define SUBPIX_FORCE_H

#include "image.h"
#include "option.h"

enum { SPX_AXIS_X, SPX_AXIS_Y, SPX_AXIS_AUTO };
enum { SPX_FIT_NONE, SPX_FIT_WLC };

/* Start from spx_force_defaults(). Give the radius, and one of the first two unless each bead has
 * its own. Lengths are in any one unit. */
typedef struct spx_force_params {
    double tether_length; /* its extension; NaN */
    double z_surface;     /* or z where that would be 0; NaN */
    double bead_radius;   /* NaN */
    double temperature;   /* K; 298.15 */
    double exposure;      /* s, or NaN (the default) if it is not known */
    double viscosity;     /* mPa s, or NaN (the default) for water's */
    int axis;             /* SPX_AXIS_: the one along the magnetic field; auto */
    int fit;              /* SPX_FIT_: the model of each bead's force-extension curve; none */
    int z_down;           /* z falls as a bead rises; 0 */
    uint64_t reserved[15];
} spx_force_params;

SPX_API spx_force_params spx_force_defaults(void);

/* The first two options are tether_length and z_surface. */
SPX_API const spx_option *spx_force_options(void);

typedef struct spx_force_sample {
    int64_t frame;
    float x, y, z; /* NaN where they were not measured */
    uint32_t flag; /* SPX_FLAG_ bits */
} spx_force_sample;

/* One bead's positions. Frames rise from 0 or more, and may have gaps. */
typedef struct spx_force_trace {
    const spx_force_sample *samples;
    int64_t count;
} spx_force_trace;

/* Frames during which the magnets stand still. */
typedef struct spx_plateau {
    int64_t first, end; /* `end` is the frame after the last */
} spx_plateau;

/* Start from zeros, and fill in the first four. */
typedef struct spx_force_input {
    const spx_force_trace *traces;
    int beads;
    double metres;   /* in the unit of the lengths */
    double interval; /* seconds a frame, or NaN */

    /* One of these three may stand in for the params' length or surface. The arrays have a value
     * for each bead, which is NaN if it is not known. */
    const double *tether_lengths, *z_surfaces;
    int finds_surfaces; /* from each bead's lowest z */

    /* Without either, the whole recording is one plateau. */
    const spx_plateau *plateaus; /* in time order, and not overlapping */
    int plateau_count;
    int finds_plateaus;

    int threads; /* 0 for one a core */
    uint64_t reserved[16];
} spx_force_input;

#define SPX_FORCE_POINTS 64

/* The one-sided power spectrum along the field, without the lines that were left out of the fit. It
 * is in Hz and squared lengths a Hz; without an interval, a frame counts as a second. */
typedef struct spx_force_spectrum {
    int count;
    float frequency[SPX_FORCE_POINTS], measured[SPX_FORCE_POINTS], fitted[SPX_FORCE_POINTS];
} spx_force_spectrum;

/* The worm-like chain that fits a bead's forces. Everything is NaN unless the fit is trusted. */
typedef struct spx_chain {
    double contour_length, contour_uncertainty;
    double persistence_length, persistence_uncertainty;
    double extension[SPX_FORCE_POINTS], force[SPX_FORCE_POINTS]; /* points on its curve; pN */
    uint64_t reserved[8];
} spx_chain;

typedef struct spx_force_result {
    double force, uncertainty;  /* pN; one standard deviation */
    double extension, variance; /* in the unit of the lengths; the variance as measured */
    double blur;                /* the share of the true variance that the exposure leaves */
    int64_t frames;
    uint32_t flag; /* SPX_FLAG_ bits */

    /* The rest is from spx_force_measure() alone. */
    double misfit; /* of the spectrum: chi squared for each degree of freedom */
    double drag;   /* as fitted, over that of a sphere at this height */
    double noise;  /* of the tracking: one standard deviation */
    const spx_force_spectrum *spectrum;
    const spx_chain *chain; /* the bead's, or NULL if none was asked for */
    uint64_t reserved[3];
} spx_force_result;

typedef struct spx_forces {
    int beads, plateau_count;
    const spx_plateau *plateaus;
    const spx_force_result *results; /* [bead][plateau] */
    double field_angle;              /* degrees from x towards y */
    uint64_t reserved[8];
} spx_forces;

/* Fits each bead's spectrum on each plateau, and logs why forces are flagged. The result does not
 * refer to the input, and the caller destroys it. */
SPX_API spx_status spx_force_measure(const spx_force_input *input, const spx_force_params *params,
                                     spx_forces **forces);
SPX_API void spx_forces_destroy(spx_forces **forces);

/* A running estimate, to show while a recording goes on. It keeps a few sums in place of the trace,
 * so it takes tracking noise, hum and uneven drift for the bead's own motion. Start from zeros. */
typedef struct spx_force_sums {
    int64_t frames, steps, first_frame, last_frame;
    double sums[16];
} spx_force_sums;

/* Adds a trusted position along the field. Frames must rise, and may have gaps. */
SPX_API void spx_force_add(spx_force_sums *sums, int64_t frame, double sideways, double z);

/* `metres` is the unit of the lengths, and `interval` the seconds a frame or NaN. An exposure that
 * is not known counts as 0. */
SPX_API spx_status spx_force_estimate(const spx_force_sums *sums, const spx_force_params *params,
                                      double metres, double interval, spx_force_result *result);

#endif
