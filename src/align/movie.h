/* The chunk of a movie that is on the device: its corrected frames, and what is known of each. */
#ifndef SUBPIX_ALIGN_MOVIE_H
#define SUBPIX_ALIGN_MOVIE_H

#include "align/intake.h"
#include "subpix/align.h"

#include "align/stages.h"

typedef struct movie_frame {
    device_memory pixels;
    bool is_lost;                /* it could not be read */
    bool has_flash;              /* such a frame is left out of the template */
    bool is_halved;              /* its slot of the halved frames holds it as it is */
    float level;                 /* its mean */
    int nan_border[2][2];        /* lines of NaN before and after the picture, along x and y */
    float still_gain;            /* how bright the still layer is in it */
    double drift[2];             /* px, right and down */
    float local[2][SPACE_TERMS]; /* the factors of its local motion along x and y, in px */
    uint32_t flag;
} movie_frame;

/* An FFT with a buffer for its image and one for its spectrum. Between transforms, any stage may
 * use them as scratch. */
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

    int64_t frames_before;   /* how many frames the earlier chunks had */
    device_memory unshifted; /* the unaligned sum of all frames that were not lost */
    double unshifted_level;  /* the sum of their levels */

    /* The aligned mean of the trusted frames of earlier chunks. */
    device_memory template;
    int64_t template_frames;

    /* The movie's first trusted frame, whose drift is 0. It is set from the second chunk on. */
    movie_frame first_frame;
    bool has_first_frame;

    /* The still layer: what does not move with the specimen. A later chunk keeps it until it finds
     * another. */
    device_memory still;
    float still_level;
    bool has_still;

    device_memory halved; /* a frame for each slot, as windows.h has it, if they are halved */

    const spx_align_params *params;
    intake intake;
    device_memory dark, gain, defects, totals;
    device_memory halves[2]; /* the sums of the chunk's two halves; scratch after loading */
    device_memory changes;   /* each pixel's squared steps from frame to frame, added up */
    float change_limit;      /* pixels whose `changes` exceed it are not measured; 0 for none */
    device_memory gap_counts;
    float *sums, *line_gaps;
} movie;

spx_status fft_grid_create(workspace *work, fft_spec spec, fft_grid *created);

/* The caller has set `params` and the fields up to `capacity`, and destroys the intake. */
spx_status movie_create(movie *self);

/* Loads and corrects the next chunk. The caller has set `frames_before` and `template_frames`.
 * `scratch` must hold a frame with a border of one pixel. */
spx_status movie_load(movie *self, const spx_image *images, int count, device_memory scratch);

/* Writes x and y of each of the `repaired_pixels`. */
spx_status movie_list_defects(const movie *self, int *positions);

spx_status clear_floats(const workspace *work, int width, int height, device_memory memory);

/* Adds `factor` times the values to the sum. The extent is in floats. */
spx_status add_floats(const workspace *work, place extent, double factor, device_memory values,
                      device_memory sum);

#endif
