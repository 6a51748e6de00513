#include "view/plot_focus.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "view/chart.h"

enum { PAGE_WIDTH = 900, PAGE_HEIGHT = 760, CENTRAL_PEAK = 4 };

static const box UPPER = {110, 50, 750, 300}, LOWER = {110, 440, 750, 250};

void focus_history_add(focus_history *self, const spx_focus_result *result) {
    if (self->seen == 0) {
        const size_t bytes = (size_t)result->profile_length * sizeof *self->profile;
        self->first = *result;
        self->profile = malloc(bytes);
        self->first.profile = self->profile ? memcpy(self->profile, result->profile, bytes) : NULL;
    }
    if (self->seen++ % (INT64_C(1) << self->halvings))
        return;
    if (self->count == HISTORY_POINTS) {
        for (self->count = 0; self->count < HISTORY_POINTS / 2; self->count++) {
            self->frames[self->count] = self->frames[2 * self->count];
            self->distances[self->count] = self->distances[2 * self->count];
        }
        self->halvings++;
    }
    self->frames[self->count] = (double)result->tag;
    self->distances[self->count++] = result->distance;
}

void draw_focus_profile(cairo_t *page, const spx_focus_result *result, box frame) {
    const int count = result->profile ? result->profile_length - CENTRAL_PEAK : 0;
    double *x = calloc((size_t)count + 1, 2 * sizeof *x), *y = x + count;
    if (!x)
        return;
    float greatest = 0; /* as a double, it crashes GCC 12's vectoriser for Arm */
    for (int i = 0; i < count; i++)
        greatest = fmaxf(greatest, fabsf(result->profile[CENTRAL_PEAK + i]));
    chart graph = new_chart(frame);
    for (int i = 0; i < count; i++) {
        x[i] = CENTRAL_PEAK + i;
        y[i] = result->profile[CENTRAL_PEAK + i] / greatest;
        chart_include(&graph, x[i], y[i]);
    }
    draw_chart_axes(page, &graph, "distance (pixel)", "height");
    use_colour(page, series_colour(0));
    draw_series(page, &graph, x, y, count);
    use_colour(page, ALARM);
    draw_series(page, &graph, (double[]){result->distance, result->distance},
                (double[]){graph.y.low, graph.y.high}, 2);
    char title[160];
    snprintf(title, sizeof title, "Frame %llu: distance %.2f px, defocus %.4g, score %.0f, flag %u",
             (unsigned long long)result->tag, result->distance, result->defocus, result->score,
             result->flag);
    draw_text(page, frame.left, frame.top - 20, 0, title);
    free(x);
}

static chart scatter(cairo_t *page, chart graph, const double *x, const double *y, int64_t count,
                     const char *x_label, const char *y_label) {
    for (int64_t i = 0; i < count; i++)
        chart_include(&graph, x[i], y[i]);
    draw_chart_axes(page, &graph, x_label, y_label);
    use_colour(page, series_colour(0));
    for (int64_t i = 0; i < count; i++)
        draw_dot(page, &graph, x[i], y[i]);
    return graph;
}

spx_status plot_focus(const focus_history *history, const char *path) {
    cairo_t *page = new_page(PAGE_WIDTH, PAGE_HEIGHT);
    draw_focus_profile(page, &history->first, UPPER);
    chart graph = new_chart(LOWER);
    graph.x.is_whole = true;
    scatter(page, graph, history->frames, history->distances, history->count, "frame",
            "distance (pixel)");
    return save_page(page, path);
}

spx_status plot_calibration(const spx_focus_stack *stack, const char *path) {
    const spx_calibration *line = &stack->calibration;
    const char *unit = *line->unit ? line->unit : "height";
    double *residuals = calloc((size_t)stack->count, sizeof *residuals);
    if (!residuals)
        return out_of_memory();
    for (int64_t i = 0; i < stack->count; i++)
        residuals[i] = stack->heights[i] - line->slope * stack->distances[i] - line->offset;
    cairo_t *page = new_page(PAGE_WIDTH, PAGE_HEIGHT);
    char text[256];
    snprintf(text, sizeof text, "defocus (%s)", unit);
    chart graph = scatter(page, new_chart(UPPER), stack->distances, stack->heights, stack->count,
                          "distance (pixel)", text);
    use_colour(page, INK);
    draw_series(page, &graph, (double[]){graph.x.low, graph.x.high},
                (double[]){line->slope * graph.x.low + line->offset,
                           line->slope * graph.x.high + line->offset},
                2);
    snprintf(text, sizeof text, "residual (%s)", unit);
    scatter(page, new_chart(LOWER), stack->distances, residuals, stack->count, "distance (pixel)",
            text);
    snprintf(text, sizeof text,
             "defocus = %.5g x distance %+.5g, from %d frames; residual %.2g RMS", line->slope,
             line->offset, line->frames, line->residual);
    draw_text(page, UPPER.left, UPPER.top - 20, 0, text);
    free(residuals);
    return save_page(page, path);
}
