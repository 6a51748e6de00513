/* MRC images and stacks. Rows are taken in stored order. */
#include "formats/mrc.h"

#include <math.h>
#include <string.h>

#include "formats/format.h"

enum { IMOD_STAMP = 1146047817, IMOD_SIGNED_BYTES = 1, IMOD_HALF_BYTES = 16 };
enum { FIRST_VOLUME_STACK = 401, LAST_VOLUME_STACK = 630 }; /* space groups */
enum { SCAN_BYTES = 1 << 14 };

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

static float real_word(const decoder *input, int index, bool big_endian) {
    const int32_t bits = word(input, index, big_endian);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static bool is_standard(const decoder *input, bool big_endian) {
    const int year = word(input, MRC_VERSION, big_endian) / 10;
    return year >= 2014 && year < 2100;
}

typedef enum byte_sign { SIGN_UNSTATED, SIGNED_BYTES, UNSIGNED_BYTES } byte_sign;

/* Bytes have been signed since the standard of 2014. Many programs wrote them unsigned before it,
 * and some still do, which the range in the header gives away. */
static byte_sign sign_of_bytes(const decoder *input, bool big_endian) {
    if (word(input, MRC_IMOD_STAMP, big_endian) == IMOD_STAMP)
        return word(input, MRC_IMOD_FLAGS, big_endian) & IMOD_SIGNED_BYTES ? SIGNED_BYTES
                                                                           : UNSIGNED_BYTES;
    const float least = real_word(input, MRC_MINIMUM, big_endian);
    const float greatest = real_word(input, MRC_MAXIMUM, big_endian);
    if (least >= 0 && least <= greatest && greatest > INT8_MAX && greatest <= UINT8_MAX)
        return UNSIGNED_BYTES;
    const bool has_negatives =
        least < 0 && least >= INT8_MIN && least <= greatest && greatest <= INT8_MAX;
    return has_negatives || is_standard(input, big_endian) ? SIGNED_BYTES : SIGN_UNSTATED;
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
    if (mode == MRC_UINT4 ||
        (mode == MRC_INT8 && word(input, MRC_IMOD_STAMP, big_endian) == IMOD_STAMP &&
         word(input, MRC_IMOD_FLAGS, big_endian) & IMOD_HALF_BYTES)) {
        *samples = HALF_BYTES;
        samples->big_endian = big_endian;
        return SPX_OK;
    }
    const bool unsigned_bytes =
        mode == MRC_INT8 && sign_of_bytes(input, big_endian) == UNSIGNED_BYTES;
    for (int i = 0; i < LENGTH(modes); i++) {
        if (modes[i].mode == mode) {
            *samples = (sample_format){unsigned_bytes ? UNSIGNED_SAMPLES : modes[i].kind,
                                       modes[i].bits, big_endian, 1};
            return SPX_OK;
        }
    }
    return FAIL(SPX_ERROR_INPUT, "its MRC mode is %d; save it in mode 0, 1, 2, 6, 12 or 101", mode);
}

static spx_status read_header(const decoder *input, frame_shape *shape, raster *stored) {
    TRY(check_claim(input, sizeof(uint32_t) * MRC_WORDS, 1));
    const bool big_endian = is_big_endian(input);
    *stored = (raster){.start = sizeof(uint32_t) * MRC_WORDS +
                                (uint32_t)word(input, MRC_EXTENSION_BYTES, big_endian)};
    TRY(read_samples(input, big_endian, &stored->samples));
    const bool counts_pairs =
        stored->samples.low_bits_first && word(input, MRC_MODE, big_endian) == MRC_INT8;
    TRY(make_shape((int64_t)word(input, MRC_WIDTH, big_endian) * (counts_pairs ? 2 : 1),
                   word(input, MRC_HEIGHT, big_endian), &stored->samples, shape));
    stored->stride = stored_row_bytes(&stored->samples, (size_t)shape->width);
    return SPX_OK;
}

/* Finds whether any of the bytes has a bit of the mask set. */
static spx_status find_bits(const decoder *input, uint64_t start, uint64_t bytes, uint8_t mask,
                            bool *found) {
    uint8_t chunk[SCAN_BYTES], seen = 0;
    for (uint64_t done = 0; done < bytes && !(seen & mask); done += sizeof chunk) {
        const size_t count = MIN(sizeof chunk, bytes - done);
        TRY(read_at(input, start + done, count, chunk));
        for (size_t i = 0; i < count; i++)
            seen |= chunk[i];
    }
    *found = seen & mask;
    return SPX_OK;
}

/* Bytes under 128 mean the same with either sign. */
static spx_status check_sign(const decoder *input, const raster *stored, uint64_t bytes) {
    bool matters = false;
    if (stored->samples.bits == 8 &&
        sign_of_bytes(input, stored->samples.big_endian) == SIGN_UNSTATED)
        TRY(find_bits(input, stored->start, bytes, 0x80, &matters));
    return matters ? FAIL(SPX_ERROR_INPUT,
                          "its header does not say whether its bytes are signed or unsigned; set "
                          "its minimum and maximum, or save it in mode 1 or 6")
                   : SPX_OK;
}

/* A program that stops early leaves the count that it wrote at the start, often 0 or 1. */
static spx_status count_surplus(const decoder *input, uint64_t start, uint64_t bytes, int claimed,
                                file_layout *layout) {
    const uint64_t held = (input->size - start) / bytes;
    bool has_values;
    TRY(find_bits(input, start + (uint64_t)claimed * bytes, bytes, 0xff, &has_values));
    if (has_values && (input->size - start) % bytes == 0) {
        spx_log(SPX_LOG_WARNING,
                "%s has a stale frame count: reading the %llu frames that it holds, though its "
                "header claims %d",
                input->path, (unsigned long long)held, claimed);
        return count_stored_frames(input, start, bytes, (int64_t)held, layout);
    }
    TRY(count_stored_frames(input, start, bytes, claimed, layout));
    if (!has_values) {
        spx_log(SPX_LOG_WARNING,
                "%s may have a false frame count: reading the %d that its header claims, though it "
                "has room for %llu",
                input->path, claimed, (unsigned long long)held);
        return SPX_OK;
    }
    spx_set_error(
        "its frame count may be stale: its header claims %d, and it has room for %llu and "
        "part of another; correct the header",
        claimed, (unsigned long long)held);
    return note_damage(layout);
}

static spx_status count_frames(const decoder *input, const raster *stored, file_layout *layout) {
    const bool big_endian = stored->samples.big_endian;
    const uint64_t height = (uint64_t)layout->shape.height, bytes = stored->stride * height;
    const uint64_t room = input->size - MIN(stored->start, input->size);
    const int claimed = word(input, MRC_FRAMES, big_endian);
    if (claimed >= 0 && room / bytes > (uint64_t)claimed)
        return count_surplus(input, stored->start, bytes, claimed, layout);
    if (stored->samples.low_bits_first && layout->shape.width % 2 && claimed > 0 &&
        room / (uint64_t)claimed < bytes &&
        room / (uint64_t)claimed - (uint64_t)layout->shape.width * height / 2 <= 1)
        return FAIL(SPX_ERROR_INPUT, "its rows of 4-bit pixels are not padded to whole bytes, as "
                                     "mode 101 requires; save it in mode 0");

    /* Some cameras leave rubbish in the count of a gain reference, with an old, bare header. */
    if (room == bytes && claimed > 1 && claimed <= SPX_MAX_FRAMES &&
        !is_standard(input, big_endian) && word(input, MRC_SAMPLING + 2, big_endian) != claimed) {
        spx_log(SPX_LOG_WARNING,
                "%s has a false frame count: its header claims %d frames, and it holds 1",
                input->path, claimed);
        return count_stored_frames(input, stored->start, bytes, 1, layout);
    }
    return count_stored_frames(input, stored->start, bytes, claimed, layout);
}

static spx_status probe(decoder *input, file_layout *layout) {
    raster stored;
    TRY(read_header(input, &layout->shape, &stored));
    TRY(count_frames(input, &stored, layout));
    TRY(check_sign(input, &stored, stored.stride * (size_t)layout->shape.height));
    const bool big_endian = stored.samples.big_endian;
    const float cell = real_word(input, MRC_CELL_SIZE, big_endian);
    const int sampling = word(input, MRC_SAMPLING, big_endian);
    layout->pixel_size = sampling > 0 && isnormal(cell) ? (double)cell / sampling : 0;

    /* Movies are often marked as one volume, so only a stack of volumes has planes. */
    const int group = word(input, MRC_SPACE_GROUP, big_endian);
    const int depth = word(input, MRC_SAMPLING + 2, big_endian);
    if (group >= FIRST_VOLUME_STACK && group <= LAST_VOLUME_STACK && depth > 1)
        layout->planes = depth;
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
    TRY(check_sign(input, &stored, stored.stride * (size_t)found.height));
    return read_raster(input, &stored, wanted, pixels);
}

const image_format mrc_format = {"MRC", "mrc mrcs", recognises, probe, decode, IS_GENERAL};
