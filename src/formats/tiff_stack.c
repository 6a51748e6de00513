#include "formats/tiff_stack.h"

#include <stdlib.h>

spx_status add_axis(tiff_stack *self, axis_kind kind, int64_t size) {
    const int64_t before = MAX(self->pages, 1);
    if (size < 1 || size > SPX_MAX_FRAMES / before)
        return FAIL(SPX_ERROR_INPUT,
                    "its header claims a number of images outside the limits of 1 to %d",
                    SPX_MAX_FRAMES);
    if (size > 1 && self->axis_count == MOST_AXES)
        return FAIL(SPX_ERROR_INPUT, "it has over %d axes; save one time series", MOST_AXES);
    if (size > 1)
        self->axes[self->axis_count++] = (stack_axis){kind, size};
    self->pages = before * size;
    return SPX_OK;
}

bool is_time_series(const tiff_stack *self) {
    for (int i = 0; i < self->axis_count; i++)
        if (self->axes[i].kind != TIME_AXIS)
            return false;
    return true;
}

/* Puts the axes within a page before those of the pages. */
static spx_status list_axes(const tiff_stack *self, const tiff_page *page, tiff_stack *all) {
    const stack_axis samples = {self->samples ? self->samples : CHANNEL_AXIS, page->channels};
    const stack_axis depth = {self->depth ? self->depth : PLANE_AXIS, page->depth};
    const stack_axis within[] = {page->separate ? depth : samples,
                                 page->separate ? samples : depth};
    for (int i = 0; i < LENGTH(within); i++)
        TRY(add_axis(all, within[i].kind, within[i].size));
    for (int i = 0; i < self->axis_count; i++)
        TRY(add_axis(all, self->axes[i].kind, self->axes[i].size));
    return SPX_OK;
}

static spx_status spread_times(int layers, file_layout *layout) {
    double *times = calloc((size_t)layout->frames, sizeof *times);
    if (!times)
        return OUT_OF_MEMORY();
    for (int i = 0; i < layout->frames; i++)
        times[i] = layout->times[i / layers];
    free(layout->times);
    layout->times = times;
    return SPX_OK;
}

spx_status arrange_images(const tiff_stack *self, const tiff_page *page, file_layout *layout) {
    tiff_stack all = {0};
    TRY(list_axes(self, page, &all));
    const int layers = (int)(page->channels * page->depth);
    if (layout->frames > SPX_MAX_FRAMES / layers)
        return FAIL(SPX_ERROR_INPUT, "it has more than the limit of %d frames", SPX_MAX_FRAMES);
    layout->frames *= layers;
    if (layout->times && layers > 1)
        TRY(spread_times(layers, layout));

    int sizes[PLANE_AXIS + 1] = {0}, steps[PLANE_AXIS + 1] = {0}, step = 1;
    for (int i = 0; i < all.axis_count; i++) {
        const axis_kind kind = all.axes[i].kind;
        if (sizes[kind] && all.axes[i - 1].kind != kind)
            return FAIL(SPX_ERROR_INPUT, "it has two axes of times, of channels or of planes; save "
                                         "it with one of each");
        steps[kind] = sizes[kind] ? steps[kind] : step;
        sizes[kind] = MAX(sizes[kind], 1) * (int)all.axes[i].size;
        step *= (int)all.axes[i].size;
    }
    const bool time_is_slowest =
        !sizes[TIME_AXIS] || all.axes[all.axis_count - 1].kind == TIME_AXIS;
    if (!time_is_slowest && layout->frames > step)
        return FAIL(SPX_ERROR_INPUT, "it holds several series of channels or planes; save each in "
                                     "a file of its own");
    layout->channels = MAX(layout->channels, sizes[CHANNEL_AXIS]);
    layout->planes = MAX(layout->planes, sizes[PLANE_AXIS]);
    layout->channel_step = steps[CHANNEL_AXIS];
    layout->plane_step = steps[PLANE_AXIS];
    layout->time_step = sizes[TIME_AXIS] ? steps[TIME_AXIS] : step;
    layout->time_count = time_is_slowest ? 0 : sizes[TIME_AXIS];
    return SPX_OK;
}
