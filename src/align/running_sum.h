/* The running sum of aligned frames, and the images that come out of a plan. */
#ifndef SUBPIX_ALIGN_RUNNING_SUM_H
#define SUBPIX_ALIGN_RUNNING_SUM_H

#include "align/movie.h"

typedef struct running_sum {
    const movie *movie;
    sum_setup setup;
    fft_grid grid; /* of padded frames */
    const fft *binned;
    device_memory cropped, plain, weighted, squared_weights;
    device_memory
        artefacts; /* what still layers, restless pixels and flashes have put into `plain` */
    bool is_local; /* the last run */
    bool has_artefacts, artefacts_pending; /* the latter if the last run's part is not in it yet */
    int64_t frames, first_frame;
    double level;
} running_sum;

spx_status running_sum_create(running_sum *self, const movie *frames);

/* Adds the movie's trusted frames. To start again, set `frames` to 0. */
spx_status running_sum_add(running_sum *self, bool is_local);

/* The plain mean so far, unbinned and without the clutter, into the movie's template. Call it
 * while the movie still holds the last run's frames. */
spx_status running_sum_template(running_sum *self);

/* Each writes a binned image to `target`. */
spx_status running_sum_sum(const running_sum *self, device_memory target);
spx_status running_sum_render(const running_sum *self, const movie_frame *frame, bool is_local,
                              device_memory target);

#endif
