#include "view/plot_traces.h"

#include <math.h>
#include <stdlib.h>

#include "view/chart.h"
#include "view/picture.h"
#include "view/series.h"

enum { AXES = 3, PICTURE_WIDTH = 1100, PICTURE_HEIGHT = 800, ROW_HEIGHT = 250 };
enum { MARGIN_LEFT = 110, MARGIN_TOP = 50, MARGIN_RIGHT = 40, GAP = 75, TRACE_WIDTH = 660 };

struct trace_plot {
    const spx_beads_params *params;
    int width, height, beads;
    cairo_surface_t *picture;
    spx_units units;
    int64_t first_frame, frames;
    series traces[SERIES_COLOURS][AXES];
    bool ever_flagged[];
};

spx_status trace_plot_create(const spx_image *first_frame, const spx_beads_params *params,
                             trace_plot **plot) {
    const int beads = params->positions ? params->count : 1;
    trace_plot *self = *plot = calloc(1, sizeof *self + (size_t)beads * sizeof(bool));
    if (!self)
        return out_of_memory();
    self->params = params;
    self->width = first_frame->width;
    self->height = first_frame->height;
    self->beads = beads;
    self->picture = new_picture(first_frame, 2 * PICTURE_WIDTH);
    return SPX_OK;
}

void trace_plot_destroy(trace_plot *self) {
    if (self)
        cairo_surface_destroy(self->picture);
    free(self);
}

static int traced_beads(const trace_plot *self) {
    return self->beads < SERIES_COLOURS ? self->beads : SERIES_COLOURS;
}

static spx_quantity quantity_of(int axis) {
    return spx_track_method()->columns[SPX_BEAD_X + axis].quantity;
}

void trace_plot_add(trace_plot *self, const spx_units *units, const spx_record *record) {
    const uint32_t *flags = record->columns[SPX_BEAD_FLAG];
    if (self->frames == 0) {
        self->first_frame = (int64_t)record->tag;
        self->units = *units;
    }
    self->frames = (int64_t)record->tag - self->first_frame + 1;
    for (int bead = 0; bead < self->beads; bead++)
        self->ever_flagged[bead] |= flags[bead] != 0;
    for (int bead = 0; bead < traced_beads(self); bead++) {
        const bool trusted = (flags[bead] & ~(uint32_t)SPX_FLAG_OUT_OF_RANGE) == 0;
        for (int axis = 0; axis < AXES; axis++) {
            series *trace = &self->traces[bead][axis];
            const float value = ((const float *)record->columns[SPX_BEAD_X + axis])[bead];
            while (trace->length < self->frames - 1)
                series_add(trace, NAN);
            series_add(trace, trusted ? value * units->factors[quantity_of(axis)] : NAN);
        }
    }
}

static void draw_regions(cairo_t *page, const trace_plot *self, box frame) {
    const double zoom = frame.width / self->width, *positions = self->params->positions;
    int width, height;
    spx_beads_region(self->params, &width, &height);
    for (int bead = 0; positions && bead < self->beads; bead++) {
        const double left = frame.left + zoom * (positions[2 * bead] + 0.5 - width / 2.0);
        const double top = frame.top + zoom * (positions[2 * bead + 1] + 0.5 - height / 2.0);
        use_colour(page, self->ever_flagged[bead] ? ALARM : (colour){0.3, 1, 0.5});
        cairo_set_line_width(page, 1.5);
        cairo_rectangle(page, left, top, zoom * width, zoom * height);
        cairo_stroke(page);
        char number[16];
        const int digits = snprintf(number, sizeof number, "%d", bead);
        cairo_rectangle(page, left, top, 3 + 9.5 * digits, 15);
        cairo_fill(page);
        draw_text(page, left + 1, top + 7, 0, number);
    }
}

static void draw_legend(cairo_t *page, const trace_plot *self, double y) {
    char text[96] = "Traces, less their means:";
    if (self->traces[0][0].halvings)
        snprintf(text, sizeof text, "Traces, less their means, averaged over %.0f frames:",
                 ldexp(1, self->traces[0][0].halvings));
    double x = MARGIN_LEFT + draw_text(page, MARGIN_LEFT, y, 0, text);
    for (int bead = 0; bead < traced_beads(self); bead++) {
        use_colour(page, series_colour(bead));
        cairo_rectangle(page, x + 16, y - 2, 14, 4);
        cairo_fill(page);
        snprintf(text, sizeof text, bead ? "%d" : "bead %d", bead);
        x += 36 + draw_text(page, x + 36, y, 0, text);
    }
}

typedef struct curve {
    double x[SERIES_POINTS], y[SERIES_POINTS];
    int count;
} curve;

static void trace_curve(const trace_plot *self, const series *trace, curve *line) {
    double sum = 0, count = 0;
    line->count = series_points(trace, line->x, line->y);
    for (int i = 0; i < line->count; i++) {
        sum += trace->sums[i];
        count += trace->counts[i];
    }
    for (int i = 0; i < line->count; i++) {
        line->x[i] = (line->x[i] + (double)self->first_frame) * self->units.interval;
        line->y[i] -= sum / count;
    }
}

static void allan_curve(const trace_plot *self, const series *trace, curve *line) {
    line->count = series_allan_deviations(trace, line->x, line->y);
    for (int i = 0; i < line->count; i++)
        line->x[i] *= self->units.interval;
}

static void draw_curves(cairo_t *page, const trace_plot *self, int axis, chart graph,
                        const char *time_unit) {
    const bool is_allan = graph.x.is_logarithmic;
    curve lines[SERIES_COLOURS] = {0};
    for (int bead = 0; bead < traced_beads(self); bead++) {
        (is_allan ? allan_curve : trace_curve)(self, &self->traces[bead][axis], &lines[bead]);
        for (int i = 0; i < lines[bead].count; i++)
            chart_include(&graph, lines[bead].x[i], lines[bead].y[i]);
    }
    char x_label[128], y_label[128];
    snprintf(x_label, sizeof x_label, "%s (%s)", is_allan ? "averaged over" : "time", time_unit);
    snprintf(y_label, sizeof y_label, "%s%c (%s)", is_allan ? "Allan dev. of " : "", "xyz"[axis],
             self -> units.names[quantity_of(axis)]);
    draw_chart_axes(page, &graph, x_label, y_label);
    for (int bead = 0; bead < traced_beads(self); bead++) {
        use_colour(page, series_colour(bead));
        draw_series(page, &graph, lines[bead].x, lines[bead].y, lines[bead].count);
    }
}

static void draw_title(cairo_t *page, const trace_plot *self) {
    int flagged = 0;
    for (int bead = 0; bead < self->beads; bead++)
        flagged += self->ever_flagged[bead];
    char title[160];
    snprintf(title, sizeof title,
             "Frames %lld to %lld. Beads: %d; flagged in some frame, and red: %d",
             (long long)self->first_frame, (long long)(self->first_frame + self->frames - 1),
             self->beads, flagged);
    draw_text(page, MARGIN_LEFT, MARGIN_TOP / 2.0, 0, title);
}

spx_status trace_plot_save(const trace_plot *self, const spx_run_params *run, const char *path) {
    const int axes = self->frames == 1 ? 0 : self->params->track.zlut ? AXES : AXES - 1;
    const box room = {MARGIN_LEFT, MARGIN_TOP, PICTURE_WIDTH,
                      self->params->positions ? PICTURE_HEIGHT : ROW_HEIGHT};
    const box frame = fitted_box(room, self->width, self->height);
    const double rows_top = frame.top + frame.height + 1.5 * GAP;
    cairo_t *page =
        new_page(MARGIN_LEFT + PICTURE_WIDTH + MARGIN_RIGHT, (int)rows_top + axes * ROW_HEIGHT);
    draw_title(page, self);
    draw_picture(page, self->picture, frame);
    draw_regions(page, self, frame);
    draw_axis(page, frame, BOTTOM, -0.5, self->width - 0.5, "x (pixel)");
    draw_axis(page, frame, LEFT, -0.5, self->height - 0.5, "y (pixel)");
    if (axes)
        draw_legend(page, self, rows_top - GAP / 3.0);
    const char *time_unit = isnan(run->dt)        ? "frame"
                            : *run->time_unit     ? run->time_unit
                            : run->dt == SPX_AUTO ? "s"
                                                  : "time";
    for (int axis = 0; axis < axes; axis++) {
        const box left = {MARGIN_LEFT, rows_top + axis * ROW_HEIGHT, TRACE_WIDTH, ROW_HEIGHT - GAP};
        chart allan = new_chart((box){2 * MARGIN_LEFT + TRACE_WIDTH, left.top,
                                      PICTURE_WIDTH - TRACE_WIDTH - MARGIN_LEFT, left.height});
        allan.x.is_logarithmic = allan.y.is_logarithmic = true;
        draw_curves(page, self, axis, new_chart(left), time_unit);
        draw_curves(page, self, axis, allan, time_unit);
    }
    return save_page(page, path);
}
