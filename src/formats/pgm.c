/* Binary PGM and PPM. A file may hold several images, end to end. */
#include "formats/pgm.h"

typedef struct file_cursor {
    const decoder *input;
    uint64_t place; /* of the next byte */
    uint64_t buffer_start, buffer_end;
    uint8_t buffer[256];
} file_cursor;

static bool is_blank(int byte) {
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

/* Reads a number and the one blank after it. Returns -1 if there is none. */
static int64_t read_field(int (*next)(void *context), void *context) {
    int64_t value = -1;
    while (value <= INT32_MAX) {
        int byte = next(context);
        if (byte == '#')
            while (byte != '\n' && byte != '\r' && byte >= 0)
                byte = next(context);
        if (byte >= '0' && byte <= '9')
            value = 10 * MAX(value, 0) + (byte - '0');
        else if (!is_blank(byte))
            return -1;
        else if (value >= 0)
            break;
    }
    return value;
}

spx_status read_pgm_header(int (*next)(void *context), void *context, pgm_header *header) {
    int first;
    while (is_blank(first = next(context))) {
    }
    if (first < 0)
        return FAIL(SPX_EMPTY, "it holds no frame");
    const int kind = first == 'P' ? next(context) : 0;
    if (kind != '5' && kind != '6')
        return FAIL(SPX_ERROR_INPUT, "it does not start as a binary PGM does, with P5; convert it");
    const int64_t width = read_field(next, context), height = read_field(next, context);
    const int64_t white = read_field(next, context);
    if (width < 0 || height < 0 || white < 1 || white > UINT16_MAX)
        return FAIL(SPX_ERROR_INPUT, "its PGM header is damaged or cut short");
    header->samples = (sample_format){.bits = white > UINT8_MAX ? 16 : 8,
                                      .big_endian = true,
                                      .channels = kind == '6' ? 3 : 1,
                                      .colour = kind == '6' ? RGB : GREY};
    header->stride = stored_row_bytes(&header->samples, (size_t)width);
    return make_shape(width, height, &header->samples, &header->shape);
}

static int next_in_file(void *context) {
    file_cursor *self = context;
    if (self->place >= self->buffer_end) {
        const size_t count = MIN(sizeof self->buffer, self->input->size - self->place);
        if (self->place >= self->input->size ||
            read_at(self->input, self->place, count, self->buffer) != SPX_OK)
            return -1;
        self->buffer_start = self->place;
        self->buffer_end = self->place + count;
    }
    return self->buffer[self->place++ - self->buffer_start];
}

/* Reads the header at `place`, and moves that to the end of the image. */
static spx_status read_image(const decoder *input, uint64_t *place, frame_shape *shape,
                             raster *stored) {
    file_cursor cursor = {.input = input, .place = *place};
    pgm_header header = {0};
    TRY(read_pgm_header(next_in_file, &cursor, &header));
    *shape = header.shape;
    *stored = (raster){header.samples, cursor.place, header.stride, false};
    *place = cursor.place + header.stride * (size_t)header.shape.height;
    return check_claim(input, *place, 1);
}

static bool recognises(const decoder *input) {
    return input->head[0] == 'P' && input->head[1] >= '1' && input->head[1] <= '6' &&
           (is_blank(input->head[2]) || input->head[2] == '#');
}

static spx_status probe(decoder *input, file_layout *layout) {
    size_vote vote = {0};
    spx_pixel widest = SPX_U8;
    spx_status status;
    frame_shape shape;
    raster stored;
    for (uint64_t start = 0, end = 0; (status = read_image(input, &end, &shape, &stored)) == SPX_OK;
         start = end) {
        TRY(add_place(layout, start));
        cast_votes(&vote, shape, 1);
        widest = MAX(widest, shape.type);
    }
    if (layout->frames == 0)
        return SPX_ERROR_INPUT;
    layout->shape = (frame_shape){vote.leader.width, vote.leader.height, widest};
    return status == SPX_EMPTY ? SPX_OK : note_damage(layout);
}

static spx_status decode(decoder *input, const file_layout *layout, int frame, frame_shape wanted,
                         void *pixels) {
    uint64_t place = layout->places[frame];
    frame_shape found;
    raster stored;
    if (read_image(input, &place, &found, &stored) != SPX_OK)
        return SPX_ERROR_INPUT;
    TRY(check_shape(found, wanted));
    return read_raster(input, &stored, wanted, pixels);
}

const image_format pgm_format = {"PGM", "pgm ppm pnm", recognises, probe, decode, IS_GENERAL};
