/* TIFF and BigTIFF through libtiff, and the stacks that ImageJ stores under one directory. */
#include "formats/format.h"
#include "formats/imagej.h"
#include "formats/tiff_open.h"

/* A page is stored in blocks, which are tiles or strips. */
typedef struct page {
    frame_shape shape;
    sample_format samples;
    float palette[PALETTE_SIZE];
    uint32_t block_width, block_height;
    size_t block_bytes; /* of one plane */
    bool compressed;
} page;

static bool recognises(const decoder *input) {
    const bool big_endian = memcmp(input->head, "MM", 2) == 0;
    const uint64_t version = read_number(input->head + 2, 2, big_endian);
    return (big_endian || memcmp(input->head, "II", 2) == 0) && (version == 42 || version == 43);
}

static spx_status damaged(const tiff_file *file) {
    return FAIL(SPX_ERROR_INPUT, "it is a damaged TIFF (%s); copy it again",
                file->problem[0] ? file->problem : "no cause given");
}

static void free_state(void *state) {
    TIFFClose(((tiff_file *)state)->tiff);
    free(state);
}

/* At the page whose directory is at `place`, or 0 for the first. Without a memory map, with strips
 * as stored, and their offsets read on demand. */
static spx_status open_tiff(decoder *input, uint64_t place, tiff_file **file) {
    tiff_file *state = input->state;
    if (!state || state->first_page != place) {
        decoder_drop_state(input);
        state = calloc(1, sizeof *state);
        if (!state)
            return OUT_OF_MEMORY();
        tiff_open(state, input->file, "rmcO", place);
        if (!state->tiff) {
            const spx_status status = damaged(state);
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

/* The format asks for 16-bit entries, but some programs write 8-bit ones. */
static spx_status read_palette(TIFF *tiff, page *self) {
    const uint16_t *reds, *greens, *blues;
    if (self->samples.bits > 8 || self->samples.kind != UNSIGNED_SAMPLES ||
        !TIFFGetField(tiff, TIFFTAG_COLORMAP, &reds, &greens, &blues))
        return FAIL(SPX_ERROR_INPUT, "its palette is missing or over 8 bits; save it as grey");
    const int count = 1 << self->samples.bits;
    int shift = 0;
    for (int i = 0; i < count; i++)
        shift = (reds[i] | greens[i] | blues[i]) > UINT8_MAX ? 8 : shift;
    memset(self->palette, 0, sizeof self->palette);
    for (int i = 0; i < count; i++)
        self->palette[i] = (float)luma(reds[i] >> shift, greens[i] >> shift, blues[i] >> shift);
    self->samples.palette = self->palette;
    return SPX_OK;
}

static spx_status read_samples(TIFF *tiff, uint16_t compression, page *self) {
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
        .colour = photometric == PHOTOMETRIC_RGB ? RGB : GREY,
    };
    self->samples.inverted =
        photometric == PHOTOMETRIC_MINISWHITE && self->samples.kind == UNSIGNED_SAMPLES;
    if (self->samples.colour == GREY && self->samples.channels > 2)
        return FAIL(SPX_ERROR_INPUT,
                    "it has %d grey samples a pixel, and which to read is unclear; save them as "
                    "pages",
                    self->samples.channels);
    return photometric == PHOTOMETRIC_PALETTE ? read_palette(tiff, self) : SPX_OK;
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

static spx_status read_page(const decoder *input, const tiff_file *file, page *self) {
    TIFF *tiff = file->tiff;
    self->shape = (frame_shape){0};
    const uint16_t compression = short_field(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    if (!TIFFIsCODECConfigured(compression))
        return FAIL(SPX_ERROR_INPUT,
                    "its compression, number %d, is unknown to libtiff; save it "
                    "with none, LZW or deflate",
                    compression);
    self->compressed = compression != COMPRESSION_NONE;
    TRY(read_samples(tiff, compression, self));
    const uint32_t width = long_field(tiff, TIFFTAG_IMAGEWIDTH, 0);
    const uint32_t height = long_field(tiff, TIFFTAG_IMAGELENGTH, 0);
    TRY(make_shape(width, height, &self->samples, &self->shape));

    const bool tiled = TIFFIsTiled(tiff);
    self->block_width = tiled ? long_field(tiff, TIFFTAG_TILEWIDTH, 0) : width;
    self->block_height = tiled ? long_field(tiff, TIFFTAG_TILELENGTH, 0)
                               : MIN(height, long_field(tiff, TIFFTAG_ROWSPERSTRIP, height));
    self->block_bytes = tiled ? TIFFTileSize64(tiff) : TIFFStripSize64(tiff);
    const size_t page_bytes = stored_row_bytes(&self->samples, width) * height;
    if (short_field(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) == PLANARCONFIG_SEPARATE)
        self->samples.plane_gap = self->block_bytes;
    if (!self->block_width || !self->block_height || !self->block_bytes ||
        self->block_bytes / self->block_height <
            stored_row_bytes(&self->samples, self->block_width))
        return damaged(file);
    return check_claim(input, MAX(page_bytes, self->block_bytes), best_ratio_of(compression));
}

static raster imagej_raster(TIFF *tiff, const page *first) {
    raster stored = {first->samples, TIFFGetStrileOffset(tiff, 0),
                     stored_row_bytes(&first->samples, (size_t)first->shape.width), false};
    stored.samples.big_endian = TIFFIsBigEndian(tiff);
    return stored;
}

/* Such a stack has no `places`: its frames follow the first without directories. */
static spx_status probe_imagej(decoder *input, long long images, file_layout *layout) {
    tiff_file *file;
    page first;
    decoder_drop_state(input);
    TRY(open_tiff(input, 0, &file));
    TRY(read_page(input, file, &first));
    if (first.compressed || TIFFIsTiled(file->tiff) || first.samples.plane_gap) {
        spx_set_error("it is cut short after 1 of the %lld frames that its header claims", images);
        return note_damage(layout);
    }
    layout_free(layout);
    layout->shape = first.shape;
    const raster stored = imagej_raster(file->tiff, &first);
    return count_stored_frames(input, stored.start, stored.stride * (size_t)first.shape.height,
                               images, layout);
}

/* A page that cannot be read keeps its place, and is reported when its turn comes. */
static spx_status list_pages(const decoder *input, tiff_file *file, file_layout *layout) {
    size_vote vote = {0};
    spx_pixel widest = SPX_U8;
    spx_set_error("it holds only thumbnails");
    bool last;
    do {
        page next;
        file->problem[0] = '\0';
        last = TIFFLastDirectory(file->tiff);
        if (long_field(file->tiff, TIFFTAG_SUBFILETYPE, 0) &
                (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK) &&
            (layout->frames > 0 || !last))
            continue;
        TRY(add_place(layout, TIFFCurrentDirOffset(file->tiff)));
        if (read_page(input, file, &next) == SPX_OK) {
            cast_votes(&vote, next.shape, 1);
            widest = MAX(widest, next.shape.type);
        }
    } while (!last && TIFFReadDirectory(file->tiff));
    if (!vote.leader.width)
        return SPX_ERROR_INPUT;
    layout->shape = (frame_shape){vote.leader.width, vote.leader.height, widest};
    if (last)
        return SPX_OK;
    damaged(file);
    return note_damage(layout);
}

/* tifffile can also write a stack with one directory. Its description is then JSON, with the
 * array's shape. */
static long long tifffile_count(const char *description, double page_values) {
    static const char START[] = "{\"shape\": [";
    if (strncmp(description, START, strlen(START)) != 0 ||
        !strstr(description, "\"truncated\": true"))
        return 1;
    double values = 1;
    char *next = (char *)description + strlen(START) - 1;
    while (*next == '[' || *next == ',')
        values *= (double)strtoll(next + 1, &next, 10);
    return (long long)MIN(MAX(values / MAX(page_values, 1), 1), INT32_MAX);
}

static long long ome_channels(const char *description) {
    const char *size = strstr(description, "<OME") ? strstr(description, " SizeC=\"") : NULL;
    return size ? strtoll(size + strlen(" SizeC=\""), NULL, 10) : 1;
}

static spx_status probe(decoder *input, file_layout *layout) {
    tiff_file *file;
    TRY(open_tiff(input, 0, &file));
    const char *description = "";
    TIFFGetField(file->tiff, TIFFTAG_IMAGEDESCRIPTION, &description);
    uint16_t samples = 1;
    TIFFGetField(file->tiff, TIFFTAG_SAMPLESPERPIXEL, &samples);
    const double values = (double)long_field(file->tiff, TIFFTAG_IMAGEWIDTH, 1) *
                          long_field(file->tiff, TIFFTAG_IMAGELENGTH, 1) * samples;
    const long long images = *description == '{' ? tifffile_count(description, values)
                                                 : imagej_count(description, "\nimages=");
    const long long channels =
        MAX(imagej_count(description, "\nchannels="), ome_channels(description) / MAX(samples, 1));
    if (channels > 1)
        spx_log(SPX_LOG_WARNING, "%s has %lld channels, and each is read as a frame", input->path,
                channels);
    TRY(list_pages(input, file, layout));
    return layout->frames == 1 && images != 1 ? probe_imagej(input, images, layout) : SPX_OK;
}

static spx_status read_block(const tiff_file *file, uint32_t x, uint32_t y, int plane, size_t bytes,
                             void *target) {
    TIFF *tiff = file->tiff;
    const bool tiled = TIFFIsTiled(tiff);
    const uint32_t block = tiled ? TIFFComputeTile(tiff, x, y, 0, (uint16_t)plane)
                                 : TIFFComputeStrip(tiff, y, (uint16_t)plane);
    if (TIFFGetStrileOffset(tiff, block) == 0)
        return FAIL(SPX_ERROR_INPUT, "it is a TIFF with pixels that were never written");
    const tmsize_t count = tiled ? TIFFReadEncodedTile(tiff, block, target, (tmsize_t)bytes)
                                 : TIFFReadEncodedStrip(tiff, block, target, (tmsize_t)bytes);
    return count == (tmsize_t)bytes && !file->problem[0] ? SPX_OK : damaged(file);
}

static spx_status decode_block(decoder *input, const tiff_file *file, const page *self, uint32_t x,
                               uint32_t y, frame_shape wanted, void *pixels) {
    const size_t stride = stored_row_bytes(&self->samples, self->block_width);
    const size_t row_bytes = (size_t)wanted.width * wanted.type;
    const uint32_t rows = MIN(self->block_height, (uint32_t)wanted.height - y);
    const uint32_t columns = MIN(self->block_width, (uint32_t)wanted.width - x);
    const bool tiled = TIFFIsTiled(file->tiff);
    char *corner = (char *)pixels + y * row_bytes + (size_t)x * wanted.type;
    if (!tiled && is_native(&self->samples, wanted.type))
        return read_block(file, x, y, 0, rows * stride, corner);

    const int planes = self->samples.plane_gap && self->samples.colour != GREY ? 3 : 1;
    TRY(reserve_scratch(input, (size_t)planes * self->block_bytes));
    char *block = input->scratch;
    for (int plane = 0; plane < planes; plane++)
        TRY(read_block(file, x, y, plane, tiled ? self->block_bytes : rows * stride,
                       block + (size_t)plane * self->block_bytes));
    for (uint32_t row = 0; row < rows; row++)
        convert_row(&self->samples, block + row * stride, (int)columns, wanted.type,
                    corner + row * row_bytes);
    return SPX_OK;
}

static spx_status decode(decoder *input, const file_layout *layout, int frame, frame_shape wanted,
                         void *pixels) {
    tiff_file *file;
    page current;
    TRY(open_tiff(input, layout->places ? layout->places[frame] : 0, &file));
    TRY(read_page(input, file, &current));
    TRY(check_shape(current.shape, wanted));
    file->problem[0] = '\0'; /* a bad tag that libtiff got past does not spoil the pixels */
    if (!layout->places) {
        raster stored = imagej_raster(file->tiff, &current);
        stored.start += (uint64_t)frame * stored.stride * (uint64_t)wanted.height;
        return read_raster(input, &stored, wanted, pixels);
    }
    for (uint64_t y = 0; y < (uint64_t)wanted.height; y += current.block_height)
        for (uint64_t x = 0; x < (uint64_t)wanted.width; x += current.block_width)
            TRY(decode_block(input, file, &current, (uint32_t)x, (uint32_t)y, wanted, pixels));
    return SPX_OK;
}

const image_format tiff_format = {"TIFF", "tif tiff", recognises, probe, decode};
