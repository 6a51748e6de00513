/* From samples as a file stores them to our pixels. Values are never rescaled. */
#ifndef SUBPIX_FORMATS_SAMPLES_H
#define SUBPIX_FORMATS_SAMPLES_H

#include "base/common.h"
#include "subpix/image.h"

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

enum { PALETTE_SIZE = 256 };

typedef enum sample_kind { UNSIGNED_SAMPLES, SIGNED_SAMPLES, FLOAT_SAMPLES } sample_kind;
typedef enum colour_order { GREY, RGB, BGR } colour_order;

typedef struct sample_format {
    sample_kind kind;
    int bits;        /* unsigned samples of under 16 bits are packed, highest bit first */
    bool big_endian; /* of whole bytes */
    int channels;    /* samples a pixel; those after the colour, such as alpha, are dropped */
    colour_order colour;
    size_t plane_gap; /* bytes from one channel's row to the next's; 0 if they are interleaved */
    bool inverted;    /* 0 is white */
    const float *palette; /* the luma of each index, or NULL */
    bool low_bits_first;  /* is for HALF_BYTES alone */
} sample_format;

/* Electron counts of 4 bits, with the left pixel in the low half of a byte. */
#define HALF_BYTES ((sample_format){.bits = 4, .channels = 1, .low_bits_first = true})

/* Rec. 601, exact for a grey. */
static inline double luma(double red, double green, double blue) {
    return (299 * red + 587 * green + 114 * blue) / 1000;
}

/* The value of an IEEE 754 number of 16, 32 or 64 bits. */
double float_of_bits(uint64_t word, int bits);

/* An unsigned number of up to 8 bytes. */
static inline uint64_t read_number(const uint8_t *bytes, int count, bool big_endian) {
    uint64_t value = 0;
    for (int i = 0; i < count; i++)
        value = value << 8 | bytes[big_endian ? i : count - 1 - i];
    return value;
}

/* Fails for a kind and size of sample that convert_row() does not take. */
spx_status check_samples(const sample_format *format);

/* The narrowest type that holds every value. */
spx_pixel pixel_type_of(const sample_format *format);

/* Whether stored rows are pixels of that type already. */
bool is_native(const sample_format *format, spx_pixel type);

/* Bytes in a row of one plane. */
size_t stored_row_bytes(const sample_format *format, size_t width);

/* `type` is pixel_type_of() or wider. */
void convert_row(const sample_format *format, const void *row, int width, spx_pixel type,
                 void *pixels);

#endif
