/* Movie alignment: the drift of each frame, and the sum without it. See docs/align.md.
 *
 * Every frame is measured against all the others, so a plan takes them at once and has no queue.
 * Use it from one thread at a time. */
#ifndef SUBPIX_ALIGN_H
#define SUBPIX_ALIGN_H

#include "image.h"
#include "option.h"

#define SPX_ALIGN_MAX_FRAMES 4000

typedef struct spx_align spx_align;

enum { SPX_FLIP_NONE, SPX_FLIP_X, SPX_FLIP_Y };
enum { SPX_300_KV, SPX_200_KV, SPX_120_KV, SPX_100_KV };

/* Start from spx_align_defaults(). spx_align_options() describes the fields up to `gain_flip`, and
 * `binning` as the option "bin". */
typedef struct spx_align_params {
    double b_factor;   /* px^2: frequency f in cycles a pixel counts exp(-B f^2); 100 */
    double max_shift;  /* px, or NaN (the default) for no limit */
    int patches[2];    /* across and down, for local motion; 0, 0 for none */
    int fixed_pattern; /* 1 (the default) discounts the detector's, and all else that is still */
    double hot_pixels; /* standard deviations; 6, or 0 to repair none */
    int bin;           /* a whole factor, which multiplies `binning`; 1 */
    double dose;       /* electrons a square angstrom and frame, or NaN (the default) */
    double pixel_size; /* angstrom, which `dose` needs, or NaN (the default) */
    int voltage;       /* SPX_300_KV */
    int gain_turn;     /* quarter turns clockwise, with y down... */
    int gain_flip;     /* ...and then SPX_FLIP_ */

    /* A frame becomes (raw - dark) x gain. Each may be NULL, and is copied by the plan. A pixel
     * whose gain is not a positive number is repaired. */
    const spx_image *dark, *gain;
    int leave_on_device; /* 1 gives images as arrays, and not in host memory; 0 */
    double binning;      /* 1 to 16, and a ratio of small numbers such as 1.5 or 1.333; 1 */
    uint64_t reserved[31];
} spx_align_params;

/* A value for each frame. The plan owns the memory, until its next run. */
typedef struct spx_align_result {
    int count;
    const float *dx, *dy; /* px that the content moved since the movie's first trusted frame */
    const float *score;   /* height of the correlation peak, in standard deviations of its noise */
    const uint32_t *flag; /* a flagged frame has NaN for its drift, and is left out of the sum */
    int is_local;         /* 1 if local motion was fitted and undone too */
    int repaired_pixels;
    void *reserved[8];
} spx_align_result;

SPX_API spx_align_params spx_align_defaults(void);
SPX_API const spx_option *spx_align_options(void);

/* Compiles and allocates for up to `frames` at once, which take 6 bytes a pixel each. NULL params
 * are the defaults. */
SPX_API spx_status spx_align_create(spx_device *device, int width, int height, spx_pixel type,
                                    int frames, const spx_align_params *params, spx_align **align);

/* Where the plan runs, which under "auto" may not be the device it was made on. Do not close it. */
SPX_API spx_device *spx_align_device(const spx_align *align);

/* Aligns the movie's next `count` frames to each other and to the sum so far, adds them to it, and
 * waits. A view with neither data nor an array stands for a frame that was lost. A pixel that is
 * NaN was not recorded. An infinite one gives SPX_ERROR_INPUT and leaves the sum as it was. */
SPX_API spx_status spx_align_run(spx_align *align, const spx_image *frames, int count,
                                 spx_align_result *result);

/* As spx_align_run(), but it measures nothing: the frames get the motion and the flags of the last
 * run of `leader`, a plan for the same size. They are that run's frames in another channel. */
SPX_API spx_status spx_align_follow(spx_align *align, const spx_align *leader,
                                    const spx_image *frames, int count);

/* Forgets the movie, so that the next run starts another. */
SPX_API void spx_align_reset(spx_align *align);

/* Each gives corrected, binned floats, valid until the next of these calls: the sum of the trusted
 * frames, weighted by dose if there is one, or SPX_EMPTY without any; the sum of all frames as they
 * came; and a frame of the last run without its motion, or if it is flagged, as it came. */
SPX_API spx_status spx_align_sum(spx_align *align, spx_image *sum);
SPX_API spx_status spx_align_unaligned_sum(spx_align *align, spx_image *sum);
SPX_API spx_status spx_align_frame(spx_align *align, int index, spx_image *frame);

/* How far the content at (x, y) of the unbinned sum had moved in a frame of the last run: its drift
 * and its local motion. */
SPX_API spx_status spx_align_motion(const spx_align *align, int index, double x, double y,
                                    double *dx, double *dy);

/* Writes x and y of each pixel that the last run repaired, row after row. `count` is that run's
 * `repaired_pixels`. */
SPX_API spx_status spx_align_repaired(const spx_align *align, int *positions, int count);

/* Frees the plan and clears the handle. */
SPX_API void spx_align_destroy(spx_align **align);

#endif
