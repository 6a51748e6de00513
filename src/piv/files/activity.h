/* Where a recording shows particles, judged from a few of its frames. */
#ifndef SUBPIX_PIV_FILES_ACTIVITY_H
#define SUBPIX_PIV_FILES_ACTIVITY_H

#include "base/common.h"
#include "subpix/image.h"

/* Frames are looked at in cells of 2 x 2 px. A cell learns of others as far as ACTIVITY_BLUR. */
enum { CELL = 2, ACTIVITY_BLUR = 4 };

/* Each plane has a mean square for the neighbourhood of each cell, summed over the samples. */
typedef struct activity {
    int columns, rows;
    bool has_8_bits, needs_change;
    int samples;
    float *detail;  /* at the scale of particles */
    float *signal;  /* the part of that which counts as particles */
    float *noise;   /* what the signal would be if it were white noise */
    float *scratch; /* the rest is only for the work */
} activity;

/* With `needs_change`, only what later frames do not share with the first counts as particles, and
 * otherwise all their detail does. The caller frees it even after a failure. */
spx_status activity_create(activity *self, const spx_image *frame, bool needs_change);
void activity_free(activity *self);

/* The frames are lit alike, and lie far apart in time. */
void activity_add(activity *self, const spx_image *frames, int count);

/* Sets the cells without particles to 1, and the others to 0. */
spx_status find_empty_cells(activity *self, uint8_t *cells);

#endif
