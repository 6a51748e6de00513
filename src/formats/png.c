/* PNG, with no gamma or other change to the stored values. libpng reads the header, and the images
 * that png_rows.h leaves, whose faults it can name. */
#include <png.h>
#include <string.h>

#include "formats/png_rows.h"

enum { BEST_DEFLATE_RATIO = 1040, CHUNK_HEADER = 8 };

typedef struct png_reader {
    png_structp png;
    png_infop info;
    decoder *input;
    uint64_t place;
    sample_format samples;
    float palette[PALETTE_SIZE];
} png_reader;

static bool recognises(const decoder *input) {
    return png_sig_cmp(input->head, 0, 8) == 0;
}

static void on_error(png_structp png, png_const_charp message) {
    spx_set_error("it is a damaged PNG (%s); copy it again", message);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp message) {
    (void)png, (void)message;
}

static void on_read(png_structp png, png_bytep target, size_t bytes) {
    png_reader *self = png_get_io_ptr(png);
    if (read_at(self->input, self->place, bytes, target) != SPX_OK)
        png_longjmp(png, 1);
    self->place += bytes;
}

static spx_status read_header(png_reader *self, frame_shape *shape) {
    png_set_user_limits(self->png, INT32_MAX, INT32_MAX); /* ours are checked below */
    png_set_read_fn(self->png, self, on_read);
    png_read_info(self->png, self->info);
    const int type = png_get_color_type(self->png, self->info);
    self->samples = (sample_format){
        .bits = png_get_bit_depth(self->png, self->info),
        .big_endian = true,
        .channels = png_get_channels(self->png, self->info),
        .colour = type == PNG_COLOR_TYPE_RGB || type == PNG_COLOR_TYPE_RGB_ALPHA ? RGB : GREY,
        .palette = type == PNG_COLOR_TYPE_PALETTE ? self->palette : NULL,
    };
    png_colorp colours;
    int count = 0;
    png_get_PLTE(self->png, self->info, &colours, &count);
    for (int i = 0; i < count; i++)
        self->palette[i] = (float)luma(colours[i].red, colours[i].green, colours[i].blue);
    TRY(make_shape(png_get_image_width(self->png, self->info),
                   png_get_image_height(self->png, self->info), &self->samples, shape));
    return check_claim(self->input, png_get_rowbytes(self->png, self->info) * (size_t)shape->height,
                       BEST_DEFLATE_RATIO);
}

/* An interlaced image is held whole, as each pass adds to every row. */
static spx_status read_pixels(png_reader *self, frame_shape wanted, void *pixels) {
    const int passes = png_set_interlace_handling(self->png);
    png_read_update_info(self->png, self->info);
    const size_t stride = png_get_rowbytes(self->png, self->info);
    TRY(reserve_scratch(self->input, stride * (passes > 1 ? (size_t)wanted.height : 1)));
    for (int pass = 1; pass <= passes; pass++) {
        for (size_t y = 0; y < (size_t)wanted.height; y++) {
            png_bytep row = (png_bytep)self->input->scratch + (passes > 1 ? y * stride : 0);
            png_read_row(self->png, row, NULL);
            if (pass == passes)
                convert_row(&self->samples, row, wanted.width, wanted.type,
                            (char *)pixels + y * (size_t)wanted.width * wanted.type);
        }
    }
    return SPX_OK;
}

static spx_status read_guarded(png_reader *self, frame_shape *shape, void *pixels) {
    if (setjmp(png_jmpbuf(self->png)))
        return SPX_ERROR_INPUT;
    if (!pixels)
        return read_header(self, shape);
    frame_shape found;
    TRY(read_header(self, &found));
    TRY(check_shape(found, *shape));
    const uint64_t first_chunk =
        self->place - CHUNK_HEADER; /* libpng has read as far as its data */
    if (png_get_interlace_type(self->png, self->info) == PNG_INTERLACE_NONE &&
        read_png_rows(self->input, first_chunk, &self->samples, *shape, pixels))
        return SPX_OK;
    return read_pixels(self, *shape, pixels);
}

/* Without `pixels`, finds the shape; with them, reads a frame of that shape. */
static spx_status read_png(decoder *input, frame_shape *shape, void *pixels) {
    png_reader self = {.input = input};
    self.png = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, on_error, on_warning);
    self.info = png_create_info_struct(self.png);
    const spx_status status = self.info ? read_guarded(&self, shape, pixels) : OUT_OF_MEMORY();
    png_destroy_read_struct(&self.png, &self.info, NULL);
    return status;
}

static spx_status probe(decoder *input, file_layout *layout) {
    layout->frames = 1;
    return read_png(input, &layout->shape, NULL);
}

static spx_status decode(decoder *input, const file_layout *layout, int frame, frame_shape wanted,
                         void *pixels) {
    (void)layout, (void)frame;
    return read_png(input, &wanted, pixels);
}

const image_format png_format = {"PNG", "png", recognises, probe, decode, IS_GENERAL};
