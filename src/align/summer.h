/* The running sum of aligned frames, and the images that come out of a plan. */
#ifndef SUBPIX_ALIGN_SUMMER_H
#define SUBPIX_ALIGN_SUMMER_H

#include "align/movie.h"

typedef struct summer {
    const movie *movie;
    sum_setup setup;
    canvas canvas; /* of padded frames */
    const fft *binned;
    device_memory cropped, plain, weighted, squared_weights;
    int64_t frames, first_frame;
    double level;
} summer;

spx_status summer_create(summer *self, const movie *frames);

/* Adds the movie's trusted frames. To start again, set `frames` to 0. */
spx_status summer_add(summer *self, bool is_local);

/* The plain mean so far, unbinned, into the movie's template. */
spx_status summer_template(const summer *self);

/* Each writes a binned image to `target`. */
spx_status summer_sum(const summer *self, device_memory target);
spx_status summer_render(const summer *self, const movie_frame *frame, bool is_local,
                         device_memory target);

#endif
