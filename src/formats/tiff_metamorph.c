/* MetaMorph's STK: a TIFF of one directory, whose private tags describe the images after it. */
#include <stdlib.h>

#include "formats/tiff_stack.h"
#include "formats/tiff_units.h"

enum { SETTINGS_TAG = 33628, IMAGES_TAG = 33629, WAVELENGTHS_TAG = 33630 };
enum { IS_CALIBRATED = 3, PIXEL_WIDTH = 4, PIXEL_HEIGHT = 5, PIXEL_UNIT = 6, MOST_SETTINGS = 1024 };

/* Each image has a record of its distance in z, as a fraction, and of when it was made. */
enum { RECORD_BYTES = 24, DAY_AT = 8, MILLISECONDS_AT = 12 };

bool is_metamorph(const tiff_directory *first) {
    const tiff_tag images = find_tag(first, IMAGES_TAG);
    return images.count > 0 && images.type == TIFF_RATIONAL;
}

/* The settings are pairs of a name and a value, or the place of a value. */
static double read_pixel_size(const tiff_directory *first) {
    const decoder *input = first->input;
    const tiff_tag tag = find_tag(first, SETTINGS_TAG);
    uint64_t values[PIXEL_UNIT + 1] = {0};
    for (uint64_t i = 0; tag.type == TIFF_LONG && i < MIN(tag.count, MOST_SETTINGS); i++) {
        const uint64_t name = stored_whole(input, tag.place + 8 * i, 4, UINT64_MAX);
        if (name <= PIXEL_UNIT)
            values[name] = stored_whole(input, tag.place + 8 * i + 4, 4, 0);
    }
    char unit[16] = "";
    const uint64_t length = stored_whole(input, values[PIXEL_UNIT], 4, 0);
    if (!values[IS_CALIBRATED] || !values[PIXEL_WIDTH] || !values[PIXEL_HEIGHT] ||
        length >= sizeof unit || read_at(input, values[PIXEL_UNIT] + 4, length, unit) != SPX_OK)
        return 0;
    return square_pixel(in_angstrom(stored_fraction(input, values[PIXEL_WIDTH]), unit),
                        in_angstrom(stored_fraction(input, values[PIXEL_HEIGHT]), unit));
}

/* Wavelengths that come round in turn are channels. */
static spx_status count_channels(const tiff_directory *first, uint64_t images, uint64_t *channels) {
    const decoder *input = first->input;
    const tiff_tag tag = find_tag(first, WAVELENGTHS_TAG);
    *channels = 1;
    if (tag.count != images || !holds(input, tag.place, 8 * images))
        return SPX_OK;
    const uint64_t start = stored_whole(input, tag.place, 8, 0);
    while (*channels < images && stored_whole(input, tag.place + 8 * *channels, 8, 0) != start)
        ++*channels;
    bool in_turn = images % *channels == 0;
    for (uint64_t i = *channels; in_turn && i < images; i++)
        in_turn = stored_whole(input, tag.place + 8 * i, 8, 0) ==
                  stored_whole(input, tag.place + 8 * (i - *channels), 8, 0);
    return in_turn ? SPX_OK
                   : FAIL(SPX_ERROR_INPUT, "its channels do not come in turn; save each wavelength "
                                           "in a file of its own");
}

static spx_status read_records(const decoder *input, tiff_tag tag, bool *moves_in_z,
                               file_layout *layout) {
    layout->times = calloc(tag.count, sizeof *layout->times);
    if (!layout->times)
        return OUT_OF_MEMORY();
    bool is_timed = true;
    *moves_in_z = true;
    for (uint64_t i = 0; i < tag.count; i++) {
        const uint64_t place = tag.place + i * RECORD_BYTES;
        const uint64_t day = stored_whole(input, place + DAY_AT, 4, 0);
        /* Counting from the Julian day of 1 January 2000 keeps the milliseconds exact enough. */
        layout->times[i] = 86400 * ((double)day - 2451545) +
                           1e-3 * (double)stored_whole(input, place + MILLISECONDS_AT, 4, 0);
        is_timed &= day > 0 && (i == 0 || layout->times[i] > layout->times[i - 1]);
        *moves_in_z &= stored_whole(input, place, 4, 0) != 0;
    }
    if (!is_timed) {
        free(layout->times);
        layout->times = NULL;
    }
    return SPX_OK;
}

spx_status read_metamorph(const tiff_directory *first, tiff_stack *stack, file_layout *layout) {
    const tiff_tag tag = find_tag(first, IMAGES_TAG);
    TRY(add_axis(&(tiff_stack){0}, TIME_AXIS, (int64_t)MIN(tag.count, INT64_MAX)));
    if (tag.count > 1 && tag_whole(first, TIFFTAG_COMPRESSION, 0, 1) != COMPRESSION_NONE)
        return FAIL(SPX_ERROR_INPUT, "it is a compressed MetaMorph stack; save it uncompressed");
    if (!holds(first->input, tag.place, tag.count * RECORD_BYTES))
        return FAIL(SPX_ERROR_INPUT,
                    "it is cut short before the table that says whether its images "
                    "are times or planes; copy it again");
    bool moves_in_z;
    uint64_t channels;
    TRY(read_records(first->input, tag, &moves_in_z, layout));
    TRY(count_channels(first, tag.count, &channels));
    TRY(add_axis(stack, CHANNEL_AXIS, (int64_t)channels));
    TRY(add_axis(stack, moves_in_z ? PLANE_AXIS : TIME_AXIS, (int64_t)(tag.count / channels)));
    stack->may_lack_directories = true;
    stack->style.keeps_indices = true;
    layout->pixel_size = read_pixel_size(first);
    return SPX_OK;
}
