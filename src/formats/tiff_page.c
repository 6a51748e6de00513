#include "formats/tiff_page.h"

#include <stdlib.h>
#include <string.h>

#include "formats/tiff_lzw.h"
#include "formats/tiff_tags.h"

spx_status tiff_damaged(const tiff_file *file) {
    return FAIL(SPX_ERROR_INPUT, "it is a damaged TIFF (%s); copy it again",
                file->problem[0] ? file->problem : "no cause given");
}

static void free_state(void *state) {
    TIFFClose(((tiff_file *)state)->tiff);
    free(state);
}

/* Without a memory map, with strips as stored, and their offsets read on demand. */
spx_status open_page(decoder *input, uint64_t place, tiff_file **file) {
    tiff_file *state = input->state;
    if (!state || state->first_page != place) {
        decoder_drop_state(input);
        state = calloc(1, sizeof *state);
        if (!state)
            return OUT_OF_MEMORY();
        tiff_open(state, input->file, "rmcO", place);
        if (!state->tiff) {
            const spx_status status = tiff_damaged(state);
            free(state);
            return status;
        }
        input->state = state;
        input->free_state = free_state;
    }
    *file = state;
    state->problem[0] = '\0';
    return SPX_OK;
}

static uint16_t short_field(TIFF *tiff, uint32_t tag, uint16_t absent) {
    uint16_t value;
    return TIFFGetField(tiff, tag, &value) ? value : absent;
}

static uint32_t long_field(TIFF *tiff, uint32_t tag, uint32_t absent) {
    uint32_t value;
    return TIFFGetField(tiff, tag, &value) ? value : absent;
}

/* A false-colour table runs smoothly through its colours, but for a few that mark saturation. The
 * palette of a picture jumps about, or is mostly unused. */
static bool is_false_colour(const uint16_t *const colours[3], int count, int shift) {
    enum { GENTLE_STEP = 12, MOST_JUMPS = 7 };
    int jumps = 0, moves = 0;
    bool is_grey = true;
    for (int i = 0; i < count; i++) {
        int step = 0;
        for (int c = 0; c < 3; c++) {
            step = MAX(step, abs((colours[c][i] >> shift) - (colours[c][MAX(i - 1, 0)] >> shift)));
            is_grey &= colours[c][i] >> shift == colours[0][i] >> shift;
        }
        jumps += step > GENTLE_STEP;
        moves += step > 0;
    }
    return !is_grey && jumps <= MOST_JUMPS && moves >= PALETTE_SIZE * 3 / 4;
}

/* The format asks for 16-bit entries, but some programs write 8-bit ones. */
static spx_status read_palette(TIFF *tiff, tiff_page *self) {
    const uint16_t *reds, *greens, *blues;
    if (self->samples.bits > 8 || self->samples.kind != UNSIGNED_SAMPLES ||
        !TIFFGetField(tiff, TIFFTAG_COLORMAP, &reds, &greens, &blues))
        return FAIL(SPX_ERROR_INPUT, "its palette is missing or over 8 bits; save it as grey");
    const int count = 1 << self->samples.bits;
    int shift = 0;
    for (int i = 0; i < count; i++)
        shift = (reds[i] | greens[i] | blues[i]) > UINT8_MAX ? 8 : shift;
    if (is_false_colour((const uint16_t *const[]){reds, greens, blues}, count, shift))
        return SPX_OK;
    memset(self->palette, 0, sizeof self->palette);
    for (int i = 0; i < count; i++)
        self->palette[i] = (float)luma(reds[i] >> shift, greens[i] >> shift, blues[i] >> shift);
    self->samples.palette = self->palette;
    return SPX_OK;
}

static bool ends_in_alpha(TIFF *tiff) {
    uint16_t count;
    const uint16_t *kinds;
    return TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &count, &kinds) && count > 0 &&
           kinds[count - 1] != EXTRASAMPLE_UNSPECIFIED;
}

static spx_status read_samples(TIFF *tiff, uint16_t compression, page_style style,
                               tiff_page *self) {
    const uint16_t kind = short_field(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
    uint16_t photometric = short_field(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    if (photometric == PHOTOMETRIC_YCBCR && compression == COMPRESSION_JPEG &&
        TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB))
        photometric = PHOTOMETRIC_RGB;
    if (photometric > PHOTOMETRIC_PALETTE || kind > SAMPLEFORMAT_VOID)
        return FAIL(SPX_ERROR_INPUT, "it holds neither grey, RGB nor a palette; save it as grey");
    self->samples = (sample_format){
        .kind = kind == SAMPLEFORMAT_IEEEFP ? FLOAT_SAMPLES
                : kind == SAMPLEFORMAT_INT  ? SIGNED_SAMPLES
                                            : UNSIGNED_SAMPLES,
        .bits = short_field(tiff, TIFFTAG_BITSPERSAMPLE, 1),
        .big_endian = HOST_IS_BIG_ENDIAN,
        .channels = short_field(tiff, TIFFTAG_SAMPLESPERPIXEL, 1),
        .colour = photometric == PHOTOMETRIC_RGB && !style.splits_colour ? RGB : GREY,
    };
    sample_format *samples = &self->samples;
    samples->inverted = photometric == PHOTOMETRIC_MINISWHITE && !style.keeps_polarity &&
                        samples->kind == UNSIGNED_SAMPLES;
    const bool is_one_image =
        samples->colour != GREY || (samples->channels == 2 && ends_in_alpha(tiff));
    self->channels = is_one_image ? 1 : (uint32_t)samples->channels;
    if (self->channels > 1 && !self->separate && samples->bits % 8)
        return FAIL(SPX_ERROR_INPUT, "its channels share bytes; save them with 8 or 16 bits");
    if (style.has_half_bytes && samples->bits == 8 && samples->channels == 1)
        *samples = HALF_BYTES;
    return photometric == PHOTOMETRIC_PALETTE && !style.keeps_indices ? read_palette(tiff, self)
                                                                      : SPX_OK;
}

static uint64_t best_ratio_of(uint16_t compression) {
    switch (compression) {
    case COMPRESSION_NONE:
        return 1;
    case COMPRESSION_PACKBITS:
        return 64;
    case COMPRESSION_DEFLATE:
    case COMPRESSION_ADOBE_DEFLATE:
    case COMPRESSION_LZW:
    case COMPRESSION_JPEG:
        return 2048;
    default:
        return 32768;
    }
}

spx_status read_page(const decoder *input, const tiff_file *file, page_style style,
                     tiff_page *self) {
    TIFF *tiff = file->tiff;
    self->shape = (frame_shape){0};
    const uint16_t compression = short_field(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    if (!TIFFIsCODECConfigured(compression))
        return FAIL(SPX_ERROR_INPUT,
                    "its compression, number %d, is unknown to libtiff; save it "
                    "with none, LZW or deflate",
                    compression);
    self->compressed = compression != COMPRESSION_NONE;
    self->separate =
        short_field(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) == PLANARCONFIG_SEPARATE;
    TRY(read_samples(tiff, compression, style, self));
    const uint32_t widening = self->samples.low_bits_first ? 2 : 1;
    const int64_t width = (int64_t)long_field(tiff, TIFFTAG_IMAGEWIDTH, 0) * widening;
    const uint32_t height = long_field(tiff, TIFFTAG_IMAGELENGTH, 0);
    TRY(make_shape(width, height, &self->samples, &self->shape));

    const bool tiled = TIFFIsTiled(tiff);
    self->block_width = tiled ? long_field(tiff, TIFFTAG_TILEWIDTH, 0) * widening : (uint32_t)width;
    self->block_height = tiled ? long_field(tiff, TIFFTAG_TILELENGTH, 0)
                               : MIN(height, long_field(tiff, TIFFTAG_ROWSPERSTRIP, height));
    self->depth = long_field(tiff, TIFFTAG_IMAGEDEPTH, 1);
    self->block_depth = tiled ? long_field(tiff, TIFFTAG_TILEDEPTH, 1) : 1;
    self->block_bytes = tiled ? TIFFTileSize64(tiff) : TIFFStripSize64(tiff);
    if (tiled && self->block_depth > 1) {
        TRY(check_claim(input, self->block_bytes, best_ratio_of(compression)));
        self->block_bytes =
            TIFFTileRowSize64(tiff) * self->block_height * MIN(self->block_depth, UINT16_MAX);
    }
    const size_t page_bytes = stored_row_bytes(&self->samples, (size_t)width) * height;
    if (self->separate && self->channels > 1)
        self->samples.channels = 1;
    else if (self->separate)
        self->samples.plane_gap = self->block_bytes;
    if (!self->block_width || !self->block_height || !self->block_depth || !self->block_bytes ||
        !self->depth || self->depth > UINT16_MAX ||
        self->block_bytes / self->block_height / self->block_depth <
            stored_row_bytes(&self->samples, self->block_width))
        return tiff_damaged(file);
    return check_claim(input, MAX(page_bytes * self->depth, self->block_bytes),
                       best_ratio_of(compression));
}

bool page_as_raster(const tiff_file *file, const tiff_page *self, raster *stored) {
    TIFF *tiff = file->tiff;
    if (self->compressed || TIFFIsTiled(tiff) || self->channels > 1 || self->depth > 1 ||
        (self->separate && self->samples.channels > 1))
        return false;
    *stored = (raster){self->samples, TIFFGetStrileOffset(tiff, 0),
                       stored_row_bytes(&self->samples, (size_t)self->shape.width), false};
    stored->samples.big_endian = TIFFIsBigEndian(tiff);
    const uint32_t last = ((uint32_t)self->shape.height - 1) / self->block_height;
    return stored->start && TIFFGetStrileOffset(tiff, last) ==
                                stored->start + last * stored->stride * self->block_height;
}

typedef struct block_place {
    uint32_t x, y, z, sample;
} block_place;

/* libtiff knows only the first plane of a volume's strips, and of each of its tiles. So a block is
 * fetched here, and libtiff only decompresses it. */
static spx_status read_deep_block(const decoder *input, const tiff_file *file,
                                  const tiff_page *self, block_place at, size_t bytes,
                                  void *target) {
    const bool tiled = TIFFIsTiled(file->tiff);
    const uint64_t across = CEIL_DIV((uint64_t)self->shape.width, self->block_width);
    const uint64_t down = CEIL_DIV((uint64_t)self->shape.height, self->block_height);
    const uint64_t deep = CEIL_DIV((uint64_t)self->depth, self->block_depth);
    const uint32_t in_plane =
        at.y / self->block_height * (uint32_t)across + at.x / self->block_width;
    const uint64_t block = (at.sample * deep + at.z / self->block_depth) * down * across + in_plane;
    tiff_directory tags;
    TRY(read_directory(input, TIFFCurrentDirOffset(file->tiff), &tags));
    const uint64_t place =
        tag_whole(&tags, tiled ? TIFFTAG_TILEOFFSETS : TIFFTAG_STRIPOFFSETS, block, 0);
    const uint64_t count =
        tag_whole(&tags, tiled ? TIFFTAG_TILEBYTECOUNTS : TIFFTAG_STRIPBYTECOUNTS, block, 0);
    if (!place || !count || !holds(input, place, count))
        return FAIL(SPX_ERROR_INPUT, "it is cut short; copy it again");
    void *stored = malloc(count);
    spx_status status = stored ? read_at(input, place, count, stored) : OUT_OF_MEMORY();
    if (status == SPX_OK && (!TIFFReadFromUserBuffer(file->tiff, in_plane, stored, (tmsize_t)count,
                                                     target, (tmsize_t)bytes) ||
                             file->problem[0]))
        status = tiff_damaged(file);
    free(stored);
    return status;
}

static spx_status read_block(decoder *input, const tiff_file *file, const tiff_page *self,
                             block_place at, size_t bytes, void *target) {
    TIFF *tiff = file->tiff;
    const bool tiled = TIFFIsTiled(tiff);
    if (self->depth > 1 || self->block_depth > 1)
        return read_deep_block(input, file, self, at, bytes, target);
    const uint32_t block = tiled ? TIFFComputeTile(tiff, at.x, at.y, at.z, (uint16_t)at.sample)
                                 : TIFFComputeStrip(tiff, at.y, (uint16_t)at.sample);
    if (TIFFGetStrileOffset(tiff, block) == 0)
        return FAIL(SPX_ERROR_INPUT, "it is a TIFF with pixels that were never written");
    if (read_lzw_block(input, tiff, block, target, bytes))
        return SPX_OK;
    const tmsize_t count = tiled ? TIFFReadEncodedTile(tiff, block, target, (tmsize_t)bytes)
                                 : TIFFReadEncodedStrip(tiff, block, target, (tmsize_t)bytes);
    return count == (tmsize_t)bytes && !file->problem[0] ? SPX_OK : tiff_damaged(file);
}

static spx_status decode_block(decoder *input, const tiff_file *file, const tiff_page *self,
                               block_place at, frame_shape wanted, void *pixels) {
    const size_t stride = stored_row_bytes(&self->samples, self->block_width);
    const size_t row_bytes = (size_t)wanted.width * wanted.type;
    const uint32_t rows = MIN(self->block_height, (uint32_t)wanted.height - at.y);
    const uint32_t columns = MIN(self->block_width, (uint32_t)wanted.width - at.x);
    const bool tiled = TIFFIsTiled(file->tiff);
    char *corner = (char *)pixels + at.y * row_bytes + (size_t)at.x * wanted.type;
    if (!tiled && is_native(&self->samples, wanted.type))
        return read_block(input, file, self, at, rows * stride, corner);

    const int planes = self->samples.plane_gap && self->samples.colour != GREY ? 3 : 1;
    const size_t skipped = (size_t)(at.z % self->block_depth) * self->block_height * stride +
                           (self->separate ? 0 : at.sample * (size_t)self->samples.bits / 8);
    at.sample = self->separate ? at.sample : 0;
    TRY(reserve_scratch(input, (size_t)planes * self->block_bytes));
    char *block = input->scratch;
    for (int plane = 0; plane < planes; plane++, at.sample++)
        TRY(read_block(input, file, self, at, tiled ? self->block_bytes : rows * stride,
                       block + (size_t)plane * self->block_bytes));
    for (uint32_t row = 0; row < rows; row++)
        convert_row(&self->samples, block + skipped + row * stride, (int)columns, wanted.type,
                    corner + row * row_bytes);
    return SPX_OK;
}

spx_status decode_layer(decoder *input, const tiff_file *file, const tiff_page *self,
                        uint32_t layer, frame_shape wanted, void *pixels) {
    const uint32_t z = self->separate ? layer % self->depth : layer / self->channels;
    const uint32_t sample = self->separate ? layer / self->depth : layer % self->channels;
    for (uint64_t y = 0; y < (uint64_t)wanted.height; y += self->block_height)
        for (uint64_t x = 0; x < (uint64_t)wanted.width; x += self->block_width)
            TRY(decode_block(input, file, self, (block_place){(uint32_t)x, (uint32_t)y, z, sample},
                             wanted, pixels));
    return SPX_OK;
}
