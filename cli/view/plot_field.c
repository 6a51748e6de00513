#include "view/plot_field.h"

#include <math.h>
#include <stdlib.h>

#include "view/plot.h"

enum {
    LONGER_SIDE = 1000,
    MARGIN_LEFT = 105,
    MARGIN_RIGHT = 150,
    MARGIN_TOP = 50,
    MARGIN_BOTTOM = 110,
    LEAST_WIDTH = 700,
    LEAST_HEIGHT = 200,
    ARROW_SPACING = 18, /* at least; denser fields show every second vector, or fewer */
};

static const colour REPLACED = {0.93, 0.1, 0.1}, NO_VALUE = {0.86, 0.86, 0.86}, WHITE = {1, 1, 1};

typedef struct field_view {
    int columns, rows;
    const float *u, *v;
    const uint32_t *flag;
    box frame;
    double cell, cell_height; /* on the page */
    double top_speed;         /* px, at the top of the colour bar */
    int skip;                 /* vectors from one arrow to the next */
    double arrow_gain;
} field_view;

static double speed_at(const field_view *view, int index) {
    return hypotf(view->u[index], view->v[index]);
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Near the fastest trusted vector, so that a stray one does not flatten the colours. */
static double find_top_speed(const field_view *view) {
    const int count = view->columns * view->rows;
    double *speeds = calloc((size_t)count, sizeof *speeds), top = 0;
    size_t trusted = 0;
    for (int i = 0; speeds && i < count; i++)
        if (view->flag[i] == 0)
            speeds[trusted++] = speed_at(view, i);
    if (trusted) {
        qsort(speeds, trusted, sizeof *speeds, by_value);
        top = speeds[(size_t)(0.995 * (double)trusted)];
    }
    free(speeds);
    return fmax(top, 0.05);
}

static double centre_x(const field_view *view, int column) {
    return view->frame.left + (column + 0.5) * view->cell;
}

static double centre_y(const field_view *view, int row) {
    return view->frame.top + (row + 0.5) * view->cell_height;
}

static void draw_speeds(cairo_t *page, const field_view *view) {
    cairo_set_antialias(page, CAIRO_ANTIALIAS_NONE);
    for (int i = 0; i < view->columns * view->rows; i++) {
        const double speed = speed_at(view, i), half = view->cell / 2;
        use_colour(page, isnan(speed) ? NO_VALUE : ramp_colour(speed / view->top_speed));
        cairo_rectangle(page, centre_x(view, i % view->columns) - half,
                        centre_y(view, i / view->columns) - view->cell_height / 2, view->cell,
                        view->cell_height);
        cairo_fill(page);
    }
    cairo_set_antialias(page, CAIRO_ANTIALIAS_DEFAULT);
}

static void draw_arrows(cairo_t *page, const field_view *view) {
    cairo_save(page);
    cairo_rectangle(page, view->frame.left, view->frame.top, view->frame.width, view->frame.height);
    cairo_clip(page);
    cairo_set_line_width(page, 1.2);
    for (int row = (view->rows - 1) % view->skip / 2; row < view->rows; row += view->skip) {
        for (int column = (view->columns - 1) % view->skip / 2; column < view->columns;
             column += view->skip) {
            const int i = row * view->columns + column;
            if (isnan(speed_at(view, i)))
                continue;
            use_colour(page, view->flag[i]                               ? REPLACED
                             : speed_at(view, i) < 0.4 * view->top_speed ? WHITE
                                                                         : INK);
            trace_arrow(page, centre_x(view, column), centre_y(view, row),
                        view->arrow_gain * view->u[i], view->arrow_gain * view->v[i]);
            cairo_stroke(page);
        }
    }
    cairo_restore(page);
}

static void draw_ring(cairo_t *page, double x, double y, double radius) {
    use_colour(page, REPLACED);
    cairo_set_line_width(page, 1.4);
    cairo_new_sub_path(page);
    cairo_arc(page, x, y, radius, 0, 2 * M_PI);
    cairo_stroke(page);
}

/* Marks every flagged vector that has a value, with an arrow or without, and counts each kind. */
static void mark_flagged(cairo_t *page, const field_view *view, int *replaced, int *missing) {
    for (int i = 0; i < view->columns * view->rows; i++) {
        if (isnan(speed_at(view, i))) {
            ++*missing;
        } else if (view->flag[i]) {
            ++*replaced;
            draw_ring(page, centre_x(view, i % view->columns), centre_y(view, i / view->columns),
                      fmin(fmax(0.3 * view->cell, 1), 7));
        }
    }
}

static void draw_legend(cairo_t *page, const field_view *view, const spx_units *units, int replaced,
                        int missing) {
    const double y = view->frame.top + view->frame.height + MARGIN_BOTTOM - 28;
    const double factor = units->factors[SPX_DISPLACEMENT];
    const double value = round_number(view->top_speed * factor);
    const double length = value / factor * view->arrow_gain;
    double x = view->frame.left;
    char text[160];
    use_colour(page, INK);
    cairo_set_line_width(page, 1.2);
    trace_arrow(page, x + length / 2, y, length, 0);
    cairo_stroke(page);
    snprintf(text, sizeof text, "%g %s", value, units->names[SPX_DISPLACEMENT]);
    x += length + 10;
    x += draw_text(page, x, y, 0, text) + 45;

    draw_ring(page, x, y, 5);
    snprintf(text, sizeof text, "flagged, with a value: %d", replaced);
    x += draw_text(page, x + 14, y, 0, text) + 55;

    use_colour(page, NO_VALUE);
    cairo_rectangle(page, x - 8, y - 8, 16, 16);
    cairo_fill(page);
    snprintf(text, sizeof text, "flagged, no value: %d", missing);
    draw_text(page, x + 16, y, 0, text);
}

static void draw_scales(cairo_t *page, const field_view *view, const kept_record *field) {
    const spx_units *units = &field->units;
    char label[160];
    for (int i = 0; i < 2; i++) {
        const spx_axis *axis = &field->plan.axes[i];
        const double start = axis->start - axis->step / 2, scale = units->factors[SPX_LENGTH];
        snprintf(label, sizeof label, "%s (%s)", axis->column.name, units->names[SPX_LENGTH]);
        draw_axis(page, view->frame, i == 0 ? BOTTOM : LEFT, start * scale,
                  (start + axis->length * axis->step) * scale, label);
    }
    const box bar = {round(view->frame.left + view->frame.width) + 25, view->frame.top, 20,
                     round(fmax(view->frame.height, LEAST_HEIGHT))};
    snprintf(label, sizeof label, "speed (%s)", units->names[SPX_DISPLACEMENT]);
    draw_colour_bar(page, bar, view->top_speed * units->factors[SPX_DISPLACEMENT], label);
}

spx_status plot_field(const kept_record *field, const char *path) {
    field_view view = {
        .columns = field->plan.axes[0].length,
        .rows = field->plan.axes[1].length,
        .u = field->record.columns[SPX_PIV_U],
        .v = field->record.columns[SPX_PIV_V],
        .flag = field->record.columns[SPX_PIV_FLAG],
    };
    const double aspect = field->plan.axes[1].step / field->plan.axes[0].step;
    view.cell = fmin(LONGER_SIDE / fmax(view.columns, aspect * view.rows), 120);
    view.cell_height = aspect * view.cell;
    view.frame =
        (box){MARGIN_LEFT, MARGIN_TOP, view.columns * view.cell, view.rows * view.cell_height};
    view.top_speed = find_top_speed(&view);
    view.skip = (int)ceil(ARROW_SPACING / fmin(view.cell, view.cell_height));
    view.arrow_gain = 1.15 * view.skip * view.cell / view.top_speed;

    cairo_t *page =
        new_page(MARGIN_LEFT + (int)fmax(view.frame.width, LEAST_WIDTH) + MARGIN_RIGHT,
                 MARGIN_TOP + (int)fmax(view.frame.height, LEAST_HEIGHT) + MARGIN_BOTTOM);
    int replaced = 0, missing = 0;
    draw_speeds(page, &view);
    draw_arrows(page, &view);
    mark_flagged(page, &view, &replaced, &missing);
    draw_scales(page, &view, field);
    draw_legend(page, &view, &field->units, replaced, missing);

    char title[160], thinning[64] = "";
    if (view.skip > 1)
        snprintf(thinning, sizeof thinning, ", an arrow for one in %d each way", view.skip);
    snprintf(title, sizeof title, "Pair %llu: %d x %d vectors%s",
             (unsigned long long)field->record.tag, view.columns, view.rows, thinning);
    draw_text(page, MARGIN_LEFT, MARGIN_TOP / 2.0, 0, title);
    return save_page(page, path);
}
