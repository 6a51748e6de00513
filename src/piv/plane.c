#include "piv/plane.h"

#include "base/image.h"

enum { SAMPLES = 96 };

/* The plane's edges lie at multiples of so many px from the origin. With the usual windows a vector
 * then stands on the origin, and runs whose sheets differ a little have the same grid. */
enum { EDGE_STEP = 16 };

/* How far a camera's model is trusted beyond its dots, as a share of their range. */
static const double EXTRAPOLATION = 0.3;

typedef struct survey {
    const spx_camera_model *const *cameras;
    int count;
    const double *sheet;
    int origin[2], size[2]; /* of the first camera's region of interest */
    double bounds[2][2];    /* [axis][low, high] */
    double scale;
} survey;

/* The mean logarithm of the px that the cameras have for a unit of length, or NaN if one does not
 * see the place. */
static double log_magnification(const survey *self, double x, double y) {
    double sum = 0;
    for (int i = 0; i < self->count; i++) {
        const local_view view = view_of_place(self->cameras[i], self->sheet, x, y);
        for (int axis = 0; axis < 2; axis++) {
            const double pixel = view.pixel[axis] - (i ? 0 : self->origin[axis]) + 0.5;
            if (!(pixel > 0 && pixel < (i ? self->cameras[i]->frame_size : self->size)[axis]))
                return NAN;
        }
        sum += log(fabs(cross(view.along[0], view.along[1]))) / 2;
    }
    return sum / self->count;
}

static double place_of(const double bounds[2], double sample) {
    return bounds[0] + (bounds[1] - bounds[0]) * sample / SAMPLES;
}

/* Narrows the bounds to the lines of samples of which a fair part is seen, and `slack` more. */
static bool narrow_bounds(survey *self, int slack) {
    int seen[2][SAMPLES] = {0}, total = 0;
    double sum = 0;
    for (int row = 0; row < SAMPLES; row++) {
        for (int column = 0; column < SAMPLES; column++) {
            const double own = log_magnification(self, place_of(self->bounds[0], column + 0.5),
                                                 place_of(self->bounds[1], row + 0.5));
            if (!isfinite(own))
                continue;
            seen[0][column]++;
            seen[1][row]++;
            total++;
            sum += own;
        }
    }
    for (int axis = 0; axis < 2 && total; axis++) {
        int most = 0, first = 0, end = SAMPLES;
        for (int i = 0; i < SAMPLES; i++)
            most = MAX(most, seen[axis][i]);
        while (4 * seen[axis][first] < most)
            first++;
        while (4 * seen[axis][end - 1] < most)
            end--;
        const double low = place_of(self->bounds[axis], MAX(first - slack, 0));
        self->bounds[axis][1] = place_of(self->bounds[axis], MIN(end + slack, SAMPLES));
        self->bounds[axis][0] = low;
    }
    self->scale = exp(-sum / MAX(total, 1));
    return total > 0;
}

static bool start_bounds(survey *self) {
    for (int axis = 0; axis < 2; axis++) {
        double *bounds = self->bounds[axis];
        bounds[0] = -INFINITY;
        bounds[1] = INFINITY;
        for (int i = 0; i < self->count; i++) {
            const double *range = axis ? self->cameras[i]->y_range : self->cameras[i]->x_range;
            bounds[0] = MAX(bounds[0], range[0] - EXTRAPOLATION * (range[1] - range[0]));
            bounds[1] = MIN(bounds[1], range[1] + EXTRAPOLATION * (range[1] - range[0]));
        }
        if (!(bounds[0] < bounds[1]))
            return false;
    }
    return true;
}

static double to_two_digits(double value) {
    const double power = pow(10, 1 - floor(log10(value)));
    return round(value * power) / power;
}

/* Where a step of one pixel on the plane is nearly a whole step on the sensor, all the samples of a
 * window have the same fraction, and the interpolation's errors add up to a bias. A twentieth of a
 * pixel's difference takes them through all fractions within a window. */
static bool keeps_step(const survey *self, double scale) {
    for (int i = 0; i < self->count; i++) {
        const local_view view = view_of_place(
            self->cameras[i], self->sheet, middle_of(self->bounds[0]), middle_of(self->bounds[1]));
        for (int axis = 0; axis < 2; axis++)
            if (hypot(remainder(scale * view.along[0][axis], 1),
                      remainder(scale * view.along[1][axis], 1)) < 0.05)
                return true;
    }
    return false;
}

static double choose_scale(const survey *self) {
    static const double factors[] = {1, 0.93, 1.07, 0.86, 1.14};
    for (int i = 0; i < LENGTH(factors); i++)
        if (!keeps_step(self, to_two_digits(factors[i] * self->scale)))
            return to_two_digits(factors[i] * self->scale);
    return to_two_digits(self->scale);
}

spx_status lay_out_plane(const spx_camera_model *const *cameras, int count, const double sheet[3],
                         const double roi[4], plane_pixels *plane) {
    survey self = {cameras, count, sheet};
    TRY(take_roi(roi, cameras[0]->frame_size[0], cameras[0]->frame_size[1], self.origin,
                 self.size));
    if (!start_bounds(&self) || !narrow_bounds(&self, 1) || !narrow_bounds(&self, 0))
        return FAIL(SPX_ERROR_INPUT, "%s; check the camera file%s",
                    count > 1 ? "the cameras see no part of the sheet in common"
                              : "the camera sees no part of the plate's plane",
                    isnan(roi[0]) ? count > 1 ? "s" : "" : " and --roi");
    *plane = (plane_pixels){{sheet[0], sheet[1], sheet[2]}, choose_scale(&self)};
    double size[2];
    for (int axis = 0; axis < 2; axis++) {
        const double low = EDGE_STEP * round(self.bounds[axis][0] / plane->scale / EDGE_STEP);
        size[axis] = EDGE_STEP * round(self.bounds[axis][1] / plane->scale / EDGE_STEP) - low;
        plane->corner[axis] = low + 0.5;
        plane->size[axis] = (int)MAX(MIN(size[axis], INT32_MAX), EDGE_STEP);
    }
    return check_image_size(plane->size[0], plane->size[1]);
}
