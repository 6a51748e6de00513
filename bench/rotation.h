/* Images in pinned memory that are taken in turn, too many for any cache. Each has a copy on the
 * device. */
#ifndef SUBPIX_BENCH_ROTATION_H
#define SUBPIX_BENCH_ROTATION_H

#include <stdbool.h>

#include "bench.h"

typedef struct rotation {
    spx_device *device;
    spx_image shape;
    int count, next;
    void **pinned;
    spx_array **arrays; /* over the same memory */
    bool resident;      /* which of the two a plan is given */
    char *pageable;     /* if not NULL, copies that are given in place of the pinned images */
} rotation;

/* Repeats the `distinct` images that follow each other in `first`'s memory. */
rotation make_rotation(spx_device *device, spx_image first, int distinct);
void add_pageable_copies(rotation *self);
void free_rotation(rotation *self);

spx_image next_image(rotation *self);

/* A job for time_jobs(): the upload of one image. */
void upload_images(void *images, int count);

bool needs_uploads(const rotation *self);

#endif
