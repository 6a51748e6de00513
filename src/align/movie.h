/* The frames that a plan holds, corrected, and what is known of each. */
#ifndef SUBPIX_ALIGN_MOVIE_H
#define SUBPIX_ALIGN_MOVIE_H

#include "align/intake.h"
#include "subpix/align.h"

#include "align/stages.h"

typedef struct movie_frame {
    device_memory pixels;
    bool is_lost;
    bool has_flash;       /* by a flash, and so left out of the template */
    float level;          /* its mean */
    int nan_border[2][2]; /* lines of NaN before and after the picture, along x and y */
    float still_gain;     /* how bright the still layer is in it */
    double drift[2];
    float local[2][SPACE_TERMS];
    uint32_t flag;
} movie_frame;

/* A transform, with memory for both its sides that any stage may use between transforms. */
typedef struct fft_grid {
    const fft *transform;
    device_memory pixels, spectrum;
} fft_grid;

typedef struct movie {
    workspace *work;
    int size[2];
    spx_pixel type;
    int capacity, count;
    movie_frame *frames;
    float pattern_power; /* the variance of the detector's fixed pattern */
    int repaired_pixels;

    int64_t frames_before;   /* of the movie, in earlier runs */
    device_memory unshifted; /* the sum of all that were not lost... */
    double unshifted_level;  /* ...and of their levels */

    /* The mean of the earlier runs' trusted frames, aligned. */
    device_memory template;
    int64_t template_frames;

    /* The first trusted frame of all, whose drift is 0. Only later runs have it. */
    movie_frame first_frame;
    bool has_first_frame;

    /* What stands still before the specimen. A later run keeps it until it finds another. */
    device_memory still;
    float still_level;
    bool has_still;

    const spx_align_params *params;
    intake intake;
    device_memory dark, gain, defects, totals;
    device_memory halves[2]; /* which are scratch once the frames are loaded */
    device_memory changes;   /* each pixel's squared steps from frame to frame, added up */
    float change_limit;      /* above which a pixel is left out of the measurement, or 0 */
    device_memory gap_counts;
    float *sums, *line_gaps;
} movie;

spx_status fft_grid_create(workspace *work, int width, int height, fft_grid *created);

/* The caller has set `params` and the fields up to `capacity`, and destroys the intake. */
spx_status movie_create(movie *self);

/* Takes the next frames in, after the caller has set the counts of earlier ones. `scratch` holds a
 * frame with a border. */
spx_status movie_load(movie *self, const spx_image *images, int count, device_memory scratch);

spx_status clear_floats(const workspace *work, int width, int height, device_memory memory);

/* Adds `factor` times the values to the sum. The extent is in floats. */
spx_status add_floats(const workspace *work, place extent, double factor, device_memory values,
                      device_memory sum);

#endif
