/* What the library needs of a camera's model beyond the public functions. */
#ifndef SUBPIX_PLATE_MODEL_H
#define SUBPIX_PLATE_MODEL_H

#include <math.h>

#include "base/common.h"
#include "subpix/plate.h"

/* The powers of x, y and z in each term of the correction. */
extern const int CORRECTION_POWERS[SPX_CORRECTION_TERMS][3];

/* The px in which the distortion's radii are counted. */
static inline double half_diagonal(const spx_camera_model *camera) {
    const double width = camera->frame_size[0], height = camera->frame_size[1];
    return sqrt(width * width + height * height) / 2;
}

static inline bool has_depth(const spx_camera_model *camera) {
    return camera->z_range[1] > camera->z_range[0];
}

static inline double middle_of(const double range[2]) {
    return (range[0] + range[1]) / 2;
}

static inline double cross(const double a[2], const double b[2]) {
    return a[0] * b[1] - a[1] * b[0];
}

/* Finds the multiples of two vectors that add up to a third. */
static inline void in_basis(const double first[2], const double second[2], const double vector[2],
                            double multiples[2]) {
    const double area = cross(first, second);
    const double along_first = cross(vector, second) / area;
    multiples[1] = cross(first, vector) / area;
    multiples[0] = along_first;
}

/* How a camera sees one place on the plane z = a + b x + c y. */
typedef struct local_view {
    double pixel[2];
    double along[2][2]; /* px for a unit step on the plane, along x and along y */
    double slope[2];    /* the step on the plane that looks like a unit step along z */
} local_view;

void project_on_plane(const spx_camera_model *camera, const double plane[3], double x, double y,
                      double pixel[2]);
local_view view_of_place(const spx_camera_model *camera, const double plane[3], double x, double y);

#endif
