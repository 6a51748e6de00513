/* PCO's .b16: one image of 16-bit pixels. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formats/camera_file.h"

enum { FILE_BYTES = 4, HEADER_BYTES = 8, WIDTH = 12, HEIGHT = 16, COLOUR = 24, SHORT_HEADER = 24 };

/* The pixels of a time stamp, each of which holds two decimal digits. A counter comes first. */
enum { CENTURY = 4, YEAR, MONTH, DAY, HOUR, MINUTE, SECOND, MICROSECONDS, STAMP_PIXELS = 14 };

static bool recognises(const decoder *input) {
    return memcmp(input->head, "PCO-", 4) == 0;
}

static spx_status read_header(const decoder *input, frame_shape *shape, raster *stored) {
    const uint8_t *head = input->head;
    TRY(check_claim(input, SHORT_HEADER, 1));
    *stored = (raster){{UNSIGNED_SAMPLES, 16, false, 1}, u32_at(head + HEADER_BYTES)};
    TRY(make_shape(u32_at(head + WIDTH), u32_at(head + HEIGHT), &stored->samples, shape));
    stored->stride = stored_row_bytes(&stored->samples, (size_t)shape->width);
    const uint64_t end = stored->start + frame_bytes(*shape);
    TRY(check_claim(input, end, 1));
    if (stored->start < SHORT_HEADER || (end != input->size && end != u32_at(head + FILE_BYTES)))
        return FAIL(SPX_ERROR_INPUT,
                    "its header is damaged: %d x %d px from byte %llu on do not fill the file",
                    shape->width, shape->height, (unsigned long long)stored->start);
    return stored->start >= COLOUR + 4 && u32_at(head + COLOUR) == 1 ? refuse_mosaic() : SPX_OK;
}

/* Returns seconds from the start of the month, which keeps the microseconds exact, or NaN if the
 * pixels are no stamp. */
static double time_in_stamp(const uint8_t *bytes, int shift) {
    int field[STAMP_PIXELS];
    for (int i = 0; i < STAMP_PIXELS; i++) {
        const int pixel = u16_at(bytes + 2 * i), digits = pixel >> shift;
        if (digits << shift != pixel || digits >> 4 > 9 || (digits & 15) > 9)
            return NAN;
        field[i] = 10 * (digits >> 4) + (digits & 15);
    }
    if (field[CENTURY] != 20 || field[MONTH] < 1 || field[MONTH] > 12 || field[DAY] < 1 ||
        field[DAY] > 31 || field[HOUR] > 23 || field[MINUTE] > 59 || field[SECOND] > 59)
        return NAN;
    const int *small = field + MICROSECONDS;
    return (field[DAY] - 1) * SECONDS_A_DAY + field[HOUR] * 3600 + field[MINUTE] * 60 +
           field[SECOND] + 1e-6 * (small[0] * 10000 + small[1] * 100 + small[2]);
}

/* A camera that aligns its samples with the highest bit shifts the stamp up with them. */
static spx_status read_time(const decoder *input, const raster *stored, file_layout *layout) {
    uint8_t bytes[2 * STAMP_PIXELS];
    if (layout->shape.width < STAMP_PIXELS)
        return SPX_OK;
    TRY(read_at(input, stored->start, sizeof bytes, bytes));
    double time = NAN;
    for (int shift = 0; shift <= 8 && isnan(time); shift += 2)
        time = time_in_stamp(bytes, shift);
    if (isnan(time))
        return SPX_OK;
    layout->times = malloc(sizeof *layout->times);
    if (!layout->times)
        return OUT_OF_MEMORY();
    *layout->times = time;
    return SPX_OK;
}

static spx_status probe(decoder *input, file_layout *layout) {
    raster stored;
    TRY(read_header(input, &layout->shape, &stored));
    layout->frames = 1;
    return read_time(input, &stored, layout);
}

static spx_status decode(decoder *input, const file_layout *layout, int frame, frame_shape wanted,
                         void *pixels) {
    (void)layout;
    (void)frame;
    frame_shape found;
    raster stored;
    TRY(read_header(input, &found, &stored));
    TRY(check_shape(found, wanted));
    return read_raster(input, &stored, wanted, pixels);
}

const image_format b16_format = {"PCO B16", "b16", recognises, probe, decode};
