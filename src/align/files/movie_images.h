/* The images that are written of a movie, each with all its channels: the sum, the aligned frames,
 * and the sums of the even and the odd frames. */
#ifndef SUBPIX_ALIGN_FILES_MOVIE_IMAGES_H
#define SUBPIX_ALIGN_FILES_MOVIE_IMAGES_H

#include "align/files/movie_files.h"
#include "align/files/movie_kind.h"
#include "align/files/planner.h"

/* Start from zeros, and set the fields up to `interval`. */
typedef struct movie_images {
    char (*paths)[PATH_MAX];
    planner *planner;
    movie_kind kind;
    int channels, measured_channel;
    double pixel_size; /* angstrom, after binning */
    double interval;   /* seconds from one frame to the next */

    spx_stack *aligned;
    int64_t count;
    bool has_gap, has_trusted;
    spx_image half; /* the size of the next */
    float *halves;  /* [even, odd][channel][pixel] */
    spx_stack *sum; /* if it is left with the planner's writer */
} movie_images;

/* Refuses a format that cannot hold the channels. */
spx_status movie_images_check(const movie_images *self);

/* Whether the file has its rows in another order than the frames as they are aligned. */
bool is_written_reversed(const movie_images *self, int file);

/* Takes in the plans' last run, of these frames. */
spx_status movie_images_add(movie_images *self, const spx_image *frames, const uint32_t *flags,
                            int count, bool is_last);

/* Of one plan. If no frame is trusted, it is the sum of the frames as they came. */
spx_status movie_images_sum(const movie_images *self, spx_align *plan, spx_image *sum);

/* Leaves the sum of one channel with the planner's writer, after which the plan may take another
 * movie. */
spx_status movie_images_begin_sum(movie_images *self);

/* Completes all the files, the sum last. */
spx_status movie_images_save(movie_images *self);

void movie_images_free(movie_images *self);

#endif
