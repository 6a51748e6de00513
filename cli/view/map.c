#include "view/map.h"

#include <math.h>

#include "view/picture.h"

extent extent_of_grid(const spx_axis axes[2]) {
    const double left = axes[0].start - axes[0].step / 2, top = axes[1].start - axes[1].step / 2;
    return (extent){left, top, left + axes[0].length * axes[0].step,
                    top + axes[1].length * axes[1].step};
}

box box_on_map(const map *self, extent part) {
    const extent *shown = &self->shown;
    const double across = self->frame.width / (shown->right - shown->left);
    const double down = self->frame.height / (shown->bottom - shown->top);
    return (box){self->frame.left + (part.left - shown->left) * across,
                 self->frame.top + (part.top - shown->top) * down,
                 (part.right - part.left) * across, (part.bottom - part.top) * down};
}

box cell_on_map(const map *self, int column, int row) {
    const box grid = box_on_map(self, extent_of_grid(self->axes));
    const double width = grid.width / self->axes[0].length;
    const double height = grid.height / self->axes[1].length;
    return (box){grid.left + column * width, grid.top + row * height, width, height};
}

static uint32_t opaque(colour paint) {
    return 0xff000000 | (uint32_t)(255 * paint.red) << 16 | (uint32_t)(255 * paint.green) << 8 |
           (uint32_t)(255 * paint.blue);
}

void draw_cells(cairo_t *page, const map *self, const float *values, const colour_scale *scale) {
    const int columns = self->axes[0].length, rows = self->axes[1].length;
    cairo_surface_t *cells = cairo_image_surface_create(CAIRO_FORMAT_ARGB32, columns, rows);
    uint32_t *pixels = (uint32_t *)cairo_image_surface_get_data(cells);
    for (int i = 0; pixels && i < columns * rows; i++)
        pixels[i] = isnan(values[i]) ? 0 : opaque(colour_of(scale, values[i]));
    cairo_surface_mark_dirty(cells);
    draw_picture(page, cells, box_on_map(self, extent_of_grid(self->axes)));
    cairo_surface_destroy(cells);
}

void draw_map_axes(cairo_t *page, const map *self, const spx_units *units) {
    const double scale = units->factors[SPX_LENGTH];
    char label[160];
    snprintf(label, sizeof label, "x (%s)", units->names[SPX_LENGTH]);
    draw_axis(page, self->frame, BOTTOM, self->shown.left * scale, self->shown.right * scale,
              label);
    *label = 'y';
    draw_axis(page, self->frame, LEFT, self->shown.top * scale, self->shown.bottom * scale, label);
}
