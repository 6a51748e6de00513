/* Phantom's .cine: a file header, a bitmap header, the camera's setup, tagged blocks, a table of
 * the frames' places, and the frames. The bitmap header's resolution is that of the sensor and not
 * of the scene, so it is not taken as a pixel size. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formats/camera_file.h"
#include "formats/packed.h"

/* Places in the file header, in the bitmap header and in the setup. */
enum {
    OWN_SIZE = 2,
    KIND = 4,
    FRAMES = 20,
    BITMAP = 24,
    SETUP = 28,
    TABLE = 32,
    HEADER_BYTES = 44
};
enum { WIDTH = 4, HEIGHT = 8, BITS = 14, PACKING = 16, BITMAP_BYTES = 20 };
enum { MARK = 140, SETUP_LENGTH = 142, FLIP_X = 756, FLIP_Y = 760, RATE = 768, MOSAIC = 808 };
enum { ROTATION = 884, OLD_DECIMATION = 1556, DECIMATION = 10388, SETUP_BYTES = 10392 };

enum { KIND_PLAIN = 0, KIND_MOSAIC = 2, MOSAIC_PATTERN_MASK = 0xFFFFFF };
enum { PACKED_10 = 256, PACKED_12 = 1024 };
enum { BLOCK_HEADER = 8, TIMES_BLOCK = 1002, TIME_BYTES = 8, TIME_FLAGS = 3, TIMES_AT_ONCE = 512 };
enum { PLACE_BYTES = 8, SHORTEST_ANNOTATION = 8 };

typedef struct cine {
    sample_format samples;
    bool is_packed;
    uint64_t table, table_end;
    uint64_t least_bytes; /* of a frame whose rows are not padded */
} cine;

static bool recognises(const decoder *input) {
    return memcmp(input->head, "CI", 2) == 0 && u16_at(input->head + OWN_SIZE) == HEADER_BYTES;
}

/* Older cameras have a shorter setup, and what it lacks is given as zeros. */
static spx_status read_setup(const decoder *input, uint8_t setup[SETUP_BYTES]) {
    const uint64_t place = u32_at(input->head + SETUP);
    memset(setup, 0, SETUP_BYTES);
    TRY(read_at(input, place, SETUP_LENGTH + 2, setup));
    if (memcmp(setup + MARK, "ST", 2) != 0)
        return FAIL(SPX_ERROR_INPUT, "its header is damaged: the camera's setup is not in place");
    return read_at(input, place, MIN(u16_at(setup + SETUP_LENGTH), SETUP_BYTES), setup);
}

static spx_status read_bitmap(const decoder *input, const uint8_t *setup, cine *self,
                              frame_shape *shape) {
    uint8_t bitmap[BITMAP_BYTES];
    TRY(read_at(input, u32_at(input->head + BITMAP), sizeof bitmap, bitmap));
    const int kind = u16_at(input->head + KIND), bits = u16_at(bitmap + BITS);
    const uint32_t packing = u32_at(bitmap + PACKING);
    const bool in_colour = bits == 24 || bits == 48;
    if (kind != KIND_PLAIN && kind != KIND_MOSAIC)
        return FAIL(SPX_ERROR_INPUT, "its frames are compressed; save it as Cine Raw");
    if (kind == KIND_MOSAIC || (!in_colour && u32_at(setup + MOSAIC) & MOSAIC_PATTERN_MASK))
        return refuse_mosaic();
    self->is_packed = !in_colour && (packing == PACKED_10 || packing == PACKED_12);
    if (self->is_packed)
        self->samples = (sample_format){UNSIGNED_SAMPLES, packing == PACKED_10 ? 10 : 12, true, 1};
    else if (!packing && in_colour)
        self->samples = (sample_format){UNSIGNED_SAMPLES, bits / 3, false, 3, BGR};
    else if (!packing && (bits == 8 || bits == 16))
        self->samples = (sample_format){UNSIGNED_SAMPLES, bits, false, 1};
    else
        return FAIL(SPX_ERROR_INPUT,
                    "its pixels (%d bits, packing %u) are not of a kind that can be read; save it "
                    "unpacked",
                    bits, packing);
    TRY(make_shape((int32_t)u32_at(bitmap + WIDTH), (int32_t)u32_at(bitmap + HEIGHT),
                   &self->samples, shape));
    self->least_bytes =
        stored_row_bytes(&self->samples, (size_t)shape->width * (size_t)shape->height);
    return SPX_OK;
}

/* A frame starts with an annotation, whose first word is its own size and whose last is that of
 * the pixels. Unpacked frames have their bottom row first, and packed ones their top row. */
static spx_status find_frame(const decoder *input, const cine *self, frame_shape shape, int frame,
                             raster *stored) {
    uint8_t word[PLACE_BYTES];
    TRY(read_at(input, self->table + (uint64_t)frame * PLACE_BYTES, PLACE_BYTES, word));
    const uint64_t place = u64_at(word);
    if (place < self->table_end || place > INT64_MAX / 2)
        return FAIL(SPX_ERROR_INPUT, "its table of frames is damaged");
    TRY(read_at(input, place, 4, word));
    if (u32_at(word) < SHORTEST_ANNOTATION)
        return FAIL(SPX_ERROR_INPUT, "its frame's header is damaged");
    *stored = (raster){self->samples, place + u32_at(word), .bottom_up = !self->is_packed};
    TRY(read_at(input, stored->start - 4, 4, word));
    if (!self->is_packed)
        TRY(find_stride(shape, u32_at(word), stored));
    else if (u32_at(word) != self->least_bytes)
        return FAIL(SPX_ERROR_INPUT,
                    "its header is damaged: %d x %d px do not make a frame of %u bytes",
                    shape.width, shape.height, u32_at(word));
    return check_claim(input, stored->start + u32_at(word), 1);
}

/* Frames are stored in order, so the end of a cut file is found by bisection. Only the table is
 * asked, since a frame that is damaged in the middle of the file must not hide those after it. */
static spx_status count_frames(const decoder *input, const cine *self, int claimed,
                               file_layout *layout) {
    int whole = 0;
    for (int most = claimed, count = claimed; whole < most; count = (whole + most + 1) / 2) {
        uint8_t word[PLACE_BYTES];
        TRY(read_at(input, self->table + (uint64_t)(count - 1) * PLACE_BYTES, PLACE_BYTES, word));
        if (u64_at(word) < input->size &&
            input->size - u64_at(word) >= SHORTEST_ANNOTATION + self->least_bytes)
            whole = count;
        else
            most = count - 1;
    }
    layout->frames = whole;
    if (whole == 0)
        return FAIL(SPX_ERROR_INPUT, "it is cut short within its first frame; copy it again");
    raster stored;
    if (find_frame(input, self, layout->shape, whole - 1, &stored) != SPX_OK)
        TRY(find_frame(input, self, layout->shape, 0, &stored));
    return note_if_cut(layout, claimed);
}

/* A time is a fraction in units of 2^-32 s, whose lowest bits are flags, and then Unix seconds. */
static spx_status read_times(const decoder *input, uint64_t place, file_layout *layout) {
    uint8_t stamps[TIMES_AT_ONCE * TIME_BYTES];
    TRY(read_at(input, place, TIME_BYTES, stamps));
    if (!u64_at(stamps))
        return SPX_OK;
    const uint32_t first = u32_at(stamps + 4);
    layout->times = calloc((size_t)layout->frames, sizeof *layout->times);
    if (!layout->times)
        return OUT_OF_MEMORY();
    for (int i = 0; i < layout->frames; i++) {
        if (i % TIMES_AT_ONCE == 0)
            TRY(read_at(input, place + (uint64_t)i * TIME_BYTES,
                        (size_t)MIN(TIMES_AT_ONCE, layout->frames - i) * TIME_BYTES, stamps));
        const uint8_t *stamp = stamps + i % TIMES_AT_ONCE * TIME_BYTES;
        layout->times[i] = seconds_from_midnight(u32_at(stamp + 4), first) +
                           0x1p-32 * (u32_at(stamp) & ~(uint32_t)TIME_FLAGS);
    }
    return SPX_OK;
}

static spx_status find_times(const decoder *input, const cine *self, uint64_t place, int claimed,
                             file_layout *layout) {
    while (place + BLOCK_HEADER <= self->table) {
        uint8_t block[BLOCK_HEADER];
        TRY(read_at(input, place, sizeof block, block));
        const uint64_t size = u32_at(block);
        if (size < BLOCK_HEADER || place + size > self->table)
            break;
        if (u16_at(block + 4) == TIMES_BLOCK &&
            size == BLOCK_HEADER + (uint64_t)claimed * TIME_BYTES)
            return read_times(input, place + BLOCK_HEADER, layout);
        place += size;
    }
    return SPX_OK;
}

/* The rate is the camera's, and one frame in `decimation` was saved. */
static double stated_interval(const uint8_t *setup) {
    const double newer = f32_at(setup + DECIMATION);
    const double decimation = newer >= 1 ? newer : MAX(u32_at(setup + OLD_DECIMATION), 1);
    return u32_at(setup + RATE) && isfinite(decimation) ? decimation / u32_at(setup + RATE) : 0;
}

static void point_out_differences(const decoder *input, const cine *self, const uint8_t *setup) {
    if (self->samples.bits == 10)
        spx_log(SPX_LOG_WARNING,
                "%s holds packed 10-bit codes, which are read as stored and are not proportional "
                "to the light; if that matters, save it unpacked",
                input->path);
    if (u32_at(setup + FLIP_X) || u32_at(setup + FLIP_Y) || u32_at(setup + ROTATION))
        spx_log(SPX_LOG_INFO, "%s asks to be shown flipped or turned, but is read as stored",
                input->path);
}

static spx_status probe(decoder *input, file_layout *layout) {
    uint8_t setup[SETUP_BYTES];
    cine *self = layout->details = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    TRY(read_setup(input, setup));
    TRY(read_bitmap(input, setup, self, &layout->shape));
    TRY(check_frame_count(u32_at(input->head + FRAMES)));
    const int claimed = (int)u32_at(input->head + FRAMES);
    self->table = u32_at(input->head + TABLE);
    self->table_end = self->table + (uint64_t)claimed * PLACE_BYTES;
    TRY(check_claim(input, self->table_end + self->least_bytes, 1));
    TRY(count_frames(input, self, claimed, layout));
    const uint64_t blocks = (uint64_t)u32_at(input->head + SETUP) + u16_at(setup + SETUP_LENGTH);
    TRY(find_times(input, self, blocks, claimed, layout));
    layout->interval = layout->times ? 0 : stated_interval(setup);
    point_out_differences(input, self, setup);
    return SPX_OK;
}

static spx_status decode(decoder *input, const file_layout *layout, int frame, frame_shape wanted,
                         void *pixels) {
    const cine *self = layout->details;
    raster stored;
    TRY(check_shape(layout->shape, wanted));
    TRY(find_frame(input, self, layout->shape, frame, &stored));
    return self->is_packed ? read_packed(input, stored.start, self->samples.bits, wanted, pixels)
                           : read_raster(input, &stored, wanted, pixels);
}

const image_format cine_format = {"Phantom CINE", "cine", recognises, probe, decode};
