/* Locates a bead in each of many small regions, in x, y and z. See docs/beads.md.
 *
 * One thread may submit while another fetches. Otherwise use a plan from one thread at a time. */
#ifndef SUBPIX_TRACK_H
#define SUBPIX_TRACK_H

#include "image.h"
#include "option.h"

#define SPX_TRACK_MIN_SIDE 16
#define SPX_TRACK_MAX_SIDE 256

typedef struct spx_track spx_track;
typedef struct spx_zlut spx_zlut;

/* How x and y are found. */
enum { SPX_TRACK_QI, SPX_TRACK_COM, SPX_TRACK_XCOR1D, SPX_TRACK_GAUSS2D };

/* Start from spx_track_defaults(). spx_track_options() gives the ranges. Names are QTrk's. */
typedef struct spx_track_params {
    int method;              /* SPX_TRACK_QI */
    int downsample;          /* pixels are averaged in squares of 2 to this power; 0 */
    double com_bgcorrection; /* standard deviations that a pixel's mass is cut by; 1 */

    int qi_iterations;          /* 4 */
    double qi_angstep_factor;   /* spokes of one iteration over those of the one before; 2 */
    double qi_minradius;        /* of the first ring, px; 1 */
    double qi_radial_coverage;  /* rings a pixel; 1.5 */
    double qi_angular_coverage; /* spokes a pixel of the outermost ring; 0.7 */
    double qi_roi_coverage;     /* its radius over half the shorter side; 1 */

    /* Likewise for the profile, which also tells whether there is a bead; 1, 2, 0.7, 1 */
    double zlut_minradius, zlut_radial_coverage, zlut_angular_coverage, zlut_roi_coverage;

    int xc1_profile_length, xc1_profile_width, xc1_iterations; /* 128 px, 32 px, 4 */
    int gauss2d_iterations;                                    /* 6 */
    double gauss2d_sigma;                                      /* px; 4 */

    /* Creating a plan copies these three. Each may be NULL. A table of one bead serves all. */
    const spx_zlut *zlut;
    /* A pixel becomes (pixel + offset_factor * offset) * gain_factor * gain. The images are in host
     * memory, and are either whole frames, or with `per_bead` a region for each bead, one below
     * the other. */
    const spx_image *gain, *offset;
    double gain_factor, offset_factor; /* 1, 1 */
    int per_bead;                      /* 0 */

    double z_factor;       /* multiplies z, to correct for the refractive index; 1 */
    int keep_profiles;     /* 1 gives each result its profile, to build a table from; 0 */
    int batch_size;        /* regions a launch, or 0 (the default) for 8 MiB of them */
    int queue_depth;       /* batches in flight on each device; 4 */
    double submit_timeout; /* how long a submit waits for another thread's fetch; 0 */
    uint64_t reserved[64];
} spx_track_params;

/* What a region is of. It comes back with the result. */
typedef struct spx_track_job {
    int64_t frame;
    double timestamp;
    int bead;      /* from 0; chooses the table */
    int left, top; /* where the region's first pixel is in its frame */
    int reserved;
} spx_track_job;

typedef struct spx_track_result {
    spx_track_job job;
    double x, y;            /* in the frame, px */
    double z;               /* in the table's units; NaN without a table, or outside it */
    float guess_x, guess_y; /* the centre of mass that the fit started from */
    float mean;             /* of the region's corrected pixels */
    float match;            /* correlation of its profile with the table at z */
    uint32_t flag;          /* SPX_FLAG_ bits */
    float precision;        /* of x or y as noise limits it, px; it errs high for a lopsided bead */
    const float *profile;   /* with keep_profiles: each ring's mean, or NaN if it lies outside */
} spx_track_result;

SPX_API spx_track_params spx_track_defaults(void);
SPX_API const spx_option *spx_track_options(void);

/* Compiles and allocates all that regions of this size need. NULL params are the defaults. */
SPX_API spx_status spx_track_create(spx_device *device, int width, int height, spx_pixel type,
                                    const spx_track_params *params, spx_track **track);

/* The same on several devices, which take batches in turn. */
SPX_API spx_status spx_track_create_shared(spx_device *const *devices, int device_count, int width,
                                           int height, spx_pixel type,
                                           const spx_track_params *params, spx_track **track);

/* Where the plan runs, or NULL past its last device. Do not close it. */
SPX_API spx_device *spx_track_device(const spx_track *track, int index);

/* The most regions that a batch holds. */
SPX_API int spx_track_batch_size(const spx_track *track);

/* Measures one region and waits. Nothing submitted may be waiting to be fetched. */
SPX_API spx_status spx_track_run(spx_track *track, const spx_image *region,
                                 const spx_track_job *job, spx_track_result *result);

/* Each submit takes all of its regions or, with SPX_FULL, none. A batch starts when it is full.
 *
 * This one copies a region, so its pixels may be reused at once. */
SPX_API spx_status spx_track_submit(spx_track *track, const spx_image *region,
                                    const spx_track_job *job);

/* Copies a region around each of `count` positions (x, y, x, y...), for beads 0 to count - 1.
 * A region that would cross the frame's edge is moved inside. */
SPX_API spx_status spx_track_submit_frame(spx_track *track, const spx_image *frame,
                                          const double *positions, int count, int64_t number,
                                          double timestamp);

/* Starts on `count` regions that lie one below the other, as a batch of their own and without a
 * copy. The pixels must stay as they are until the batch is fetched. */
SPX_API spx_status spx_track_submit_stack(spx_track *track, const spx_image *regions,
                                          const spx_track_job *jobs, int count);

/* Starts a batch that is not yet full. A fetch does that too, if no other is in flight. */
SPX_API spx_status spx_track_flush(spx_track *track);

/* The oldest batch's results, in the order submitted; SPX_TIMEOUT if it is not ready, SPX_EMPTY if
 * there is none. The plan owns them, until its next fetch or run. */
SPX_API spx_status spx_track_fetch(spx_track *track, double timeout,
                                   const spx_track_result **results, int *count);

/* Waits for batches in flight, frees the plan and clears the handle. */
SPX_API void spx_track_destroy(spx_track **track);

#endif
