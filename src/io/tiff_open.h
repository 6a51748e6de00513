/* libtiff, with its messages kept off the terminal. */
#ifndef SUBPIX_IO_TIFF_OPEN_H
#define SUBPIX_IO_TIFF_OPEN_H

#include <tiffio.h>

typedef struct tiff_file {
    TIFF *tiff;
    char problem[256]; /* the first error since this was emptied */
} tiff_file;

/* Opens a duplicate of the descriptor. `self` must stay where it is; `tiff` is NULL on failure. */
void tiff_open(tiff_file *self, int file, const char *mode);

#endif
