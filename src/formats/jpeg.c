/* JPEG through libjpeg. A colour file stores Rec. 601 luma as its first channel, so that is read.
 */
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

#include "formats/format.h"

enum { BEST_RATIO = 1024 }; /* a block of 64 pixels takes at least one bit */

typedef struct jpeg_reader {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    jmp_buf escape;
    FILE *stream;
} jpeg_reader;

static const sample_format grey = {.bits = 8, .channels = 1};

static bool recognises(const decoder *input) {
    return memcmp(input->head, "\xff\xd8\xff", 3) == 0;
}

static void on_error(j_common_ptr jpeg) {
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    spx_set_error("it is a damaged or unusual JPEG (%s); copy or save it again", message);
    longjmp(((jpeg_reader *)jpeg)->escape, 1);
}

/* After most warnings, libjpeg makes up the pixels that it lacks. */
static void on_message(j_common_ptr jpeg, int level) {
    const int code = jpeg->err->msg_code;
    if (level < 0 && code != JWRN_JFIF_MAJOR && code != JWRN_NOT_SEQUENTIAL)
        on_error(jpeg);
}

static spx_status read_guarded(jpeg_reader *self, decoder *input, frame_shape *shape,
                               void *pixels) {
    struct jpeg_decompress_struct *jpeg = &self->jpeg;
    if (setjmp(self->escape))
        return SPX_ERROR_INPUT;
    jpeg_create_decompress(jpeg);
    jpeg_stdio_src(jpeg, self->stream);
    jpeg_read_header(jpeg, TRUE);
    frame_shape found;
    TRY(make_shape(jpeg->image_width, jpeg->image_height, &grey, &found));
    TRY(check_claim(input, frame_bytes(found), BEST_RATIO));
    if (!pixels) {
        *shape = found;
        return SPX_OK;
    }
    TRY(check_shape(found, *shape));
    TRY(reserve_scratch(input, (size_t)found.width));
    jpeg->out_color_space = JCS_GRAYSCALE;
    jpeg_start_decompress(jpeg);
    for (size_t y = 0; y < (size_t)found.height; y++) {
        JSAMPROW row = input->scratch;
        jpeg_read_scanlines(jpeg, &row, 1);
        convert_row(&grey, row, found.width, shape->type,
                    (char *)pixels + y * (size_t)found.width * shape->type);
    }
    jpeg_finish_decompress(jpeg);
    return SPX_OK;
}

/* Without `pixels`, finds the shape; with them, reads a frame of that shape. */
static spx_status read_jpeg(decoder *input, frame_shape *shape, void *pixels) {
    jpeg_reader self = {.stream = fopen(input->path, "rbe")};
    if (!self.stream)
        return FAIL(SPX_ERROR_INPUT, "it cannot be opened (%m)");
    self.jpeg.err = jpeg_std_error(&self.errors);
    self.errors.error_exit = on_error;
    self.errors.emit_message = on_message;
    const spx_status status = read_guarded(&self, input, shape, pixels);
    jpeg_destroy_decompress(&self.jpeg);
    fclose(self.stream);
    return status;
}

static spx_status probe(decoder *input, file_layout *layout) {
    layout->frames = 1;
    return read_jpeg(input, &layout->shape, NULL);
}

static spx_status decode(decoder *input, const file_layout *layout, int frame, frame_shape wanted,
                         void *pixels) {
    (void)layout, (void)frame;
    return read_jpeg(input, &wanted, pixels);
}

const image_format jpeg_format = {"JPEG", "jpg jpeg", recognises, probe, decode, IS_GENERAL};
