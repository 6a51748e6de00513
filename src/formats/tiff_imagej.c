/* The description that ImageJ puts in a TIFF's first directory. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formats/tiff_stack.h"
#include "formats/tiff_units.h"

bool is_imagej(const char *description) {
    return strncmp(description, "ImageJ=", 7) == 0 || strncmp(description, "SCIFIO=", 7) == 0;
}

static const char *value_of(const char *description, const char *key) {
    const size_t length = strlen(key);
    for (const char *line = description; (line = strchr(line, '\n'));)
        if (strncmp(++line, key, length) == 0 && line[length] == '=')
            return line + length + 1;
    return NULL;
}

static int64_t count_of(const char *description, const char *key) {
    const char *value = value_of(description, key);
    return value ? strtoll(value, NULL, 10) : 1;
}

/* ImageJ's own order has channels fastest, but some programs state another. */
static const char *order_of(const char *description) {
    static const char *const orders[] = {"czt", "ctz", "zct", "ztc", "tcz", "tzc"};
    const char *stated = value_of(description, "order");
    for (int i = 0; stated && i < LENGTH(orders); i++)
        if (strncasecmp(stated, orders[i], 3) == 0)
            return orders[i];
    return orders[0];
}

spx_status read_imagej(const char *description, const tiff_directory *first, tiff_stack *stack,
                       file_layout *layout) {
    const int64_t images = count_of(description, "images");
    const int64_t slices = count_of(description, "slices");
    const int64_t frames = count_of(description, "frames");
    int64_t channels = count_of(description, "channels");

    /* Some programs count the samples of a pixel as channels. */
    const uint64_t samples = tag_whole(first, TIFFTAG_SAMPLESPERPIXEL, 0, 1);
    if (samples == (uint64_t)channels && (double)slices * (double)frames == (double)images)
        channels = 1;

    /* ImageJ calls the frames of any plain stack slices, so only --plane makes them depths. */
    const bool slices_are_times = channels == 1 && frames == 1 && layout->reading->plane < 0;
    for (const char *axis = order_of(description); *axis; axis++)
        TRY(*axis == 'c'   ? add_axis(stack, CHANNEL_AXIS, channels)
            : *axis == 'z' ? add_axis(stack, slices_are_times ? TIME_AXIS : PLANE_AXIS, slices)
                           : add_axis(stack, TIME_AXIS, frames));
    if (value_of(description, "images") && images != stack->pages) {
        if (!is_time_series(stack))
            return FAIL(SPX_ERROR_INPUT,
                        "its header claims %lld images, and its channels, planes and frames make "
                        "%lld; save it again",
                        (long long)images, (long long)stack->pages);
        *stack = (tiff_stack){0};
        TRY(add_axis(stack, TIME_AXIS, images));
    }
    stack->may_lack_directories = value_of(description, "images") != NULL;
    stack->style = (page_style){.keeps_indices = true, .keeps_polarity = true};

    /* The key "fps" is only the speed at which ImageJ plays the stack. */
    const char *time_unit = value_of(description, "tunit");
    const double interval = leading_number(value_of(description, "finterval"));
    layout->interval = fmax(in_seconds(interval, time_unit ? time_unit : "s"), 0);
    const char *unit = value_of(description, "unit"), *y_unit = value_of(description, "yunit");
    const bool units_differ = unit && y_unit && in_angstrom(1, unit) != in_angstrom(1, y_unit);
    layout->pixel_size = units_differ ? 0 : pixel_size_of_tags(first, unit);
    return SPX_OK;
}
