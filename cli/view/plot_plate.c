#include "view/plot_plate.h"

#include <math.h>

#include "view/chart.h"
#include "view/picture.h"

enum { MARGIN = 100, TOP = 60, BOTTOM_MARGIN = 70, ARROW_LENGTH = 12 };

static const colour LEVEL_COLOURS[] = {{0.1, 0.8, 0.3}, {0.2, 0.6, 1}};

typedef struct panel {
    box frame;
    double zoom;
} panel;

static panel new_panel(cairo_t *page, const spx_camera_model *camera, int number,
                       const char *title) {
    const int *size = camera->frame_size;
    const box room = {MARGIN + number * (MARGIN + PLATE_PICTURE_SPAN), TOP, PLATE_PICTURE_SPAN,
                      PLATE_PICTURE_SPAN};
    const box frame = fitted_box(room, size[0], size[1]);
    draw_axis(page, frame, BOTTOM, -0.5, size[0] - 0.5, "x (pixel)");
    draw_axis(page, frame, LEFT, -0.5, size[1] - 0.5, "y (pixel)");
    draw_text(page, frame.left, frame.top - 20, 0, title);
    return (panel){frame, frame.width / size[0]};
}

static void place_on(panel on, const double pixel[2], double place[2]) {
    place[0] = on.frame.left + on.zoom * (pixel[0] + 0.5);
    place[1] = on.frame.top + on.zoom * (pixel[1] + 0.5);
}

static void draw_ring(cairo_t *page, const double place[2], colour paint) {
    use_colour(page, paint);
    cairo_new_path(page);
    cairo_arc(page, place[0], place[1], 5, 0, 2 * M_PI);
    cairo_stroke(page);
}

static void draw_world_axes(cairo_t *page, const spx_plate_fit *fit, panel on) {
    const spx_camera_model *camera = &fit->camera;
    const double length = (camera->x_range[1] - camera->x_range[0]) / 8;
    const double z = fit->dots->point[2] - (fit->dots->level ? fit->second_level : 0);
    double origin[2], tip[2];
    spx_camera_project(camera, (double[]){0, 0, z}, origin);
    place_on(on, origin, origin);
    use_colour(page, (colour){1, 0.6, 0});
    for (int axis = 0; axis < 2; axis++) {
        spx_camera_project(camera, (double[]){length * !axis, length * axis, z}, tip);
        place_on(on, tip, tip);
        trace_arrow(page, (origin[0] + tip[0]) / 2, (origin[1] + tip[1]) / 2, tip[0] - origin[0],
                    tip[1] - origin[1]);
        cairo_stroke(page);
        cairo_move_to(page, tip[0] + 8, tip[1] + 16);
        cairo_show_text(page, axis ? "y" : "x");
    }
}

spx_status plot_plate(const spx_plate_fit *fit, cairo_surface_t *picture, const char *path) {
    const spx_camera_model *camera = &fit->camera;
    const box shape = fitted_box((box){0, 0, PLATE_PICTURE_SPAN, PLATE_PICTURE_SPAN},
                                 camera->frame_size[0], camera->frame_size[1]);
    cairo_t *page = new_page(2 * (MARGIN + PLATE_PICTURE_SPAN) + MARGIN / 2,
                             TOP + (int)shape.height + BOTTOM_MARGIN);
    const panel found = new_panel(page, camera, 0, "The first image's dots. Red ones are left out");
    const double gain = round_number(ARROW_LENGTH / found.zoom / fmax(camera->residual, 1e-3));
    char title[128];
    snprintf(title, sizeof title, "Residuals times %g, a colour for each image: %.2g px RMS", gain,
             camera->residual);
    const panel misses = new_panel(page, camera, 1, title);
    draw_picture(page, picture, found.frame);
    cairo_set_line_width(page, 1.5);
    for (const spx_plate_dot *dot = fit->dots; dot < fit->dots + fit->dot_count; dot++) {
        double place[2];
        place_on(found, dot->pixel, place);
        if (dot->image == 0)
            draw_ring(page, place, dot->is_used ? LEVEL_COLOURS[dot->level] : ALARM);
        place_on(misses, dot->pixel, place);
        if (!dot->is_used) {
            draw_ring(page, place, ALARM);
            continue;
        }
        use_colour(page, series_colour(dot->image % SERIES_COLOURS));
        trace_arrow(page, place[0], place[1], gain * misses.zoom * dot->residual[0],
                    gain * misses.zoom * dot->residual[1]);
        cairo_stroke(page);
    }
    cairo_set_line_width(page, 2.5);
    draw_world_axes(page, fit, found);
    return save_page(page, path);
}
