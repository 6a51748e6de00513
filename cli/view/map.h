/* A value at each point of a grid, as colours between two axes. */
#ifndef SUBPIX_CLI_VIEW_MAP_H
#define SUBPIX_CLI_VIEW_MAP_H

#include "view/plot.h"

/* A rectangle in the coordinates of a record's axes. */
typedef struct extent {
    double left, top, right, bottom;
} extent;

typedef struct map {
    spx_axis axes[2];
    extent shown;
    box frame;
} map;

/* What the grid's cells cover. */
extent extent_of_grid(const spx_axis axes[2]);

/* Where a rectangle lies on the page. */
box box_on_map(const map *self, extent part);
box cell_on_map(const map *self, int column, int row);

/* Leaves the cells that are NaN as they are. */
void draw_cells(cairo_t *page, const map *self, const float *values, const colour_scale *scale);

void draw_map_axes(cairo_t *page, const map *self, const spx_units *units);

#endif
