/* A camera's mapping from the world to its pixels, and back. */
#include "plate/model.h"

#include "base/option_table.h"

/* Cubic across the plate and quadratic in depth (Soloff, Adrian and Liu 1997). */
const int CORRECTION_POWERS[SPX_CORRECTION_TERMS][3] = {
    {0, 0, 0}, {1, 0, 0}, {0, 1, 0}, {0, 0, 1}, {2, 0, 0}, {1, 1, 0}, {0, 2, 0},
    {1, 0, 1}, {0, 1, 1}, {0, 0, 2}, {3, 0, 0}, {2, 1, 0}, {1, 2, 0}, {0, 3, 0},
    {2, 0, 1}, {1, 1, 1}, {0, 2, 1}, {1, 0, 2}, {0, 1, 2}};

#define OPTIONS_OF spx_camera_model
#define NUMBERS(member) OPTIONAL_REALS(member, "N,...", -1e30, 1e30)

const spx_option *spx_camera_model_options(void) {
    static const spx_option options[] = {
        {TEXT(unit, "NAME"), .help = "of the world's lengths"},
        {RANGED(frame_size, SPX_OPTION_INT_LIST, "WIDTH,HEIGHT", 1, SPX_MAX_SIDE), .capacity = 2,
         .help = "of the camera's images"},
        {OPTIONAL_REAL(residual, "PX", 0, 1e6), .help = "of the dots, RMS"},
        {NUMBERS(x_range), .help = "of the dots"},
        {NUMBERS(y_range), .help = "likewise"},
        {NUMBERS(z_range), .help = "likewise"},
        {NUMBERS(projection), .help = "the pinhole's matrix, row by row"},
        {NUMBERS(distortion_centre), .help = "the pixel on the lens's axis"},
        {NUMBERS(radial), .help = "the distortion's terms of second and fourth order"},
        {NUMBERS(sensor_tilt), .help = "against the lens, along x and y"},
        {NUMBERS(column_correction), .help = "a polynomial that is added to the pixel's x"},
        {NUMBERS(row_correction), .help = "and one for its y"},
        {0},
    };
    return options;
}

/* The lens distorts about its own axis, so the sensor's tilt is undone first and then redone.
 * Beyond the radius at which the polynomial folds back, the result is NaN. */
static void distort(const spx_camera_model *camera, double pixel[2]) {
    const double *centre = camera->distortion_centre, *radial = camera->radial;
    const double unit = half_diagonal(camera);
    const double x = (pixel[0] - centre[0]) / unit, y = (pixel[1] - centre[1]) / unit;
    const double lean = camera->sensor_tilt[0] * x + camera->sensor_tilt[1] * y;
    const double square = (x * x + y * y) / ((1 - lean) * (1 - lean));
    const double bend = 1 + square * (radial[0] + square * radial[1]);
    const bool is_unfolded = 1 + square * (3 * radial[0] + 5 * square * radial[1]) > 0 && lean < 1;
    const double gain = is_unfolded ? unit * bend / (1 - lean + lean * bend) : NAN;
    pixel[0] = centre[0] + gain * x;
    pixel[1] = centre[1] + gain * y;
}

/* Each coordinate runs from -1 to 1 over the dots' range. */
static void add_correction(const spx_camera_model *camera, const double point[3], double pixel[2]) {
    const double *const ranges[] = {camera->x_range, camera->y_range, camera->z_range};
    double powers[3][4];
    for (int axis = 0; axis < 3; axis++) {
        const double half = (ranges[axis][1] - ranges[axis][0]) / 2;
        const double own = half > 0 ? (point[axis] - middle_of(ranges[axis])) / half : 0;
        powers[axis][0] = 1;
        for (int power = 1; power < 4; power++)
            powers[axis][power] = powers[axis][power - 1] * own;
    }
    for (int i = 0; i < SPX_CORRECTION_TERMS; i++) {
        const int *own = CORRECTION_POWERS[i];
        const double term = powers[0][own[0]] * powers[1][own[1]] * powers[2][own[2]];
        pixel[0] += camera->column_correction[i] * term;
        pixel[1] += camera->row_correction[i] * term;
    }
}

void spx_camera_project(const spx_camera_model *camera, const double point[3], double pixel[2]) {
    double sums[3];
    for (int i = 0; i < 3; i++) {
        const double *row = camera->projection + 4 * i;
        sums[i] = row[0] * point[0] + row[1] * point[1] + row[2] * point[2] + row[3];
    }
    for (int axis = 0; axis < 2; axis++)
        pixel[axis] = sums[2] > 0 ? sums[axis] / sums[2] : NAN;
    distort(camera, pixel);
    add_correction(camera, point, pixel);
}

static double height_on(const double plane[3], double x, double y) {
    return plane[0] + plane[1] * x + plane[2] * y;
}

void project_on_plane(const spx_camera_model *camera, const double plane[3], double x, double y,
                      double pixel[2]) {
    spx_camera_project(camera, (double[]){x, y, height_on(plane, x, y)}, pixel);
}

local_view view_of_place(const spx_camera_model *camera, const double plane[3], double x,
                         double y) {
    const double step = 1e-6 * (camera->x_range[1] - camera->x_range[0]);
    local_view view;
    double deeper[2];
    project_on_plane(camera, plane, x, y, view.pixel);
    project_on_plane(camera, plane, x + step, y, view.along[0]);
    project_on_plane(camera, plane, x, y + step, view.along[1]);
    spx_camera_project(camera, (double[]){x, y, height_on(plane, x, y) + step}, deeper);
    for (int axis = 0; axis < 2; axis++) {
        view.along[0][axis] = (view.along[0][axis] - view.pixel[axis]) / step;
        view.along[1][axis] = (view.along[1][axis] - view.pixel[axis]) / step;
        deeper[axis] = (deeper[axis] - view.pixel[axis]) / step;
    }
    in_basis(view.along[0], view.along[1], deeper, view.slope);
    return view;
}

/* Newton's method from the middle of the dots, in steps that are too short to cross the horizon. */
void spx_camera_locate(const spx_camera_model *camera, const double pixel[2], const double plane[3],
                       double point[3]) {
    enum { MOST_STEPS = 60 };
    const double longest = (camera->x_range[1] - camera->x_range[0]) / 4;
    double x = middle_of(camera->x_range), y = middle_of(camera->y_range), miss = INFINITY;
    for (int i = 0; i < MOST_STEPS && miss > 1e-6; i++) {
        const local_view view = view_of_place(camera, plane, x, y);
        double step[2] = {pixel[0] - view.pixel[0], pixel[1] - view.pixel[1]};
        miss = hypot(step[0], step[1]);
        in_basis(view.along[0], view.along[1], step, step);
        const double share = MIN(1, longest / hypot(step[0], step[1]));
        x += share * step[0];
        y += share * step[1];
    }
    point[0] = miss <= 1e-6 ? x : NAN;
    point[1] = miss <= 1e-6 ? y : NAN;
    point[2] = height_on(plane, point[0], point[1]);
}
