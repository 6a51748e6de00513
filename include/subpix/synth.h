/* Images with a known answer, for trials, tests and benchmarks. */
#ifndef SUBPIX_SYNTH_H
#define SUBPIX_SYNTH_H

#include "image.h"
#include "option.h"
#include "plate.h"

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

/* Two cameras, 0 and 1, on either side of a jet that crosses a light sheet. Lengths are in mm.
 * Start from spx_synth_stereo_defaults(); spx_synth_stereo_options() describes the fields. */
typedef struct spx_synth_stereo_params {
    int width, height, seed;
    double angle, amplitude, sheet[3];
    uint64_t reserved[16];
} spx_synth_stereo_params;

#define SPX_SYNTH_SPACING 5

SPX_API spx_synth_stereo_params spx_synth_stereo_defaults(void);
SPX_API const spx_option *spx_synth_stereo_options(void);
SPX_API spx_camera_model spx_synth_stereo_camera(const spx_synth_stereo_params *params, int camera);

/* Each draws what a camera sees: a plate with that spacing at `z`, or frame 0 or 1 of a pair. */
SPX_API spx_status spx_synth_plate(const spx_synth_stereo_params *params, int camera, double z,
                                   spx_pixel type, void *pixels);
SPX_API spx_status spx_synth_stereo(const spx_synth_stereo_params *params, int camera, int frame,
                                    spx_pixel type, void *pixels);

SPX_API void spx_synth_stereo_truth(const spx_synth_stereo_params *params, double x, double y,
                                    double motion[3]);

/* Tethered beads in a row, of which bead 0 is stuck to the surface. Lengths are in micrometres.
 * Start from spx_synth_beads_defaults(); spx_synth_beads_options() describes the fields. */
typedef struct spx_synth_beads_params {
    int beads, frames, seed;
    double tether_force, tether_length, bead_radius, temperature;
    double scale, dt, exposure, drift;
    double photons, contrast, wavelength;
    int scan; /* tether_force is then the highest, and tether_length the longest contour length */
    uint64_t reserved[15];
} spx_synth_beads_params;

/* The truth of one bead on one plateau of a scan. */
typedef struct spx_synth_plateau {
    int first, end; /* frames */
    double force, extension, contour_length, persistence_length;
    double surface; /* its z, in a table from a stack in which z is the height of the focus */
    uint64_t reserved[4];
} spx_synth_plateau;

#define SPX_SYNTH_PLATEAUS 7

SPX_API spx_synth_plateau spx_synth_scan(const spx_synth_beads_params *params, int bead,
                                         int plateau);

SPX_API spx_synth_beads_params spx_synth_beads_defaults(void);
SPX_API const spx_option *spx_synth_beads_options(void);

/* The size of a frame, px. */
SPX_API void spx_synth_beads_size(const spx_synth_beads_params *params, int *width, int *height);

/* Where the beads are, averaged over each exposure: [frame][bead][x, y, z], with z from the
 * surface. */
SPX_API spx_status spx_synth_tethers(const spx_synth_beads_params *params, double *places);

/* Draws `count` beads at [bead][x, y, z], with the noise of that frame. The background is 100 in
 * 8-bit pixels, and else the number of photons. */
SPX_API spx_status spx_synth_beads(const spx_synth_beads_params *params, const double *places,
                                   int count, int frame, const spx_image *target);

/* A specimen that drifts and swells, seen by a counting detector. Start from
 * spx_synth_movie_defaults(); spx_synth_movie_options() describes the fields. */
typedef struct spx_synth_movie_params {
    int width, height, frames, seed;
    double counts, contrast, travel, swell, pattern;
    uint64_t reserved[16];
} spx_synth_movie_params;

SPX_API spx_synth_movie_params spx_synth_movie_defaults(void);
SPX_API const spx_option *spx_synth_movie_options(void);

/* Draws `count` frames from `first` on, one after the other. */
SPX_API spx_status spx_synth_movie(const spx_synth_movie_params *params, int first, int count,
                                   spx_pixel type, void *pixels);

/* How far what frame 0 shows at (x, y) has moved in that frame. */
SPX_API void spx_synth_movie_truth(const spx_synth_movie_params *params, int frame, double x,
                                   double y, double *dx, double *dy);

/* Draws the image that evens out the pixels' responses. */
SPX_API void spx_synth_movie_gain(const spx_synth_movie_params *params, float *gain);

/* Two copies of a scene. Start from spx_synth_focus_defaults(); spx_synth_focus_options() describes
 * the fields. */
typedef struct spx_synth_focus_params {
    int width, height, seed;
    double blur, balance, angle, photons;
    uint64_t reserved[16];
} spx_synth_focus_params;

SPX_API spx_synth_focus_params spx_synth_focus_defaults(void);
SPX_API const spx_option *spx_synth_focus_options(void);

/* Draws a frame for each distance in px, one after the other. */
SPX_API spx_status spx_synth_focus(const spx_synth_focus_params *params, const double *distances,
                                   int count, spx_pixel type, void *pixels);

#endif
