/* Views of images, and the flags that every result carries.
 *
 * x runs right and y down. (0, 0) is the centre of the first stored pixel. */
#ifndef SUBPIX_IMAGE_H
#define SUBPIX_IMAGE_H

#include "array.h"

#define SPX_MAX_SIDE 65535
#define SPX_MAX_PIXELS (1 << 29)

/* Each value is the pixel's size in bytes. */
typedef enum spx_pixel { SPX_U8 = 1, SPX_U16 = 2, SPX_F32 = 4 } spx_pixel;

/* A view owns nothing. Set either `data` or `array`. Pixels are aligned to their size. */
typedef struct spx_image {
    const void *data; /* host memory */
    int width, height;
    size_t stride; /* bytes from one row to the next; 0 if rows follow without a gap */
    spx_pixel type;
    spx_array *array; /* device memory... */
    size_t offset;    /* ...and the first pixel's byte offset in it */
} spx_image;

/* A flag of 0 means measured and trusted. A value that was neither measured nor replaced is NaN. */
enum {
    SPX_FLAG_REPLACED = 1,      /* the value comes from its neighbours */
    SPX_FLAG_MASKED = 2,        /* left out at the user's request */
    SPX_FLAG_NO_SIGNAL = 4,     /* nothing there to measure */
    SPX_FLAG_AT_EDGE = 8,       /* the object leaves its region */
    SPX_FLAG_OUT_OF_RANGE = 16, /* the best match lies at the end of the search */
    SPX_FLAG_NOT_CONVERGED = 32,
    SPX_FLAG_OUTLIER = 64,       /* the measurement failed validation */
    SPX_FLAG_NO_REFERENCE = 128, /* what it is measured against was lost */
};

#endif
