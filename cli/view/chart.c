#include "view/chart.h"

#include <math.h>

colour series_colour(int index) {
    /* Okabe and Ito's set, which most colour-blind readers can tell apart. */
    static const colour colours[SERIES_COLOURS] = {
        {0, 0.45, 0.70}, {0.90, 0.62, 0},    {0, 0.62, 0.45},    {0.80, 0.47, 0.65},
        {0.84, 0.37, 0}, {0.34, 0.71, 0.91}, {0.72, 0.68, 0.15}, {0.3, 0.3, 0.3},
    };
    return colours[index % SERIES_COLOURS];
}

chart new_chart(box frame) {
    return (chart){frame, {INFINITY, -INFINITY}, {INFINITY, -INFINITY}};
}

static double along(const chart_axis *axis, double value) {
    return axis->is_logarithmic ? log10(value) : value;
}

static void widen(chart_axis *axis, double value) {
    axis->low = fmin(axis->low, along(axis, value));
    axis->high = fmax(axis->high, along(axis, value));
}

void chart_include(chart *self, double x, double y) {
    if (!isfinite(along(&self->x, x) + along(&self->y, y)))
        return;
    widen(&self->x, x);
    widen(&self->y, y);
}

static void settle(chart_axis *axis, double margin) {
    if (axis->low > axis->high)
        axis->low = axis->high = 0;
    const double span = axis->high - axis->low;
    const double room =
        span > 1e-9 * fabs(axis->high) ? margin * span : 0.5 + 0.05 * fabs(axis->high);
    axis->low = axis->is_logarithmic ? floor(axis->low - 1e-9) : axis->low - room;
    axis->high = axis->is_logarithmic ? ceil(axis->high + 1e-9) : axis->high + room;
}

static tick_style style_of(const chart_axis *axis) {
    return axis->is_logarithmic ? POWERS_OF_TEN : axis->is_whole ? WHOLE_NUMBERS : ROUND_NUMBERS;
}

void draw_chart_axes(cairo_t *page, chart *self, const char *x_label, const char *y_label) {
    settle(&self->x, 0);
    settle(&self->y, 0.06);
    draw_ticks(page, self->frame, BOTTOM, self->x.low, self->x.high, style_of(&self->x));
    draw_ticks(page, self->frame, LEFT, self->y.high, self->y.low, style_of(&self->y));
    draw_label(page, self->frame, BOTTOM, x_label);
    draw_label(page, self->frame, LEFT, y_label);
}

static double share_of(const chart_axis *axis, double value) {
    return (along(axis, value) - axis->low) / (axis->high - axis->low);
}

static bool place(const chart *self, double *x, double *y) {
    *x = self->frame.left + share_of(&self->x, *x) * self->frame.width;
    *y = self->frame.top + (1 - share_of(&self->y, *y)) * self->frame.height;
    return isfinite(*x + *y);
}

void draw_series(cairo_t *page, const chart *self, const double *x, const double *y, int count) {
    bool joined = false;
    for (int i = 0; i < count; i++) {
        double across = x[i], down = y[i];
        const bool visible = place(self, &across, &down);
        if (visible && !joined)
            cairo_move_to(page, across, down);
        if (visible)
            cairo_line_to(page, across, down);
        joined = visible;
    }
    cairo_set_line_width(page, 1.3);
    cairo_stroke(page);
}

void draw_dot(cairo_t *page, const chart *self, double x, double y) {
    if (!place(self, &x, &y))
        return;
    cairo_arc(page, x, y, 3.5, 0, 2 * M_PI);
    cairo_fill(page);
}
