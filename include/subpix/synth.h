/* Particle images with a known answer, for trials, tests and benchmarks. */
#ifndef SUBPIX_SYNTH_H
#define SUBPIX_SYNTH_H

#include "image.h"
#include "option.h"

enum {
    SPX_FLOW_VORTEX,  /* a Lamb-Oseen vortex at the centre, its core a sixth of the shorter side */
    SPX_FLOW_UNIFORM, /* the same shift everywhere */
    SPX_FLOW_WAVE,    /* u varies as a sine of y, 128 px long */
};

/* Start from spx_synth_piv_defaults(). Light is in counts, scaled by 200 for 16-bit pixels. */
typedef struct spx_synth_piv_params {
    int width, height; /* 512, 512 */
    int flow;          /* SPX_FLOW_VORTEX */
    int seed;          /* 0 */
    double amplitude;  /* greatest displacement of the vortex or wave, px; 5 */
    double dx, dy;     /* the uniform shift, px; 3.25, -1.5 */
    double density;    /* particles a pixel; 0.04 */
    double diameter;   /* of a particle's image at 1/e^2, px; 2.6 */
    double noise;      /* standard deviation, counts; 2 */
    double lost;       /* share of the particles that each frame lacks; 0.05 */
    uint64_t reserved[16];
} spx_synth_piv_params;

SPX_API spx_synth_piv_params spx_synth_piv_defaults(void);
SPX_API const spx_option *spx_synth_piv_options(void);

/* Draws a pair into two buffers of width x height pixels. */
SPX_API spx_status spx_synth_piv(const spx_synth_piv_params *params, spx_pixel type, void *first,
                                 void *second);

/* The true displacement of a particle whose path has its midpoint at (x, y). */
SPX_API void spx_synth_piv_truth(const spx_synth_piv_params *params, double x, double y, double *u,
                                 double *v);

#endif
