/* The header of a binary PGM or PPM image, in a file or a pipe. */
#ifndef SUBPIX_FORMATS_PGM_H
#define SUBPIX_FORMATS_PGM_H

#include "formats/format.h"

typedef struct pgm_header {
    frame_shape shape;
    sample_format samples;
    size_t stride;
} pgm_header;

/* Takes bytes from `next`, which gives -1 at the end, up to the first pixel. SPX_EMPTY means that
 * only white space was left. */
spx_status read_pgm_header(int (*next)(void *context), void *context, pgm_header *header);

#endif
