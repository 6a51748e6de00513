#include "view/plot_report.h"

#include <math.h>
#include <stdlib.h>

#include "view/chart.h"
#include "view/map.h"
#include "view/picture.h"

enum { WIDTH = 1640, HEIGHT = 1160, UPPER = 100, LOWER = 680, PANEL = 400, MARGIN = 105 };

static const colour MASKED = {0.8, 0.8, 0.8}, GUIDE = {0.55, 0.55, 0.55};

static void draw_heading(cairo_t *page, box frame, const char *heading, const char *finding) {
    cairo_save(page);
    cairo_select_font_face(page, "sans-serif", CAIRO_FONT_SLANT_NORMAL, CAIRO_FONT_WEIGHT_BOLD);
    draw_text(page, frame.left, frame.top - 40, 0, heading);
    cairo_restore(page);
    draw_text(page, frame.left, frame.top - 18, 0, finding);
}

static void fill_box(cairo_t *page, box frame, colour paint) {
    use_colour(page, paint);
    cairo_rectangle(page, frame.left, frame.top, frame.width, frame.height);
    cairo_fill(page);
}

static box bar_beside(box frame) {
    return (box){frame.left + frame.width + 20, frame.top, 16, PANEL};
}

static void draw_places(cairo_t *page, const quality *found, float *shares, box room) {
    const extent grid = extent_of_grid(found->axes);
    const map place = {{found->axes[0], found->axes[1]},
                       grid,
                       fitted_box(room, grid.right - grid.left, grid.bottom - grid.top)};
    const colour_scale scale = {0, 100};
    int open = 0, poor = 0, count = found->axes[0].length * found->axes[1].length;
    for (int i = 0; i < count; i++) {
        const place_counts own = found->places[i];
        shares[i] = own.vectors ? 100 * (float)own.trusted / (float)own.vectors : NAN;
        open += own.vectors > 0;
        poor += shares[i] < 90;
    }
    fill_box(page, place.frame, MASKED);
    draw_cells(page, &place, shares, &scale);
    draw_map_axes(page, &place, &found->units);
    draw_colour_bar(page, bar_beside(place.frame), &scale, "trusted (%)");
    char finding[128];
    snprintf(finding, sizeof finding, "%d of %d places are under 90%%%s", poor, open,
             open < count ? "; grey is masked" : "");
    draw_heading(page, room, "Trusted share by place", finding);
}

static void draw_pairs(cairo_t *page, const quality *found, box frame) {
    double pairs[PAIR_GROUPS], means[PAIR_GROUPS], least[PAIR_GROUPS];
    const double size = ldexp(1, found->halvings);
    const int count = (int)((found->last_pair - found->first_pair) >> found->halvings) + 1;
    chart axes = new_chart(frame);
    axes.x.is_whole = true;
    chart_include(&axes, (double)found->first_pair - 0.5, 100);
    chart_include(&axes, (double)found->last_pair + 0.5, 90);
    for (int i = 0; i < count; i++) {
        const pair_group *own = &found->groups[i];
        pairs[i] =
            fmin((double)found->first_pair + size * i + (size - 1) / 2, (double)found->last_pair);
        means[i] = own->vectors > 0 ? 100 * own->trusted / own->vectors : NAN;
        least[i] = own->vectors > 0 ? 100 * own->least_share : NAN;
        chart_include(&axes, pairs[i], least[i]);
    }
    draw_chart_axes(page, &axes, "pair", "trusted (%)");
    use_colour(page, series_colour(1));
    draw_series(page, &axes, pairs, least, found->halvings ? count : 0);
    use_colour(page, series_colour(0));
    draw_series(page, &axes, pairs, means, count);
    for (int i = 0; i < count && count <= 100; i++)
        draw_dot(page, &axes, pairs[i], means[i]);
    char finding[160] = "Every vector is masked", grouping[80] = "";
    if (found->halvings)
        snprintf(grouping, sizeof grouping, "; blue is the mean of %.0f, orange their worst", size);
    if (isfinite(found->worst_share))
        snprintf(finding, sizeof finding, "The worst is pair %lld, with %.1f%%%s",
                 (long long)found->worst_pair, floor(1000 * found->worst_share) / 10, grouping);
    draw_heading(page, frame, "Trusted share by pair", finding);
}

static void draw_outline(cairo_t *page, const map *place, const double half[2], const char *label) {
    const box outline = box_on_map(place, (extent){-half[0], -half[1], half[0], half[1]});
    cairo_save(page);
    use_colour(page, ALARM);
    cairo_set_line_width(page, 1.3);
    cairo_set_dash(page, (double[]){5, 5}, 2, 0);
    cairo_rectangle(page, outline.left, outline.top, outline.width, outline.height);
    cairo_stroke(page);
    cairo_restore(page);
    draw_text(page, outline.left + outline.width / 2, outline.top - 11, 0.5, label);
}

/* Bins are pooled until each has a few pixels of the page. Returns the largest logarithm. */
static double pool_vectors(const quality *found, int half_bins, int pooled, float *logarithms) {
    const int across = (2 * half_bins + 1) / pooled, first = COARSE_BINS / 2 - half_bins;
    double largest = 1;
    for (int i = 0; i < across * across; i++) {
        double count = 0;
        for (int k = 0; k < pooled * pooled; k++)
            count += found->vectors[first + i / across * pooled + k / pooled]
                                   [first + i % across * pooled + k % pooled];
        logarithms[i] = count > 0 ? (float)log10(count) : NAN;
        largest = fmax(largest, logarithms[i]);
    }
    return largest;
}

enum { MOST_SIDE = PANEL / 2 };

/* Beyond a quarter of the first window, too many particles leave it (Keane and Adrian 1990). */
static void draw_displacements(cairo_t *page, const quality *found, const double window[2],
                               float *logarithms, box frame) {
    const double quarter[2] = {window[0] / 4, window[1] / 4};
    const double reach = 1.25 * fmax(fmax(quarter[0], quarter[1]), length_quantile(found, 0.9999));
    const int half_bins = (int)ceil(fmin(reach, REACH) * COARSE_BINS_A_PIXEL);
    const int pooled = 2 * half_bins / MOST_SIDE + 1;
    const spx_axis axis = {.length = (2 * half_bins + 1) / pooled,
                           .start = (-half_bins + (pooled - 1) / 2.0) / COARSE_BINS_A_PIXEL,
                           .step = (double)pooled / COARSE_BINS_A_PIXEL};
    const map place = {{axis, axis}, extent_of_grid((spx_axis[]){axis, axis}), frame};
    const colour_scale scale = {0, pool_vectors(found, half_bins, pooled, logarithms)};
    draw_cells(page, &place, logarithms, &scale);
    draw_outline(page, &place, quarter, "a quarter of the first window");
    draw_axis(page, frame, BOTTOM, place.shown.left, place.shown.right, "u (px)");
    draw_axis(page, frame, LEFT, place.shown.top, place.shown.bottom, "v (px)");
    char finding[128];
    snprintf(finding, sizeof finding, "The median is %.1f px, and %.1f%% lie outside",
             length_quantile(found, 0.5), 100 * share_beyond(found, quarter));
    draw_heading(page, frame, "Displacements against the window", finding);
}

static void draw_key(cairo_t *page, box frame) {
    for (int axis = 0; axis < 2; axis++) {
        const double x = frame.left + frame.width - 55, y = frame.top + 20 + 20 * axis;
        fill_box(page, (box){x, y - 1.5, 22, 3}, series_colour(axis));
        draw_text(page, x + 30, y, 0, axis ? "y" : "x");
    }
}

static void draw_guide(cairo_t *page, const chart *axes, const double x[2], const double y[2]) {
    cairo_set_source_rgba(page, GUIDE.red, GUIDE.green, GUIDE.blue, 0.35);
    draw_series(page, axes, x, y, 2);
}

static void draw_histograms(cairo_t *page, const quality *found, double *values, box frame) {
    double low = INFINITY, high = -INFINITY;
    for (int axis = 0; axis < 2; axis++) {
        low = fmin(low, fmax(floor(component_quantile(found, axis, 0.005) - 0.2), -REACH));
        high = fmax(high, fmin(ceil(component_quantile(found, axis, 0.995) + 0.2), REACH));
    }
    const int first = (int)(low + REACH) * FINE_BINS_A_PIXEL;
    const int count = (int)(high - low) * FINE_BINS_A_PIXEL + 1;
    chart axes = new_chart(frame);
    chart_include(&axes, low, 0);
    chart_include(&axes, high, 1);
    for (int i = 0; i < count; i++) {
        values[i] = low + (double)i / FINE_BINS_A_PIXEL;
        for (int axis = 0; axis < 2; axis++)
            chart_include(&axes, values[i], found->components[axis][first + i]);
    }
    axes.y.is_whole = true;
    draw_chart_axes(page, &axes,
                    found->component_count > 2 ? "displacement in the first camera's frames (px)"
                                               : "displacement in the frames (px)",
                    "");
    for (int whole = (int)low + 1; whole < high && high - low <= 40; whole++)
        draw_guide(page, &axes, (double[]){whole, whole}, (double[]){axes.y.low, axes.y.high});
    for (int axis = 1; axis >= 0; axis--) {
        use_colour(page, series_colour(axis));
        draw_series(page, &axes, values, found->components[axis] + first, count);
    }
    draw_key(page, frame);
    draw_heading(page, frame, "Trusted vectors in each 0.05 px",
                 "Locking makes a peak at every whole pixel");
}

static void draw_locking(cairo_t *page, const quality *found, box frame) {
    double fractions[FINE_BINS_A_PIXEL + 1], ratios[2][FINE_BINS_A_PIXEL + 1];
    char degrees[2][32], finding[128];
    bool is_known[2];
    chart axes = new_chart(frame);
    chart_include(&axes, -0.5, 0);
    chart_include(&axes, 0.5, 2);
    for (int axis = 0; axis < 2; axis++) {
        is_known[axis] = find_fractions(found, axis, ratios[axis]);
        ratios[axis][FINE_BINS_A_PIXEL] = ratios[axis][0];
        for (int i = 0; i <= FINE_BINS_A_PIXEL && is_known[axis]; i++) {
            fractions[i] = (double)i / FINE_BINS_A_PIXEL - 0.5;
            chart_include(&axes, fractions[i], ratios[axis][i]);
        }
        snprintf(degrees[axis], sizeof *degrees, is_known[axis] ? "%.2f" : "unknown",
                 peak_locking(ratios[axis]));
    }
    draw_chart_axes(page, &axes, "distance from a whole pixel (px)",
                    "vectors, over an even spread");
    draw_guide(page, &axes, (double[]){-0.5, 0.5}, (double[]){1, 1});
    for (int axis = 0; axis < 2; axis++) {
        use_colour(page, series_colour(axis));
        draw_series(page, &axes, fractions, ratios[axis],
                    is_known[axis] ? FINE_BINS_A_PIXEL + 1 : 0);
    }
    draw_key(page, frame);
    snprintf(finding, sizeof finding, "Its degree is %s along x and %s along y", degrees[0],
             degrees[1]);
    draw_heading(page, frame, "Peak locking",
                 is_known[0] || is_known[1] ? finding
                                            : "Too few vectors, or too little spread, to tell");
}

static void draw_title(cairo_t *page, const quality *found) {
    double vectors = 0, trusted = 0;
    for (int i = 0; i < PAIR_GROUPS; i++) {
        vectors += found->groups[i].vectors;
        trusted += found->groups[i].trusted;
    }
    char title[200], pairs[80];
    snprintf(pairs, sizeof pairs, found->pairs > 1 ? "Pairs %lld to %lld" : "Pair %lld",
             (long long)found->first_pair, (long long)found->last_pair);
    snprintf(title, sizeof title, "%s: %.1f%% of the %.0f vectors that are not masked are trusted",
             pairs, floor(1000 * trusted / fmax(vectors, 1)) / 10, vectors);
    draw_text(page, MARGIN, 24, 0, title);
}

spx_status plot_report(const quality *found, const double first_window[2], const char *path) {
    if (!found)
        return out_of_memory();
    const double places = (double)found->axes[0].length * found->axes[1].length;
    void *scratch = calloc((size_t)fmax(places, MOST_SIDE * MOST_SIDE), sizeof(double));
    if (!scratch)
        return out_of_memory();
    cairo_t *page = new_page(WIDTH, HEIGHT);
    const double pitch = PANEL + MARGIN + 35;
    draw_title(page, found);
    draw_places(page, found, scratch, (box){MARGIN, UPPER, 600, PANEL});
    draw_pairs(page, found, (box){960, UPPER, MARGIN + 2 * pitch + PANEL - 960, PANEL});
    draw_displacements(page, found, first_window, scratch, (box){MARGIN, LOWER, PANEL, PANEL});
    draw_histograms(page, found, scratch, (box){MARGIN + pitch, LOWER, PANEL, PANEL});
    draw_locking(page, found, (box){MARGIN + 2 * pitch, LOWER, PANEL, PANEL});
    free(scratch);
    return save_page(page, path);
}
