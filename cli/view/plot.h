/* The parts that plots are made of. Lengths on the page are in pixels, with y down. */
#ifndef SUBPIX_CLI_VIEW_PLOT_H
#define SUBPIX_CLI_VIEW_PLOT_H

#include <cairo.h>

#include "cli.h"

typedef struct box {
    double left, top, width, height;
} box;

typedef struct colour {
    double red, green, blue;
} colour;

extern const colour INK, ALARM;

/* A white page. Cairo keeps any error for save_page(), which also frees the page. */
cairo_t *new_page(int width, int height);
spx_status save_page(cairo_t *page, const char *path);

void use_colour(cairo_t *page, colour paint);

/* From dark blue at 0 to yellow at 1, rising evenly in lightness. */
colour ramp_colour(double share);

/* From values to colours: the ramp, or for signed values blue through grey to brown. */
typedef struct colour_scale {
    double low, high;
    bool is_signed;
} colour_scale;

colour colour_of(const colour_scale *scale, double value);

/* Orders doubles, for qsort(). */
int by_value(const void *a, const void *b);

/* `anchor` is 0 to start the text at x, 0.5 to centre it and 1 to end it. Returns its width. */
double draw_text(cairo_t *page, double x, double y, double anchor, const char *text);

/* Adds an arrow about its midpoint to the path. */
void trace_arrow(cairo_t *page, double x, double y, double dx, double dy);

/* The largest of 1, 2 or 5 times a power of ten that is not above `value`. */
double round_number(double value);

typedef enum side { BOTTOM, LEFT, RIGHT } side;

typedef enum tick_style { ROUND_NUMBERS, WHOLE_NUMBERS, POWERS_OF_TEN } tick_style;

/* Along one side of `frame`. `start` is the value at its left or top, or for powers its logarithm.
 */
void draw_ticks(cairo_t *page, box frame, side where, double start, double end, tick_style style);
void draw_label(cairo_t *page, box frame, side where, const char *label);

/* Both, with round numbers. */
void draw_axis(cairo_t *page, box frame, side where, double start, double end, const char *label);

void draw_colour_bar(cairo_t *page, box frame, const colour_scale *scale, const char *label);

#endif
