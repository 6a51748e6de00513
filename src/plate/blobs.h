/* The round patches of an image that are brighter or darker than their surroundings. */
#ifndef SUBPIX_PLATE_BLOBS_H
#define SUBPIX_PLATE_BLOBS_H

#include "base/common.h"
#include "subpix/image.h"

enum { OFF_LATTICE = -1 };

typedef struct blob {
    double at[2];     /* px */
    double spread[3]; /* the second moments xx, xy and yy */
    double area;
    double contrast; /* between its middle and its surroundings, in the image's values */
    double triangularity, squareness; /* 0 for an ellipse, and about 0.4 or more for that shape */

    /* These are set when a lattice takes it. The second level's sites lie at halves. */
    int level; /* 0, 1 or OFF_LATTICE */
    double site[2];
    double steps[2][2]; /* px to the next dot, along each axis of the lattice */
    double usual_area;  /* of the dots around it */
    bool is_known;      /* to lie on a sound lattice, which it would only grow again as a seed */
} blob;

/* Start from zeros, and free `blobs`. They are in the order of their x. */
typedef struct blob_list {
    blob *blobs;
    int count, capacity;
} blob_list;

/* An image after a slight blur, and its sums for the local threshold. */
typedef struct plate_picture {
    int width, height;
    float *pixels;
    int tiles[2];
    double (*sums)[3]; /* the count, the values and their squares, over the tiles above and left */
    uint8_t *marks;
    int *pending;
} plate_picture;

/* The caller frees the picture even after a failure. */
spx_status picture_create(plate_picture *self, const spx_image *image);
void picture_free(plate_picture *self);

/* `sign` is 1 for bright blobs and -1 for dark ones. They stand out from what lies within `reach`
 * px. Those that the border cuts are left out. */
spx_status find_blobs(const plate_picture *picture, int sign, int reach, blob_list *list);

/* Measures each blob to a fraction of a pixel, and drops those that cannot be. */
void refine_blobs(const plate_picture *picture, blob_list *list);

/* Turns an offset in px into one in which the blob is a circle of radius 1. */
void undo_foreshortening(const blob *own, const double offset[2], double round[2]);

#endif
