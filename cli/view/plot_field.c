#include "view/plot_field.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "view/picture.h"
#include "view/slant.h"

enum {
    LONGER_SIDE = 1000,
    MARGIN_LEFT = 105,
    MARGIN_RIGHT = 170,
    MARGIN_TOP = 50,
    MARGIN_BOTTOM = 110,
    LEAST_WIDTH = 700,
    LEAST_HEIGHT = 200,
    ARROW_SPACING = 18, /* at least; denser fields show every second vector, or fewer */
};

static const colour REPLACED = {0.93, 0.1, 0.1}, NO_PICTURE = {0.86, 0.86, 0.86}, WHITE = {1, 1, 1};

int find_column(const spx_column *columns, const char *name) {
    for (int i = 0; columns[i].name; i++)
        if (strcmp(columns[i].name, name) == 0)
            return i;
    return -1;
}

static float value_at(const spx_column *columns, const spx_record *record, int column, size_t i) {
    const void *values = column < SPX_MAX_COLUMNS ? record->columns[column]
                                                  : record->more_columns[column - SPX_MAX_COLUMNS];
    const spx_quantity quantity = columns[column].quantity;
    return quantity == SPX_FLAGS || quantity == SPX_INDEX ? (float)((const uint32_t *)values)[i]
                                                          : ((const float *)values)[i];
}

/* Moves the picture from the frame's coordinates into those of the axes. */
static void place_picture(kept_field *self, const spx_plan_info *plan) {
    const extent frame = self->pictured;
    cairo_surface_t *raw = self->picture;
    if (raw && plan->camera) {
        self->pictured = extent_of_grid(plan->axes);
        self->picture = new_dewarped_picture(plan, raw, frame, self->pictured, LONGER_SIDE);
        cairo_surface_destroy(raw);
    } else {
        self->pictured = (extent){frame.left - plan->origin[0], frame.top - plan->origin[1],
                                  frame.right - plan->origin[0], frame.bottom - plan->origin[1]};
    }
}

/* The components come first, and the flag follows them. */
void keep_field(kept_field *self, const spx_plan_info *plan, const spx_units *units,
                const spx_record *record, const char *name) {
    const size_t count = (size_t)plan->axes[0].length * (size_t)plan->axes[1].length;
    const int column = find_column(plan->columns, name), flag = find_column(plan->columns, "flag");
    memcpy(self->axes, plan->axes, sizeof self->axes);
    self->units = *units;
    place_picture(self, plan);
    self->column = column < 0 ? (spx_column){SPEED, "", SPX_DISPLACEMENT} : plan->columns[column];
    self->values = calloc(count, 4 * sizeof(float));
    if (!self->values)
        return;
    self->u = memcpy(self->values + count, record->columns[0], count * sizeof(float));
    self->v = memcpy(self->values + 2 * count, record->columns[1], count * sizeof(float));
    self->flags = memcpy(self->values + 3 * count, record->columns[flag], count * sizeof(float));
    for (size_t i = 0; i < count; i++)
        self->values[i] = column >= 0
                              ? value_at(plan->columns, record, column, i)
                              : hypotf(hypotf(self->u[i], self->v[i]),
                                       flag > 2 ? value_at(plan->columns, record, 2, i) : 0);
}

void keep_frame(kept_field *self, const spx_image *frame) {
    self->picture = new_picture(frame, 3 * LONGER_SIDE / 2);
    self->pictured = (extent){-0.5, -0.5, frame->width - 0.5, frame->height - 0.5};
}

void free_field(kept_field *self) {
    free(self->values);
    cairo_surface_destroy(self->picture);
}

typedef struct field_view {
    const kept_field *field;
    int columns, rows;
    map place;
    colour_scale scale;
    double top_speed; /* in the plane, px */
    int skip;         /* vectors from one arrow to the next */
    double arrow_gain;
} field_view;

static double speed_at(const field_view *view, int index) {
    return hypotf(view->field->u[index], view->field->v[index]);
}

static double mapped_at(const field_view *view, int index) {
    return view->field->values[index];
}

/* Near the least and the greatest value, so that a stray one does not flatten the colours. */
static colour_scale find_range(const field_view *view, double value_of(const field_view *, int),
                               bool takes_flagged) {
    const int count = view->columns * view->rows;
    double *values = calloc((size_t)count, sizeof *values);
    colour_scale range = {0};
    size_t found = 0;
    for (int i = 0; values && i < count; i++)
        if ((takes_flagged || view->field->flags[i] == 0) && isfinite(value_of(view, i)))
            values[found++] = value_of(view, i);
    if (found) {
        const size_t stray = (size_t)(0.005 * (double)found);
        qsort(values, found, sizeof *values, by_value);
        const bool is_level = values[stray] == values[found - 1 - stray];
        range = (colour_scale){values[is_level ? 0 : stray],
                               values[found - 1 - (is_level ? 0 : stray)]};
    }
    free(values);
    return range;
}

/* Values of both signs get colours that part at 0. A column without a unit, such as the flag or the
 * correlation, tells most about the vectors that are flagged. */
static colour_scale choose_scale(const field_view *view) {
    const spx_column *column = &view->field->column;
    const bool is_plain = column->quantity == SPX_NUMBER || column->quantity == SPX_FLAGS ||
                          column->quantity == SPX_INDEX;
    const colour_scale range = find_range(view, mapped_at, is_plain);
    const double largest = fmax(-range.low, range.high);
    if (strcmp(column->name, SPEED) == 0)
        return (colour_scale){0, fmax(range.high, 0.05)};
    if (range.low < 0 && range.high > 0 && !is_plain)
        return (colour_scale){-largest, largest, .is_signed = true};
    return range.high > range.low ? range : (colour_scale){range.low, range.low + 1};
}

static box cell_at(const field_view *view, int index) {
    return cell_on_map(&view->place, index % view->columns, index / view->columns);
}

static colour arrow_colour(const field_view *view, int index) {
    if (view->field->flags[index])
        return REPLACED;
    const colour under = colour_of(&view->scale, mapped_at(view, index));
    return isnan(mapped_at(view, index)) || under.red + 2 * under.green < 1.35 ? WHITE : INK;
}

static void draw_arrows(cairo_t *page, const field_view *view) {
    const box frame = view->place.frame;
    cairo_save(page);
    cairo_rectangle(page, frame.left, frame.top, frame.width, frame.height);
    cairo_clip(page);
    cairo_set_line_width(page, 1.2);
    for (int row = (view->rows - 1) % view->skip / 2; row < view->rows; row += view->skip) {
        for (int column = (view->columns - 1) % view->skip / 2; column < view->columns;
             column += view->skip) {
            const int i = row * view->columns + column;
            const box cell = cell_at(view, i);
            if (isnan(speed_at(view, i)))
                continue;
            use_colour(page, arrow_colour(view, i));
            trace_arrow(page, cell.left + cell.width / 2, cell.top + cell.height / 2,
                        view->arrow_gain * view->field->u[i], view->arrow_gain * view->field->v[i]);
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

typedef struct flag_counts {
    int with_value, masked, missing;
} flag_counts;

/* Marks every flagged vector that has a value, with an arrow or without, and counts each kind. */
static flag_counts mark_flagged(cairo_t *page, const field_view *view) {
    flag_counts counts = {0};
    for (int i = 0; i < view->columns * view->rows; i++) {
        const box cell = cell_at(view, i);
        if (isnan(speed_at(view, i))) {
            ++*(view->field->flags[i] & SPX_FLAG_MASKED ? &counts.masked : &counts.missing);
        } else if (view->field->flags[i]) {
            counts.with_value++;
            draw_ring(page, cell.left + cell.width / 2, cell.top + cell.height / 2,
                      fmin(fmax(0.3 * cell.width, 1), 7));
        }
    }
    return counts;
}

static void draw_legend(cairo_t *page, const field_view *view, flag_counts counts, double y) {
    const spx_units *units = &view->field->units;
    const double factor = units->factors[SPX_DISPLACEMENT];
    const double value = round_number(view->top_speed * factor);
    const double length = value / factor * view->arrow_gain;
    double x = view->place.frame.left;
    char text[160];
    use_colour(page, INK);
    cairo_set_line_width(page, 1.2);
    trace_arrow(page, x + length / 2, y, length, 0);
    cairo_stroke(page);
    snprintf(text, sizeof text, "%g %s", value, units->names[SPX_DISPLACEMENT]);
    x += length + 10;
    x += draw_text(page, x, y, 0, text) + 45;

    draw_ring(page, x, y, 5);
    snprintf(text, sizeof text, "flagged, with a value: %d", counts.with_value);
    x += draw_text(page, x + 14, y, 0, text) + 55;

    snprintf(text, sizeof text, "masked: %d", counts.masked);
    x += draw_text(page, x, y, 0, text) + 40;
    snprintf(text, sizeof text, "no value: %d", counts.missing);
    draw_text(page, x, y, 0, text);
}

static void draw_scale(cairo_t *page, const field_view *view) {
    const kept_field *field = view->field;
    const box frame = view->place.frame;
    const char *unit = field->units.names[field->column.quantity];
    const double factor = field->units.factors[field->column.quantity];
    const box bar = {round(frame.left + frame.width) + 25, frame.top, 20,
                     round(fmax(frame.height, LEAST_HEIGHT))};
    char label[160];
    snprintf(label, sizeof label,
             strcmp(unit, "1") == 0 ? "%s"
             : *unit == '('         ? "%s, in %s"
                                    : "%s (%s)",
             field->column.name, unit);
    draw_colour_bar(
        page, bar,
        &(colour_scale){view->scale.low * factor, view->scale.high * factor, view->scale.is_signed},
        label);
}

/* A small part of the frame is shown with little of the image around it. */
static extent choose_extent(const kept_field *field) {
    const extent grid = extent_of_grid(field->axes), *image = &field->pictured;
    const double across = fmax(0.25 * (grid.right - grid.left), 2 * field->axes[0].step);
    const double down = fmax(0.25 * (grid.bottom - grid.top), 2 * field->axes[1].step);
    if (!field->picture)
        return grid;
    return (extent){fmax(image->left, grid.left - across), fmax(image->top, grid.top - down),
                    fmin(image->right, grid.right + across),
                    fmin(image->bottom, grid.bottom + down)};
}

static void draw_map(cairo_t *page, const field_view *view) {
    const kept_field *field = view->field;
    const box frame = view->place.frame;
    cairo_save(page);
    cairo_rectangle(page, frame.left, frame.top, frame.width, frame.height);
    cairo_clip(page);
    use_colour(page, NO_PICTURE);
    cairo_paint(page);
    const box image = box_on_map(&view->place, field->pictured);
    if (field->picture)
        draw_picture(page, field->picture, image);
    cairo_push_group(page);
    draw_cells(page, &view->place, field->values, &view->scale);
    cairo_pattern_t *cells = cairo_pop_group(page);
    cairo_push_group(page);
    cairo_set_source(page, cells);
    cairo_paint(page);
    if (field->picture) {
        cairo_surface_t *relief = new_relief(field->picture);
        cairo_set_operator(page, CAIRO_OPERATOR_HARD_LIGHT);
        draw_picture(page, relief, image);
        cairo_surface_destroy(relief);
    }
    cairo_pop_group_to_source(page);
    cairo_mask(page, cells);
    cairo_pattern_destroy(cells);
    cairo_restore(page);
}

spx_status plot_field(const kept_field *field, const char *subject, const char *path) {
    if (!field->values)
        return out_of_memory();
    const extent shown = choose_extent(field);
    field_view view = {
        field, field->axes[0].length, field->axes[1].length,
        .place = {{field->axes[0], field->axes[1]},
                  shown,
                  fitted_box((box){MARGIN_LEFT, MARGIN_TOP, LONGER_SIDE, LONGER_SIDE},
                             shown.right - shown.left, shown.bottom - shown.top)}};
    const box cell = cell_at(&view, 0), frame = view.place.frame;
    view.scale = choose_scale(&view);
    view.top_speed = fmax(find_range(&view, speed_at, false).high, 0.05);
    view.skip = (int)ceil(ARROW_SPACING / fmin(cell.width, cell.height));
    view.arrow_gain = 1.15 * fmin(view.skip * cell.width, 120) / view.top_speed;

    const int height = MARGIN_TOP + (int)fmax(frame.height, LEAST_HEIGHT) + MARGIN_BOTTOM;
    cairo_t *page =
        new_page(MARGIN_LEFT + (int)fmax(frame.width, LEAST_WIDTH) + MARGIN_RIGHT, height);
    draw_map(page, &view);
    draw_arrows(page, &view);
    draw_legend(page, &view, mark_flagged(page, &view), height - 28);
    draw_map_axes(page, &view.place, &field->units);
    draw_scale(page, &view);

    char title[160], thinning[64] = "";
    if (view.skip > 1)
        snprintf(thinning, sizeof thinning, ", an arrow for one in %d each way", view.skip);
    snprintf(title, sizeof title, "%s: %d x %d vectors%s", subject, view.columns, view.rows,
             thinning);
    draw_text(page, MARGIN_LEFT, MARGIN_TOP / 2.0, 0, title);
    return save_page(page, path);
}
