#include "view/picture.h"

#include <math.h>
#include <stdlib.h>

/* The share of the pixels at each end that is clipped. */
static const double CLIPPED = 0.0005;

enum { MOST_SORTED = 1 << 16 };

static double pixel_at(const spx_image *image, int x, int y) {
    const size_t stride = image->stride ? image->stride : (size_t)image->width * image->type;
    const void *row = (const char *)image->data + (size_t)y * stride;
    return image->type == SPX_U8    ? (double)((const uint8_t *)row)[x]
           : image->type == SPX_U16 ? (double)((const uint16_t *)row)[x]
                                    : ((const float *)row)[x];
}

static double block_mean(const spx_image *image, int left, int top, int span) {
    double sum = 0, count = 0;
    for (int y = top; y < top + span && y < image->height; y++) {
        for (int x = left; x < left + span && x < image->width; x++) {
            sum += pixel_at(image, x, y);
            count++;
        }
    }
    return sum / count;
}

cairo_surface_t *new_picture(const spx_image *image, int span) {
    const int block = (int)ceil(fmax(image->width, image->height) / span);
    const int width = (image->width + block - 1) / block,
              height = (image->height + block - 1) / block;
    const int count = width * height;
    double *means = calloc((size_t)count, 2 * sizeof *means), *sorted = means + count;
    cairo_surface_t *picture =
        cairo_image_surface_create(CAIRO_FORMAT_RGB24, means ? width : -1, height);
    uint32_t *greys = (uint32_t *)cairo_image_surface_get_data(picture);
    if (means && greys) {
        int finite = 0;
        for (int i = 0; i < count; i++)
            means[i] = block_mean(image, i % width * block, i / width * block, block);
        for (int i = 0; i < count; i += count / MOST_SORTED + 1)
            if (isfinite(means[i]))
                sorted[finite++] = means[i];
        qsort(sorted, (size_t)finite, sizeof *sorted, by_value);
        const int clipped = (int)(CLIPPED * finite);
        const double black = sorted[clipped], white = sorted[finite ? finite - 1 - clipped : 0];
        for (int i = 0; i < count; i++)
            greys[i] =
                0xff000000 |
                0x010101 * (uint32_t)fmin(fmax(255 * (means[i] - black) / (white - black), 0), 255);
        cairo_surface_mark_dirty(picture);
    }
    free(means);
    return picture;
}

cairo_surface_t *new_relief(cairo_surface_t *picture) {
    const int width = cairo_image_surface_get_width(picture);
    const int count = width * cairo_image_surface_get_height(picture);
    cairo_surface_t *relief = cairo_surface_create_similar_image(
        picture, CAIRO_FORMAT_RGB24, width, cairo_image_surface_get_height(picture));
    const uint32_t *greys = (const uint32_t *)cairo_image_surface_get_data(picture);
    uint32_t *shifted = (uint32_t *)cairo_image_surface_get_data(relief);
    if (!greys || !shifted)
        return relief;
    int counts[256] = {0}, median = 0, seen = 0;
    for (int i = 0; i < count; i++) {
        counts[greys[i] & 0xff] += greys[i] != 0;
        seen += greys[i] != 0;
    }
    for (int below = counts[0]; 2 * below < seen;)
        below += counts[++median];
    for (int i = 0; i < count; i++)
        shifted[i] = 0x010101 * (uint32_t)(128 + ((int)(greys[i] & 0xff) - median) / 4);
    cairo_surface_mark_dirty(relief);
    return relief;
}

box fitted_box(box room, double width, double height) {
    const double zoom = fmin(room.width / width, room.height / height);
    return (box){room.left, room.top, fmax(round(zoom * width), 1), fmax(round(zoom * height), 1)};
}

void draw_picture(cairo_t *page, cairo_surface_t *picture, box frame) {
    const double width = cairo_image_surface_get_width(picture);
    const double height = cairo_image_surface_get_height(picture);
    cairo_save(page);
    cairo_translate(page, frame.left, frame.top);
    cairo_scale(page, frame.width / width, frame.height / height);
    cairo_set_source_surface(page, picture, 0, 0);
    cairo_pattern_set_filter(cairo_get_source(page),
                             frame.width > 2 * width ? CAIRO_FILTER_NEAREST : CAIRO_FILTER_GOOD);
    cairo_pattern_set_extend(cairo_get_source(page), CAIRO_EXTEND_PAD);
    cairo_rectangle(page, 0, 0, width, height);
    cairo_fill(page);
    cairo_restore(page);
}
