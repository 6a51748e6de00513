/* Windows and OS/2 bitmaps: a palette of 1, 4 or 8 bits, plain or run-length coded, or BGR. */
#include <stdlib.h>
#include <string.h>

#include "formats/format.h"

enum { FILE_HEADER = 14, OS2_HEADER = 12, WINDOWS_HEADER = 40, BEST_RUN_RATIO = 128 };
enum { PLAIN, RUNS_OF_8, RUNS_OF_4, BIT_FIELDS };
enum { END_OF_ROW, END_OF_IMAGE, JUMP };

typedef struct bitmap {
    frame_shape shape;
    raster stored;
    uint32_t coding;
    float palette[PALETTE_SIZE];
} bitmap;

static bool recognises(const decoder *input) {
    return memcmp(input->head, "BM", 2) == 0;
}

static uint32_t field(const decoder *input, int place, int bytes) {
    return (uint32_t)read_number(input->head + place, bytes, false);
}

/* Indices past the end of a short palette are black. */
static spx_status read_palette(const decoder *input, uint32_t header, bitmap *self) {
    const size_t entry = header == OS2_HEADER ? 3 : 4, start = (size_t)FILE_HEADER + header;
    const size_t used = header == OS2_HEADER ? 0 : field(input, 46, 4);
    const size_t room = self->stored.start > start ? (self->stored.start - start) / entry : 0;
    const size_t count =
        MIN(MIN(used ? used : PALETTE_SIZE, room), 1U << self->stored.samples.bits);
    uint8_t colours[4 * PALETTE_SIZE];
    if (count == 0)
        return FAIL(SPX_ERROR_INPUT, "it is a BMP without its palette; save it again");
    TRY(read_at(input, start, count * entry, colours));
    for (size_t i = 0; i < count; i++)
        self->palette[i] =
            (float)luma(colours[i * entry + 2], colours[i * entry + 1], colours[i * entry]);
    self->stored.samples.palette = self->palette;
    return SPX_OK;
}

static bool is_known_coding(const decoder *input, uint32_t coding, int bits) {
    switch (coding) {
    case PLAIN:
        return bits == 1 || bits == 4 || bits == 8 || bits == 24 || bits == 32;
    case RUNS_OF_8:
        return bits == 8;
    case RUNS_OF_4:
        return bits == 4;
    case BIT_FIELDS:
        return bits == 32 && field(input, 54, 4) == 0xff0000 && field(input, 58, 4) == 0xff00 &&
               field(input, 62, 4) == 0xff;
    default:
        return false;
    }
}

static bool has_runs(const bitmap *self) {
    return self->coding == RUNS_OF_8 || self->coding == RUNS_OF_4;
}

static spx_status read_header(const decoder *input, bitmap *self) {
    const uint32_t header = field(input, FILE_HEADER, 4);
    const bool os2 = header == OS2_HEADER;
    if (!os2 && header < WINDOWS_HEADER)
        return FAIL(SPX_ERROR_INPUT, "it is a BMP with a damaged header; copy it again");
    const int64_t width = os2 ? (int64_t)field(input, 18, 2) : (int32_t)field(input, 18, 4);
    const int64_t height = os2 ? (int64_t)field(input, 20, 2) : (int32_t)field(input, 22, 4);
    const int bits = (int)field(input, os2 ? 24 : 28, 2);
    *self = (bitmap){.coding = os2 ? PLAIN : field(input, 30, 4),
                     .stored = {.start = field(input, 10, 4), .bottom_up = height > 0}};
    if (!is_known_coding(input, self->coding, bits))
        return FAIL(SPX_ERROR_INPUT,
                    "it is a BMP of %d bits and compression %u, which cannot be read; save it with "
                    "8 or 24 bits",
                    bits, self->coding);
    if (self->stored.start < (uint64_t)FILE_HEADER + header)
        return FAIL(SPX_ERROR_INPUT, "it is a BMP whose pixels overlap its header; copy it again");
    sample_format *samples = &self->stored.samples;
    *samples = bits > 8 ? (sample_format){.bits = 8, .channels = bits / 8, .colour = BGR}
                        : (sample_format){.bits = bits, .channels = 1};
    if (bits <= 8)
        TRY(read_palette(input, header, self));
    TRY(make_shape(width, llabs(height), samples, &self->shape));
    const size_t row_bytes = stored_row_bytes(samples, (size_t)width);
    self->stored.stride = ROUND_UP(row_bytes, 4);
    const uint64_t bytes = self->stored.stride * (size_t)(self->shape.height - 1) + row_bytes;
    TRY(check_claim(input, self->stored.start + (has_runs(self) ? 2 : bytes), 1));
    return check_claim(input, bytes, BEST_RUN_RATIO);
}

/* Expands runs into one index a pixel, in stored order. Pixels that are jumped over keep index 0.
 */
static bool expand_runs(const bitmap *self, const uint8_t *next, const uint8_t *end,
                        uint8_t *indices) {
    const int64_t width = self->shape.width, height = self->shape.height;
    const int per_byte = self->coding == RUNS_OF_4 ? 2 : 1;
    int64_t x = 0, y = 0;
    while (y < height && end - next >= 2) {
        const bool repeated = next[0] > 0;
        const int count = repeated ? next[0] : next[1];
        const uint8_t *values = next + (repeated ? 1 : 2);
        const int length = repeated || count < JUMP ? 0
                           : count == JUMP          ? 2
                                                    : ROUND_UP(CEIL_DIV(count, per_byte), 2);
        if (end - next < 2 + length)
            return false;
        next += 2 + length;
        if (repeated || count > JUMP) {
            for (int i = 0; i < count && x < width; i++, x++) { /* runs may cover the padding */
                const uint8_t byte = values[repeated ? 0 : i / per_byte];
                indices[y * width + x] = per_byte == 1 ? byte : i % 2 ? byte & 15 : byte >> 4;
            }
        } else if (count == END_OF_IMAGE) {
            return true;
        } else {
            x = count == JUMP ? x + values[0] : 0;
            y += count == JUMP ? values[1] : 1;
        }
    }
    return y >= height;
}

static spx_status decode_runs(decoder *input, const bitmap *self, frame_shape wanted,
                              void *pixels) {
    const size_t width = (size_t)wanted.width, height = (size_t)wanted.height;
    const size_t coded = MIN(input->size - self->stored.start, 4 * (width + 2) * height);
    TRY(reserve_scratch(input, width * height + coded));
    uint8_t *indices = input->scratch, *runs = indices + width * height;
    memset(indices, 0, width * height);
    TRY(read_at(input, self->stored.start, coded, runs));
    if (!expand_runs(self, runs, runs + coded, indices))
        return FAIL(SPX_ERROR_INPUT, "it is cut short; copy it again");
    const sample_format samples = {.bits = 8, .channels = 1, .palette = self->palette};
    for (size_t y = 0; y < height; y++)
        convert_row(&samples, indices + (self->stored.bottom_up ? height - 1 - y : y) * width,
                    wanted.width, wanted.type, (char *)pixels + y * width * wanted.type);
    return SPX_OK;
}

static spx_status probe(decoder *input, file_layout *layout) {
    bitmap self;
    TRY(read_header(input, &self));
    layout->shape = self.shape;
    layout->frames = 1;
    return SPX_OK;
}

static spx_status decode(decoder *input, const file_layout *layout, int frame, frame_shape wanted,
                         void *pixels) {
    (void)layout, (void)frame;
    bitmap self;
    TRY(read_header(input, &self));
    TRY(check_shape(self.shape, wanted));
    return has_runs(&self) ? decode_runs(input, &self, wanted, pixels)
                           : read_raster(input, &self.stored, wanted, pixels);
}

const image_format bmp_format = {"BMP", "bmp", recognises, probe, decode, IS_GENERAL};
