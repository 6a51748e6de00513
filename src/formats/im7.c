/* LaVision's .im7: a header, the planes of every frame in one packing, and then records. */
#include <libdeflate.h>
#include <lz4.h>
#include <stdlib.h>

#include "formats/camera_file.h"
#include "formats/im7_differences.h"
#include "formats/im7_records.h"
#include "formats/packed.h"

enum { VERSION = 0, PACK = 2, FORMAT = 4, SPARSE = 6, WIDTH = 8, HEIGHT = 12, PLANES = 16 };
enum { FRAMES = 20, HEADER_BYTES = 256, MOST_IMAGES = 1 << 16 };
enum { PACK_PLAIN = 0, PACK_DIFFERENCES = 1, PACK_ZLIB = 2, PACK_12_BITS = 3, PACK_LZ4 = 20 };

/* The most bytes that one stored byte can stand for. */
enum { BEST_DIFFERENCES_RATIO = 4, BEST_ZLIB_RATIO = 1032, BEST_LZ4_RATIO = 255 };

enum { GROUP = 4, GROUP_BYTES = 6, ROWS_AT_ONCE = 32 };

typedef struct im7 {
    int pack, images;
    sample_format samples;
    size_t row_bytes;
    uint64_t image_bytes;      /* as stored, or once zlib or LZ4 is undone */
    uint64_t start, end;       /* of the stored pixels */
    difference_state states[]; /* at the start of each image, for that packing alone */
} im7;

/* There is no magic number. */
static bool recognises(const decoder *input) {
    return has_extension(input->path, "im7");
}

static spx_status read_samples(const uint8_t *head, sample_format *samples) {
    static const struct {
        int format, bits;
        sample_kind kind;
    } formats[] = {{-2, 8, UNSIGNED_SAMPLES},
                   {-3, 32, FLOAT_SAMPLES},
                   {-4, 16, UNSIGNED_SAMPLES},
                   {-5, 64, FLOAT_SAMPLES},
                   {-21, 32, SIGNED_SAMPLES}};
    const int format = (int16_t)u16_at(head + FORMAT), pack = u16_at(head + PACK);
    const bool holds_words = pack == PACK_DIFFERENCES || pack == PACK_12_BITS;
    if (u16_at(head + VERSION) || u16_at(head + SPARSE))
        return FAIL(SPX_ERROR_INPUT,
                    "it is sparse, or not an IM7 file of a known version; export it as TIFF");
    if (format > 0)
        return FAIL(SPX_ERROR_INPUT, "it holds vectors, not images");
    const bool is_known = pack <= PACK_12_BITS || pack == PACK_LZ4;
    for (int i = 0; is_known && i < LENGTH(formats); i++) {
        if (formats[i].format == format && (!holds_words || formats[i].kind == UNSIGNED_SAMPLES)) {
            *samples =
                (sample_format){formats[i].kind, holds_words ? 16 : formats[i].bits, false, 1};
            return SPX_OK;
        }
    }
    return FAIL(SPX_ERROR_INPUT,
                "its pixels (format %d, packing %d) are not of a kind that can be read; export it "
                "as grey TIFF",
                format, pack);
}

static spx_status read_header(const decoder *input, file_layout *layout) {
    const uint8_t *head = input->head;
    im7 self = {u16_at(head + PACK), .start = HEADER_BYTES};
    TRY(check_claim(input, HEADER_BYTES, 1));
    TRY(read_samples(head, &self.samples));
    TRY(make_shape((int32_t)u32_at(head + WIDTH), (int32_t)u32_at(head + HEIGHT), &self.samples,
                   &layout->shape));
    const uint64_t images = (uint64_t)u32_at(head + PLANES) * u32_at(head + FRAMES);
    if (images < 1 || images > MOST_IMAGES)
        return FAIL(SPX_ERROR_INPUT, "its header claims %llu images, outside the limits of 1 to %d",
                    (unsigned long long)images, MOST_IMAGES);
    const size_t width = (size_t)layout->shape.width;
    self.images = (int)images;
    self.row_bytes = self.pack == PACK_12_BITS
                         ? width / GROUP * GROUP_BYTES + width % GROUP * sizeof(uint16_t)
                         : stored_row_bytes(&self.samples, width);
    self.image_bytes = self.row_bytes * (size_t)layout->shape.height;
    layout->planes = (int)u32_at(head + PLANES);
    const size_t states = self.pack == PACK_DIFFERENCES ? images : 0;
    layout->details = malloc(sizeof self + states * sizeof *self.states);
    if (!layout->details)
        return OUT_OF_MEMORY();
    *(im7 *)layout->details = self;
    return SPX_OK;
}

/* Nothing says where an image ends, so they are all decoded once. A small preview comes first. */
static spx_status survey_differences(decoder *input, im7 *self, file_layout *layout) {
    TRY(check_claim(input, self->image_bytes, BEST_DIFFERENCES_RATIO));
    const uint8_t *preview = input->head + HEADER_BYTES;
    difference_state state = {HEADER_BYTES + 2 + (uint64_t)preview[0] * preview[1]};
    while (layout->frames < self->images && state.place <= input->size) {
        self->states[layout->frames] = state;
        TRY(read_differences(input, &state, layout->shape, NULL));
        layout->frames += state.place <= input->size;
    }
    self->end = state.place;
    return SPX_OK;
}

/* All images are in one stream, which follows its size and is of use only if it is whole. */
static spx_status survey_stream(const decoder *input, im7 *self, file_layout *layout) {
    const int size_bytes = self->pack == PACK_LZ4 ? 8 : 4;
    const uint64_t stored = read_number(input->head + HEADER_BYTES, size_bytes, false);
    const uint64_t unpacked = self->image_bytes * (uint64_t)self->images;
    self->start += (uint64_t)size_bytes;
    self->end = self->start + MIN(stored, INT64_MAX);
    TRY(check_claim(input, self->end, 1));
    if (unpacked / (self->pack == PACK_LZ4 ? BEST_LZ4_RATIO : BEST_ZLIB_RATIO) > stored)
        return FAIL(SPX_ERROR_INPUT, "its header is damaged: %llu bytes cannot unpack to %llu",
                    (unsigned long long)stored, (unsigned long long)unpacked);
    if (MAX(unpacked, stored) > LZ4_MAX_INPUT_SIZE)
        return FAIL(SPX_ERROR_INPUT,
                    "its images are compressed as one block of over 2 GB; save it uncompressed");
    layout->frames = self->images;
    return SPX_OK;
}

static spx_status survey(decoder *input, im7 *self, file_layout *layout) {
    if (self->pack == PACK_DIFFERENCES)
        return survey_differences(input, self, layout);
    if (self->pack == PACK_ZLIB || self->pack == PACK_LZ4)
        return survey_stream(input, self, layout);
    TRY(check_claim(input, self->start + self->image_bytes, 1));
    const uint64_t held = (input->size - self->start) / self->image_bytes;
    layout->frames = (int)MIN(held, (uint64_t)self->images);
    self->end = self->start + self->image_bytes * (uint64_t)self->images;
    return SPX_OK;
}

/* Without the records, only the first image is known to be of the first camera. The damage counts
 * as a frame too, so a file that may have only one time is given up whole, or later pairs would
 * slip by one. */
static spx_status keep_first_image(const im7 *self, file_layout *layout) {
    spx_set_error("it is cut short, and has lost the records that tell its cameras from its "
                  "times; copy it again");
    if (layout->frames == 0 || self->images == 1 || layout->planes > 1 ||
        layout->reading->channel >= 0)
        return SPX_ERROR_INPUT;
    layout->frames = 1;
    return note_damage(layout);
}

static spx_status probe(decoder *input, file_layout *layout) {
    TRY(read_header(input, layout));
    im7 *self = layout->details;
    TRY(survey(input, self, layout));
    bool is_cut = layout->frames < self->images;
    if (!is_cut)
        TRY(read_im7_records(input, self->end, layout, &is_cut));
    return is_cut ? keep_first_image(self, layout) : SPX_OK;
}

static spx_status decompress(decoder *input, const im7 *self, size_t size, void *images) {
    const size_t stored = self->end - self->start;
    TRY(reserve_scratch(input, stored + 1));
    TRY(read_at(input, self->start, stored, input->scratch));
    bool is_whole;
    if (self->pack == PACK_LZ4) {
        is_whole = LZ4_decompress_safe(input->scratch, images, (int)stored, (int)size) == (int)size;
    } else {
        struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
        if (!inflater)
            return OUT_OF_MEMORY();
        is_whole = libdeflate_zlib_decompress(inflater, input->scratch, stored, images, size,
                                              NULL) == LIBDEFLATE_SUCCESS;
        libdeflate_free_decompressor(inflater);
    }
    return is_whole ? SPX_OK
                    : FAIL(SPX_ERROR_INPUT, "its compressed pixels are damaged; copy it again");
}

/* The unpacked images are kept while the file is open, since the next is likely to be wanted. */
static spx_status read_from_stream(decoder *input, const im7 *self, int image, frame_shape wanted,
                                   void *pixels) {
    if (!input->state) {
        const size_t size = self->image_bytes * (size_t)self->images;
        void *images = malloc(size);
        const spx_status status = images ? decompress(input, self, size, images) : OUT_OF_MEMORY();
        if (status != SPX_OK) {
            free(images);
            return status;
        }
        input->state = images;
        input->free_state = free;
    }
    const uint8_t *rows = (const uint8_t *)input->state + (size_t)image * self->image_bytes;
    for (size_t y = 0; y < (size_t)wanted.height; y++)
        convert_row(&self->samples, rows + y * self->row_bytes, wanted.width, wanted.type,
                    (char *)pixels + y * (size_t)wanted.width * wanted.type);
    return SPX_OK;
}

/* Four pixels share six bytes, lowest bit first. Those left over at the end are plain words. */
static void unpack_row(const uint8_t *bytes, size_t width, uint16_t *row) {
    const size_t groups = width / GROUP;
    unpack_12_bits_low_first(bytes, groups * GROUP, row);
    for (size_t i = 0; i < width % GROUP; i++)
        row[groups * GROUP + i] = u16_at(bytes + groups * GROUP_BYTES + 2 * i);
}

static spx_status read_12_bits(decoder *input, const raster *stored, frame_shape wanted,
                               void *pixels) {
    static const sample_format words = {UNSIGNED_SAMPLES, 16, HOST_IS_BIG_ENDIAN, 1};
    const size_t width = (size_t)wanted.width, height = (size_t)wanted.height;
    TRY(reserve_scratch(input,
                        width * sizeof(uint16_t) + ROWS_AT_ONCE * stored->stride + UNPACK_SLACK));
    uint16_t *row = input->scratch;
    uint8_t *bytes = (uint8_t *)(row + width);
    for (size_t y = 0; y < height; y++) {
        if (y % ROWS_AT_ONCE == 0)
            TRY(read_at(input, stored->start + y * stored->stride,
                        MIN(ROWS_AT_ONCE, height - y) * stored->stride, bytes));
        void *target = (char *)pixels + y * width * wanted.type;
        unpack_row(bytes + y % ROWS_AT_ONCE * stored->stride, width,
                   wanted.type == SPX_U16 ? target : row);
        if (wanted.type != SPX_U16)
            convert_row(&words, row, wanted.width, wanted.type, target);
    }
    return SPX_OK;
}

static spx_status decode(decoder *input, const file_layout *layout, int frame, frame_shape wanted,
                         void *pixels) {
    const im7 *self = layout->details;
    TRY(check_shape(layout->shape, wanted));
    if (self->pack == PACK_ZLIB || self->pack == PACK_LZ4)
        return read_from_stream(input, self, frame, wanted, pixels);
    if (self->pack == PACK_DIFFERENCES) {
        difference_state state = self->states[frame];
        TRY(read_differences(input, &state, wanted, pixels));
        return check_claim(input, state.place, 1);
    }
    const raster stored = {self->samples, self->start + (uint64_t)frame * self->image_bytes,
                           self->row_bytes};
    return (self->pack == PACK_12_BITS ? read_12_bits : read_raster)(input, &stored, wanted,
                                                                     pixels);
}

const image_format im7_format = {"LaVision IM7", "im7", recognises, probe, decode};
