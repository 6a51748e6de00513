/* The running sum of aligned frames, and the images that come out of a plan. */
#ifndef SUBPIX_ALIGN_RUNNING_SUM_H
#define SUBPIX_ALIGN_RUNNING_SUM_H

#include "align/geometry.h"
#include "align/movie.h"

typedef struct running_sum {
    const movie *movie;
    sum_setup setup;
    fft_grid grid; /* of padded frames */
    bin_ratio ratio;
    const fft *binned;
    float *host_spectrum; /* only for a ratio that is not whole */
    device_memory cropped, plain, weighted, squared_weights;
    /* The part of `plain` that comes from still layers, flickering pixels and flashes. */
    device_memory artefacts;
    bool is_local;                         /* whether the last chunk had local motion */
    bool has_artefacts, artefacts_pending; /* pending: the last chunk's are not added yet */
    int64_t frames, first_frame;
    double level;
} running_sum;

spx_status running_sum_create(running_sum *self, const movie *frames);

/* Adds the movie's trusted frames. To start again, set `frames` to 0. */
spx_status running_sum_add(running_sum *self, bool is_local);

/* Writes the mean so far to the movie's template: unbinned, without dose weights and without the
 * artefacts. Call it while the movie still holds the last chunk's frames. */
spx_status running_sum_template(running_sum *self);

/* Each writes a binned image to `target`. */
spx_status running_sum_sum(const running_sum *self, device_memory target);
spx_status running_sum_render(const running_sum *self, const movie_frame *frame, bool is_local,
                              device_memory target);

#endif
