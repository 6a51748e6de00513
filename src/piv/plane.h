/* The square pixels that are laid on a plane of the world, for cameras that see it at a slant. */
#ifndef SUBPIX_PIV_PLANE_H
#define SUBPIX_PIV_PLANE_H

#include "plate/model.h"

/* Pixel (i, j) is at x = (corner[0] + i) * scale and y = (corner[1] + j) * scale. */
typedef struct plane_pixels {
    double sheet[3]; /* the plane is z = a + b x + c y */
    double scale, corner[2];
    int size[2];
} plane_pixels;

/* Covers what all the cameras see, near the dots that they were fitted to. `roi` is the part of the
 * first one's frame that counts, or NaN. A pixel has about the area of the cameras' own, so a
 * window holds as many particles as it would in their frames. */
spx_status lay_out_plane(const spx_camera_model *const *cameras, int count, const double sheet[3],
                         const double roi[4], plane_pixels *plane);

/* How a camera sees a place that is given in the plane's pixels. */
static inline local_view view_of_pixel(const spx_camera_model *camera, const plane_pixels *plane,
                                       double column, double row) {
    return view_of_place(camera, plane->sheet, (plane->corner[0] + column) * plane->scale,
                         (plane->corner[1] + row) * plane->scale);
}

#endif
