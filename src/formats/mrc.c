/* MRC images and stacks. Rows are taken in stored order. */
#include "formats/mrc.h"

#include <math.h>
#include <string.h>

#include "formats/format.h"

enum { IMOD_STAMP = 1146047817, IMOD_SIGNED_BYTES = 1 };

static bool recognises(const decoder *input) {
    const bool named = has_extension(input->path, "mrc mrcs st ali");
    return named || (memcmp(input->head + 4 * MRC_MAGIC, "MAP ", 4) == 0 &&
                     !has_extension(input->path, "bmp pgm ppm pnm"));
}

static int32_t word(const decoder *input, int index, bool big_endian) {
    return (int32_t)read_number(input->head + 4 * index, 4, big_endian);
}

/* The byte-order stamp is often blank or wrong, but only one order gives a small width and mode. */
static bool is_big_endian(const decoder *input) {
    const uint32_t little =
        (uint32_t)(word(input, MRC_WIDTH, false) | word(input, MRC_MODE, false));
    const uint32_t big = (uint32_t)(word(input, MRC_WIDTH, true) | word(input, MRC_MODE, true));
    return little > SPX_MAX_SIDE && big <= SPX_MAX_SIDE;
}

static spx_status read_samples(const decoder *input, bool big_endian, sample_format *samples) {
    static const struct {
        int mode, bits;
        sample_kind kind;
    } modes[] = {{MRC_INT8, 8, SIGNED_SAMPLES},
                 {MRC_INT16, 16, SIGNED_SAMPLES},
                 {MRC_FLOAT32, 32, FLOAT_SAMPLES},
                 {MRC_UINT16, 16, UNSIGNED_SAMPLES},
                 {MRC_FLOAT16, 16, FLOAT_SAMPLES}};
    const int mode = word(input, MRC_MODE, big_endian);
    const bool unsigned_bytes = mode == MRC_INT8 &&
                                word(input, MRC_IMOD_STAMP, big_endian) == IMOD_STAMP &&
                                !(word(input, MRC_IMOD_FLAGS, big_endian) & IMOD_SIGNED_BYTES);
    for (int i = 0; i < LENGTH(modes); i++) {
        if (modes[i].mode == mode) {
            *samples = (sample_format){unsigned_bytes ? UNSIGNED_SAMPLES : modes[i].kind,
                                       modes[i].bits, big_endian, 1};
            return SPX_OK;
        }
    }
    return FAIL(SPX_ERROR_INPUT, "its MRC mode is %d; save it in mode 0, 1, 2, 6 or 12", mode);
}

static spx_status read_header(const decoder *input, frame_shape *shape, raster *stored) {
    TRY(check_claim(input, sizeof(uint32_t) * MRC_WORDS, 1));
    const bool big_endian = is_big_endian(input);
    *stored = (raster){.start = sizeof(uint32_t) * MRC_WORDS +
                                (uint32_t)word(input, MRC_EXTENSION_BYTES, big_endian)};
    TRY(read_samples(input, big_endian, &stored->samples));
    TRY(make_shape(word(input, MRC_WIDTH, big_endian), word(input, MRC_HEIGHT, big_endian),
                   &stored->samples, shape));
    stored->stride = stored_row_bytes(&stored->samples, (size_t)shape->width);
    return SPX_OK;
}

static spx_status probe(decoder *input, file_layout *layout) {
    raster stored;
    TRY(read_header(input, &layout->shape, &stored));
    const uint64_t bytes = stored.stride * (size_t)layout->shape.height;
    const int claimed = word(input, MRC_FRAMES, stored.samples.big_endian);
    TRY(count_stored_frames(input, stored.start, bytes, claimed, layout));
    const int32_t cell_bits = word(input, MRC_CELL_SIZE, stored.samples.big_endian);
    const int sampling = word(input, MRC_SAMPLING, stored.samples.big_endian);
    float cell;
    memcpy(&cell, &cell_bits, sizeof cell);
    layout->pixel_size = sampling > 0 && isnormal(cell) ? (double)cell / sampling : 0;
    const uint64_t held = (input->size - stored.start) / bytes;
    if (held > (uint64_t)claimed)
        spx_log(SPX_LOG_WARNING,
                "%s may have a false frame count: reading the %d that its header claims, though it "
                "has room for %llu",
                input->path, claimed, (unsigned long long)held);
    return SPX_OK;
}

static spx_status decode(decoder *input, const file_layout *layout, int frame, frame_shape wanted,
                         void *pixels) {
    (void)layout;
    frame_shape found;
    raster stored;
    TRY(read_header(input, &found, &stored));
    TRY(check_shape(found, wanted));
    stored.start += (uint64_t)frame * stored.stride * (uint64_t)found.height;
    return read_raster(input, &stored, wanted, pixels);
}

const image_format mrc_format = {"MRC", "mrc mrcs", recognises, probe, decode};
