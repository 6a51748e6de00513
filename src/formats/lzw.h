/* TIFF's LZW (TIFF 6.0, section 13), which is how counting cameras' movies are saved. */
#ifndef SUBPIX_FORMATS_LZW_H
#define SUBPIX_FORMATS_LZW_H

#include "base/common.h"

/* So many bytes after the stored ones must be readable. */
enum { LZW_SLACK = 4 };

/* Fills `bytes` of the target. Returns false if the codes end early, or are not as the standard has
 * them. */
bool lzw_decode(const uint8_t *stored, size_t count, uint8_t *target, size_t bytes);

#endif
