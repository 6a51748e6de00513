#include "view/plot_zlut.h"

#include <math.h>

#include "view/plot.h"

enum { MOST_PANELS = 12, PER_ROW = 3, PANEL_WIDTH = 300, PANEL_HEIGHT = 280 };
enum { MARGIN_LEFT = 110, MARGIN_TOP = 45, MARGIN_BOTTOM = 60, HEADING = 30 };

/* In RMS values of a profile: the ends of the colour scale. */
static const double GREATEST = 3;

/* Half-way to the plane before, or the end of the table. */
static double plane_start(const spx_zlut *table, int plane) {
    const int last = table->planes - 1;
    return (table->heights[plane > 0 ? plane - 1 : 0] +
            table->heights[plane < last ? plane : last]) /
           2;
}

static void draw_table(cairo_t *page, const spx_zlut *table, int bead, box frame) {
    const double low = table->heights[0], high = table->heights[table->planes - 1];
    const double ring_width = frame.width / table->steps, zoom = frame.height / (high - low);
    const float *value = table->profiles + (ptrdiff_t)bead * table->planes * table->steps;
    cairo_set_antialias(page, CAIRO_ANTIALIAS_NONE);
    for (int plane = 0; plane < table->planes; plane++) {
        const double start = plane_start(table, plane), end = plane_start(table, plane + 1);
        for (int step = 0; step < table->steps; step++, value++) {
            use_colour(page, isnan(*value) ? (colour){0.8, 0.8, 0.8}
                                           : ramp_colour(0.5 + *value / (2 * GREATEST)));
            cairo_rectangle(page, frame.left + step * ring_width, frame.top + (high - end) * zoom,
                            ring_width, (end - start) * zoom);
            cairo_fill(page);
        }
    }
    cairo_set_antialias(page, CAIRO_ANTIALIAS_DEFAULT);
    char label[64];
    const double half_ring = (spx_zlut_radius(table, 1) - spx_zlut_radius(table, 0)) / 2;
    draw_axis(page, frame, BOTTOM, spx_zlut_radius(table, 0) - half_ring,
              spx_zlut_radius(table, table->steps) - half_ring, "radius (pixel)");
    snprintf(label, sizeof label, "z (%s)", *table->unit ? table->unit : "height");
    draw_axis(page, frame, LEFT, high, low, label);
    snprintf(label, sizeof label, "bead %d", bead);
    draw_text(page, frame.left, frame.top - MARGIN_TOP / 3.0, 0, label);
}

spx_status plot_zlut(const spx_zlut *table, const char *path) {
    enum {
        CELL_WIDTH = MARGIN_LEFT + PANEL_WIDTH,
        CELL_HEIGHT = MARGIN_TOP + PANEL_HEIGHT + MARGIN_BOTTOM
    };
    const int panels = table->beads < MOST_PANELS ? table->beads : MOST_PANELS;
    cairo_t *page = new_page((panels < PER_ROW ? 2 : PER_ROW) * CELL_WIDTH + HEADING,
                             HEADING + (panels + PER_ROW - 1) / PER_ROW * CELL_HEIGHT);
    for (int bead = 0; bead < panels; bead++) {
        const int column = bead % PER_ROW, row = bead / PER_ROW;
        draw_table(page, table, bead,
                   (box){MARGIN_LEFT + column * CELL_WIDTH,
                         HEADING + MARGIN_TOP + row * CELL_HEIGHT, PANEL_WIDTH, PANEL_HEIGHT});
    }
    char title[160];
    snprintf(title, sizeof title,
             "Profiles of %d of %d beads. Blue is dark, yellow bright, and grey not seen", panels,
             table->beads);
    draw_text(page, MARGIN_LEFT, HEADING * 0.75, 0, title);
    return save_page(page, path);
}
