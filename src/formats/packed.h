/* Frames of 10-bit or 12-bit samples in one stream, highest bit first. Rows are not padded, so
 * they need not start at a whole byte. */
#ifndef SUBPIX_FORMATS_PACKED_H
#define SUBPIX_FORMATS_PACKED_H

#include "formats/format.h"

static inline uint64_t packed_bytes(uint64_t samples, int bits) {
    return CEIL_DIV(samples * (uint64_t)bits, 8);
}

/* The wanted type is SPX_U16 or wider. */
spx_status read_packed(decoder *input, uint64_t start, int bits, frame_shape wanted, void *pixels);

/* For the opposite order of bits. It reads up to UNPACK_SLACK bytes beyond the last sample. */
enum { UNPACK_SLACK = 8 };
void unpack_12_bits_low_first(const uint8_t *bytes, size_t count, uint16_t *samples);

#endif
