#include "view/plot.h"

#include <math.h>

enum { FONT_SIZE = 15, TICK = 5, TICK_SPACING = 130, LABEL_DISTANCE = 78 };

const colour INK = {0.1, 0.1, 0.1}, ALARM = {0.95, 0.15, 0.15};

void use_colour(cairo_t *page, colour paint) {
    cairo_set_source_rgb(page, paint.red, paint.green, paint.blue);
}

cairo_t *new_page(int width, int height) {
    cairo_surface_t *surface = cairo_image_surface_create(CAIRO_FORMAT_RGB24, width, height);
    cairo_t *page = cairo_create(surface);
    cairo_surface_destroy(surface);
    use_colour(page, (colour){1, 1, 1});
    cairo_paint(page);
    cairo_font_options_t *options = cairo_font_options_create();
    cairo_font_options_set_antialias(options, CAIRO_ANTIALIAS_GRAY);
    cairo_set_font_options(page, options);
    cairo_font_options_destroy(options);
    cairo_select_font_face(page, "sans-serif", CAIRO_FONT_SLANT_NORMAL, CAIRO_FONT_WEIGHT_NORMAL);
    cairo_set_font_size(page, FONT_SIZE);
    cairo_set_line_cap(page, CAIRO_LINE_CAP_ROUND);
    cairo_set_line_join(page, CAIRO_LINE_JOIN_ROUND);
    return page;
}

spx_status save_page(cairo_t *page, const char *path) {
    cairo_status_t status = cairo_status(page);
    if (status == CAIRO_STATUS_SUCCESS)
        status = cairo_surface_write_to_png(cairo_get_target(page), path);
    if (status == CAIRO_STATUS_WRITE_ERROR)
        spx_set_error("cannot write the plot %s: %m", path);
    else if (status != CAIRO_STATUS_SUCCESS)
        spx_set_error("cannot draw the plot %s: %s", path, cairo_status_to_string(status));
    cairo_destroy(page);
    return status == CAIRO_STATUS_SUCCESS ? SPX_OK : SPX_ERROR_OUTPUT;
}

enum { STOPS = 5 };

static colour between_stops(const colour stops[STOPS], double share) {
    const double place = fmin(fmax(share, 0), 0.999999) * (STOPS - 1);
    const colour low = stops[(int)place], high = stops[(int)place + 1];
    const double rest = place - floor(place);
    return (colour){low.red + rest * (high.red - low.red),
                    low.green + rest * (high.green - low.green),
                    low.blue + rest * (high.blue - low.blue)};
}

colour ramp_colour(double share) {
    static const colour stops[STOPS] = {{0.16, 0.18, 0.48},
                                        {0.16, 0.42, 0.62},
                                        {0.20, 0.64, 0.60},
                                        {0.55, 0.81, 0.44},
                                        {0.99, 0.93, 0.45}};
    return between_stops(stops, share);
}

/* Neither end is red, which marks what is flagged. */
colour colour_of(const colour_scale *scale, double value) {
    static const colour parting[STOPS] = {{0.08, 0.25, 0.62},
                                          {0.42, 0.68, 0.9},
                                          {0.9, 0.9, 0.9},
                                          {0.98, 0.7, 0.3},
                                          {0.62, 0.3, 0.02}};
    const double share = (value - scale->low) / (scale->high - scale->low);
    return scale->is_signed ? between_stops(parting, share) : ramp_colour(share);
}

int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double draw_text(cairo_t *page, double x, double y, double anchor, const char *text) {
    cairo_text_extents_t extents;
    cairo_text_extents(page, text, &extents);
    use_colour(page, INK);
    cairo_move_to(page, x - anchor * extents.x_advance, y + 0.36 * FONT_SIZE);
    cairo_show_text(page, text);
    cairo_new_path(page);
    return extents.x_advance;
}

void trace_arrow(cairo_t *page, double x, double y, double dx, double dy) {
    const double head = fmin(0.35, 6 / fmax(hypot(dx, dy), 1)), spread = 0.45 * head;
    const double tip_x = x + dx / 2, tip_y = y + dy / 2;
    cairo_move_to(page, x - dx / 2, y - dy / 2);
    cairo_line_to(page, tip_x, tip_y);
    cairo_move_to(page, tip_x - head * dx - spread * dy, tip_y - head * dy + spread * dx);
    cairo_line_to(page, tip_x, tip_y);
    cairo_line_to(page, tip_x - head * dx + spread * dy, tip_y - head * dy - spread * dx);
}

double round_number(double value) {
    const double power = pow(10, floor(log10(value))), leading = value / power;
    return power * (leading >= 5 ? 5 : leading >= 2 ? 2 : 1);
}

static void draw_tick(cairo_t *page, box frame, side where, double share, double value) {
    char text[32];
    snprintf(text, sizeof text, "%.6g", value);
    const double outwards = where == LEFT ? -TICK : TICK;
    const double x = frame.left + (where == BOTTOM ? share : where == RIGHT) * frame.width;
    const double y = frame.top + (where == BOTTOM ? 1 : share) * frame.height;
    cairo_move_to(page, x, y);
    cairo_rel_line_to(page, where == BOTTOM ? 0 : outwards, where == BOTTOM ? outwards : 0);
    cairo_stroke(page);
    if (where == BOTTOM)
        draw_text(page, x, y + TICK + FONT_SIZE, 0.5, text);
    else
        draw_text(page, x + 2 * outwards, y, where == LEFT, text);
}

void draw_ticks(cairo_t *page, box frame, side where, double start, double end, tick_style style) {
    use_colour(page, INK);
    cairo_set_line_width(page, 1);
    cairo_rectangle(page, frame.left, frame.top, frame.width, frame.height);
    cairo_stroke(page);
    const double length = where == BOTTOM ? frame.width : frame.height;
    const double share = fmin(where == BOTTOM ? 0.45 : 0.4, 1.5 * TICK_SPACING / length);
    const double step = fmax(round_number(fabs(end - start) * share), style != ROUND_NUMBERS);
    for (long i = lround(ceil(fmin(start, end) / step)); (double)i * step <= fmax(start, end); i++)
        draw_tick(page, frame, where, ((double)i * step - start) / (end - start),
                  style == POWERS_OF_TEN ? pow(10, (double)i * step) : (double)i * step);
}

void draw_label(cairo_t *page, box frame, side where, const char *label) {
    if (where == BOTTOM) {
        draw_text(page, frame.left + frame.width / 2, frame.top + frame.height + 3 * FONT_SIZE, 0.5,
                  label);
        return;
    }
    cairo_save(page);
    cairo_translate(page,
                    where == LEFT ? frame.left - LABEL_DISTANCE
                                  : frame.left + frame.width + LABEL_DISTANCE,
                    frame.top + frame.height / 2);
    cairo_rotate(page, -M_PI_2);
    draw_text(page, 0, 0, 0.5, label);
    cairo_restore(page);
}

void draw_axis(cairo_t *page, box frame, side where, double start, double end, const char *label) {
    draw_ticks(page, frame, where, start, end, ROUND_NUMBERS);
    draw_label(page, frame, where, label);
}

void draw_colour_bar(cairo_t *page, box frame, const colour_scale *scale, const char *label) {
    for (int y = 0; y < (int)frame.height; y++) {
        use_colour(page,
                   colour_of(scale, scale->high - (scale->high - scale->low) * y / frame.height));
        cairo_rectangle(page, frame.left, frame.top + y, frame.width, 1);
        cairo_fill(page);
    }
    draw_axis(page, frame, RIGHT, scale->high, scale->low, label);
}
