/* The headers of an ImageJ hyperstack. ImageJ finds all images from the first, and so needs them
 * end to end, which libtiff does not write. */
#ifndef SUBPIX_SINK_HYPERSTACK_H
#define SUBPIX_SINK_HYPERSTACK_H

#include "base/common.h"

/* Where the first image starts. The images are floats, with channels varying fastest. */
enum { HYPERSTACK_START = 1024 };

typedef struct hyperstack {
    int width, height, channels;
    int64_t times;
    double pixel_size, interval; /* angstrom and seconds, or 0 */
} hyperstack;

/* Writes them around the images that the file holds. Returns 0 or errno. */
int write_hyperstack_headers(const hyperstack *self, int file);

#endif
