/* The rows of a PNG that is not interlaced, decoded several times faster than libpng does. */
#ifndef SUBPIX_FORMATS_PNG_ROWS_H
#define SUBPIX_FORMATS_PNG_ROWS_H

#include "formats/format.h"

/* `place` is where the first IDAT chunk starts. Returns false if anything is amiss with the file,
 * or there is no memory to hold it whole. */
bool read_png_rows(decoder *input, uint64_t place, const sample_format *samples, frame_shape wanted,
                   void *pixels);

#endif
