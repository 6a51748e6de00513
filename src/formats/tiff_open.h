/* libtiff, with its messages kept off the terminal. */
#ifndef SUBPIX_FORMATS_TIFF_OPEN_H
#define SUBPIX_FORMATS_TIFF_OPEN_H

#include <tiffio.h>

typedef struct tiff_file {
    TIFF *tiff;
    char problem[256]; /* the first error since this was emptied */
    int file;
    uint64_t position;
    uint64_t first_page; /* where libtiff is told that it is, or 0 for the truth */
    uint8_t magic[4];
} tiff_file;

/* `self` must stay where it is, and the descriptor open; `tiff` is NULL on failure. Reading starts
 * at the directory at `first_page`, unless that is 0. libtiff's own way to move to a page walks all
 * the others, and remembers them. */
void tiff_open(tiff_file *self, int file, const char *mode, uint64_t first_page);

#endif
