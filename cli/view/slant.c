#include "view/slant.h"

#include <math.h>

/* The pixel that shows a point, which lies `step` from that place on the sheet. */
static void project(const spx_plan_info *plan, const double place[2], const double step[3],
                    double pixel[2]) {
    const double x = place[0] * plan->scale, y = place[1] * plan->scale;
    const double z = plan->sheet[0] + plan->sheet[1] * x + plan->sheet[2] * y;
    spx_camera_project(
        plan->camera,
        (double[]){x + step[0] * plan->scale, y + step[1] * plan->scale, z + step[2] * plan->scale},
        pixel);
}

void find_gains(const spx_plan_info *plan, double x, double y, float gains[2][3]) {
    double here[2], moved[2];
    project(plan, (double[]){x, y}, (double[3]){0}, here);
    for (int k = 0; k < 3; k++) {
        project(plan, (double[]){x, y}, (double[]){k == 0, k == 1, k == 2}, moved);
        for (int axis = 0; axis < 2; axis++)
            gains[axis][k] = (float)(moved[axis] - here[axis]);
    }
}

cairo_surface_t *new_dewarped_picture(const spx_plan_info *plan, cairo_surface_t *picture,
                                      extent frame, extent part, int span) {
    const double step = fmax(part.right - part.left, part.bottom - part.top) / span;
    const int width = (int)ceil((part.right - part.left) / step);
    const int height = (int)ceil((part.bottom - part.top) / step);
    const int columns = cairo_image_surface_get_width(picture);
    const int rows = cairo_image_surface_get_height(picture);
    cairo_surface_t *dewarped = cairo_image_surface_create(CAIRO_FORMAT_ARGB32, width, height);
    const uint32_t *greys = (const uint32_t *)cairo_image_surface_get_data(picture);
    uint32_t *pixels = (uint32_t *)cairo_image_surface_get_data(dewarped);
    for (int y = 0; greys && pixels && y < height; y++) {
        for (int x = 0; x < width; x++) {
            const double place[2] = {part.left + (x + 0.5) / width * (part.right - part.left),
                                     part.top + (y + 0.5) / height * (part.bottom - part.top)};
            double seen[2];
            project(plan, place, (double[3]){0}, seen);
            const double column = (seen[0] - frame.left) / (frame.right - frame.left) * columns;
            const double row = (seen[1] - frame.top) / (frame.bottom - frame.top) * rows;
            if (column >= 0 && column < columns && row >= 0 && row < rows)
                pixels[y * width + x] = 0xff000000 | greys[(int)row * columns + (int)column];
        }
    }
    cairo_surface_mark_dirty(dewarped);
    return dewarped;
}
