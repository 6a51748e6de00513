/* Lines and dots between two axes, with y up. */
#ifndef SUBPIX_CLI_VIEW_CHART_H
#define SUBPIX_CLI_VIEW_CHART_H

#include "view/plot.h"

typedef struct chart_axis {
    double low, high; /* logarithms, if it is logarithmic */
    bool is_logarithmic, is_whole;
} chart_axis;

typedef struct chart {
    box frame;
    chart_axis x, y;
} chart;

enum { SERIES_COLOURS = 8 };

colour series_colour(int index);

/* Its ranges start empty, and grow to include each point that can be drawn. */
chart new_chart(box frame);
void chart_include(chart *self, double x, double y);

/* Settles the ranges, so it comes before what is drawn between the axes. */
void draw_chart_axes(cairo_t *page, chart *self, const char *x_label, const char *y_label);

/* In the page's colour. NaN leaves a gap. */
void draw_series(cairo_t *page, const chart *self, const double *x, const double *y, int count);
void draw_dot(cairo_t *page, const chart *self, double x, double y);

#endif
