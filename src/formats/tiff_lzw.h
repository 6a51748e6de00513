/* The strips and tiles of a TIFF page with LZW, decoded several times faster than libtiff does. */
#ifndef SUBPIX_FORMATS_TIFF_LZW_H
#define SUBPIX_FORMATS_TIFF_LZW_H

#include "formats/format.h"
#include "formats/tiff_open.h"

/* Gives the first `bytes` of a block, which are whole rows, as libtiff would. Returns false for one
 * that is compressed otherwise, unusual or damaged. That is left to libtiff, which can name a
 * fault. */
bool read_lzw_block(decoder *input, TIFF *tiff, uint32_t block, void *target, size_t bytes);

#endif
