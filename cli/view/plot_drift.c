#include "view/plot_drift.h"

#include <math.h>

#include "view/picture.h"

enum { PANEL = 512, LEFT_MARGIN = 110, TOP_MARGIN = 50, BOTTOM_MARGIN = 70, GAP = 30 };
enum { BAR_WIDTH = 16, BAR_ROOM = 130 };

/* Both axes have one scale, and y runs down as in the images. */
static void draw_path(cairo_t *page, const spx_aligned_movie *movie, box frame) {
    double low[2] = {0}, high[2] = {0};
    for (int64_t i = 0; i < 2 * movie->count; i++) {
        low[i % 2] = fmin(low[i % 2], movie->drift[i]);
        high[i % 2] = fmax(high[i % 2], movie->drift[i]);
    }
    const double span = fmax(1.15 * fmax(high[0] - low[0], high[1] - low[1]), 0.1);
    const double left = (low[0] + high[0] - span) / 2, top = (low[1] + high[1] - span) / 2;
    draw_axis(page, frame, BOTTOM, left, left + span, "dx (pixel)");
    draw_axis(page, frame, LEFT, top, top + span, "dy (pixel)");
    double x = NAN, y = NAN;
    for (int64_t i = 0; i < movie->count; i++) {
        if (isnan(movie->drift[2 * i]))
            continue;
        const double next_x = frame.left + (movie->drift[2 * i] - left) / span * frame.width;
        const double next_y = frame.top + (movie->drift[2 * i + 1] - top) / span * frame.height;
        use_colour(page, ramp_colour((double)i / (double)(movie->count - 1)));
        cairo_move_to(page, isnan(x) ? next_x : x, isnan(y) ? next_y : y);
        cairo_line_to(page, x = next_x, y = next_y);
        cairo_stroke(page);
        cairo_arc(page, x, y, movie->count > 200 ? 1.5 : 4, 0, 2 * M_PI);
        cairo_fill(page);
    }
}

/* A large sum is shown by its middle, since shrinking it would hide the blur. */
static void draw_sum(cairo_t *page, spx_image sum, double left, const char *title) {
    const int width = sum.width < 2 * PANEL ? sum.width : 2 * PANEL;
    const int height = sum.height < 2 * PANEL ? sum.height : 2 * PANEL;
    char text[96];
    snprintf(text, sizeof text,
             width < sum.width || height < sum.height ? "%s: the middle %d x %d px" : "%s", title,
             width, height);
    const spx_image middle = {(const float *)sum.data + (sum.height - height) / 2 * sum.width +
                                  (sum.width - width) / 2,
                              width, height, (size_t)sum.width * sizeof(float), SPX_F32};
    cairo_surface_t *picture = new_picture(&middle, PANEL);
    draw_picture(page, picture, fitted_box((box){left, TOP_MARGIN, PANEL, PANEL}, width, height));
    cairo_surface_destroy(picture);
    draw_text(page, left, TOP_MARGIN / 2.0, 0, text);
}

spx_status plot_drift(const spx_aligned_movie *movie, const char *path) {
    const double sums = LEFT_MARGIN + PANEL + BAR_ROOM + GAP;
    cairo_t *page = new_page((int)sums + 2 * (PANEL + GAP), TOP_MARGIN + PANEL + BOTTOM_MARGIN);
    long long trusted = 0;
    for (int64_t i = 0; i < movie->count; i++)
        trusted += !isnan(movie->drift[2 * i]);
    char title[96];
    snprintf(title, sizeof title, "Drift: %lld of %lld frames are trusted", trusted,
             (long long)movie->count);
    draw_text(page, LEFT_MARGIN, TOP_MARGIN / 2.0, 0, title);
    draw_path(page, movie, (box){LEFT_MARGIN, TOP_MARGIN, PANEL, PANEL});
    draw_colour_bar(page, (box){LEFT_MARGIN + PANEL + BAR_WIDTH, TOP_MARGIN, BAR_WIDTH, PANEL},
                    &(colour_scale){0, (double)(movie->count - 1)}, "frames since the first");
    draw_sum(page, movie->before, sums, "Sum as recorded");
    draw_sum(page, movie->after, sums + PANEL + GAP, trusted ? "Aligned sum" : "Not aligned");
    return save_page(page, path);
}
