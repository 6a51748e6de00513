#include "view/overlay.h"

#include <math.h>

#include "view/plot_focus.h"

enum { ARROW_SPACING = 22, BEAD_RING = 14 };

static const colour TRUSTED = {0.3, 1, 0.3};

static double across(box picture, double zoom, double x) {
    return picture.left + (x + 0.5) * zoom;
}

static double down(box picture, double zoom, double y) {
    return picture.top + (y + 0.5) * zoom;
}

static void draw_vectors(cairo_t *page, const snapshot *shown, box picture, double zoom) {
    const spx_axis *axes = shown->plan.axes;
    const float *u = shown->record.columns[0], *v = shown->record.columns[1];
    const uint32_t *flags = shown->record.columns[2];
    const int stride = (int)ceil(ARROW_SPACING / (zoom * axes[0].step));
    double squares = 0, count = 0;
    for (int i = 0; i < axes[0].length * axes[1].length; i++) {
        squares += flags[i] ? 0 : u[i] * u[i] + v[i] * v[i];
        count += !flags[i];
    }
    const double stretch = 0.7 * ARROW_SPACING / fmax(sqrt(squares / count), 0.1);
    cairo_set_line_width(page, 1.4);
    for (int row = 0; row < axes[1].length; row += stride) {
        for (int column = 0; column < axes[0].length; column += stride) {
            const int i = row * axes[0].length + column;
            if (isnan(u[i] + v[i]))
                continue;
            use_colour(page, flags[i] ? ALARM : TRUSTED);
            trace_arrow(
                page,
                across(picture, zoom,
                       shown->plan.origin[0] + axes[0].start + column * axes[0].step),
                down(picture, zoom, shown->plan.origin[1] + axes[1].start + row * axes[1].step),
                stretch * u[i], stretch * v[i]);
            cairo_stroke(page);
        }
    }
}

static void draw_beads(cairo_t *page, const snapshot *shown, box picture, double zoom) {
    const float *x = shown->record.columns[0], *y = shown->record.columns[1];
    const uint32_t *flags = shown->record.columns[3];
    cairo_set_line_width(page, 2);
    for (int bead = 0; bead < shown->plan.axes[0].length; bead++) {
        if (isnan(x[bead] + y[bead]))
            continue;
        use_colour(page, flags[bead] ? ALARM : TRUSTED);
        cairo_arc(page, across(picture, zoom, x[bead]), down(picture, zoom, y[bead]), BEAD_RING, 0,
                  2 * M_PI);
        cairo_stroke(page);
    }
}

static void draw_peak(cairo_t *page, const snapshot *shown, box picture, double zoom) {
    (void)zoom, (void)picture;
    cairo_surface_t *target = cairo_get_target(page);
    const double width = cairo_image_surface_get_width(target);
    const double top = cairo_image_surface_get_height(target) - 250;
    cairo_set_source_rgba(page, 1, 1, 1, 0.8);
    cairo_rectangle(page, 0, top, width, 250);
    cairo_fill(page);
    draw_focus_profile(page, &shown->focus, (box){100, top + 40, width - 130, 150});
}

const overlay piv_overlay = {false, draw_vectors}, track_overlay = {false, draw_beads},
              focus_overlay = {true, draw_peak};
