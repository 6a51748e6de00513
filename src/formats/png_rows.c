#include "formats/png_rows.h"

#include <libdeflate.h>
#include <string.h>

enum { WORD = 4, CHUNK_FRAME = 3 * WORD /* its length, its type and its checksum */ };
enum { NO_FILTER, SUB, UP, AVERAGE, PAETH };

/* Most filters make each byte wait for the one to its left, and for the one above. So a band of
 * rows is undone together, one in each lane of a vector, and each a byte behind the row above it.
 */
enum { BAND_ROWS = 32, STRETCH = 256, WIDEST_PIXEL = 8, HISTORY = WIDEST_PIXEL + 1 };

/* A byte of the row above the band, and then one of each of its rows. */
typedef uint8_t diagonal[1 + BAND_ROWS];

/* Moves the contents of the IDAT chunks together, and returns their size, or 0 if one is damaged.
 */
static size_t join_chunks(uint8_t *bytes, size_t count) {
    size_t joined = 0;
    for (size_t at = 0; count - at >= CHUNK_FRAME;) {
        const uint8_t *type = bytes + at + WORD, *contents = type + WORD;
        const size_t length = read_number(bytes + at, WORD, true);
        if (memcmp(type, "IDAT", WORD) != 0)
            break;
        if (length > count - at - CHUNK_FRAME ||
            libdeflate_crc32(0, type, WORD + length) != read_number(contents + length, WORD, true))
            return 0;
        memmove(bytes + joined, contents, length);
        joined += length;
        at += CHUNK_FRAME + length;
    }
    return joined;
}

static inline int16_t distance(int16_t a, int16_t b) {
    return (int16_t)(MAX(a, b) - MIN(a, b));
}

/* Paeth's filter takes whichever neighbour is nearest to left + above - corner, in that order if
 * there is a tie. */
static inline int16_t guess_of(int16_t filter, int16_t left, int16_t above, int16_t corner) {
    const int16_t from_left = distance(above, corner), from_above = distance(left, corner);
    const int16_t from_corner = distance((int16_t)(left + above), (int16_t)(2 * corner));
    const int16_t other = from_above <= from_corner ? above : corner;
    const int16_t nearest = from_left <= MIN(from_above, from_corner) ? left : other;
    const int16_t mean = (int16_t)((left + above) >> 1);
    return (int16_t)((left & -(filter == SUB)) | (above & -(filter == UP)) |
                     (mean & -(filter == AVERAGE)) | (nearest & -(filter == PAETH)));
}

static void unfilter_diagonal(const int16_t *filters, const uint8_t *lefts, const uint8_t *aboves,
                              const uint8_t *corners, uint8_t *restrict own) {
    _Pragma("GCC unroll 1") for (int i = 0; i < BAND_ROWS; i++) own[i] =
        (uint8_t)(own[i] + guess_of(filters[i], lefts[i], aboves[i], corners[i]));
}

/* `above` is the row before the band, which starts with its filter like each of the band's. `step`
 * is the bytes of a pixel, or 1 if that is less. */
static bool unfilter_band(uint8_t *above, int rows, ptrdiff_t stride, int step) {
    const ptrdiff_t count = stride - 1;
    int16_t filters[BAND_ROWS] = {0}, highest = NO_FILTER;
    for (int row = 0; row < rows; row++) {
        filters[row] = above[(1 + row) * stride];
        highest = MAX(highest, filters[row]);
    }
    diagonal held[HISTORY + STRETCH] = {0}, *own = held + HISTORY;
    for (ptrdiff_t start = 0; highest != NO_FILTER && start < count + rows; start += STRETCH) {
        for (int row = 0; row <= rows; row++)
            for (ptrdiff_t i = MAX(row - start, 0); i < MIN(STRETCH, count + row - start); i++)
                own[i][row] = above[row * stride + 1 + start + i - row];
        for (int i = 0; i < STRETCH; i++)
            unfilter_diagonal(filters, own[i - step] + 1, own[i - 1], own[i - 1 - step],
                              own[i] + 1);
        for (int row = 1; row <= rows; row++)
            for (ptrdiff_t i = MAX(row - start, 0); i < MIN(STRETCH, count + row - start); i++)
                above[row * stride + 1 + start + i - row] = own[i][row];
        memcpy(held, held + STRETCH, HISTORY * sizeof *held);
    }
    return highest <= PAETH;
}

static bool inflate(const uint8_t *stored, size_t in_bytes, uint8_t *target, size_t out_bytes) {
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    const bool is_whole =
        inflater && libdeflate_zlib_decompress(inflater, stored, in_bytes, target, out_bytes,
                                               NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return is_whole;
}

/* The scratch holds a row of zeros, the image's rows, each after the number of its filter, and the
 * rest of the file. */
bool read_png_rows(decoder *input, uint64_t place, const sample_format *samples, frame_shape wanted,
                   void *pixels) {
    const size_t count = stored_row_bytes(samples, (size_t)wanted.width), stride = 1 + count;
    const size_t bytes = stride * (size_t)wanted.height, rest = input->size - place;
    if (rest > 2 * bytes + HEAD_BYTES || reserve_scratch(input, stride + bytes + rest) != SPX_OK)
        return false;
    uint8_t *row = (uint8_t *)memset(input->scratch, 0, stride) + stride, *stored = row + bytes;
    if (read_at(input, place, rest, stored) != SPX_OK ||
        !inflate(stored, join_chunks(stored, rest), row, bytes))
        return false;
    for (int y = 0; y < wanted.height; y++, row += stride) {
        if (y % BAND_ROWS == 0 &&
            !unfilter_band(row - stride, MIN(BAND_ROWS, wanted.height - y), (ptrdiff_t)stride,
                           (int)stored_row_bytes(samples, 1)))
            return false;
        convert_row(samples, row + 1, wanted.width, wanted.type,
                    (char *)pixels + (size_t)y * (size_t)wanted.width * wanted.type);
    }
    return true;
}
