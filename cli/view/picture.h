/* A frame in shades of grey, small enough to draw. */
#ifndef SUBPIX_CLI_VIEW_PICTURE_H
#define SUBPIX_CLI_VIEW_PICTURE_H

#include "view/plot.h"

/* Averages the image down to at most `span` px, and stretches all but its extremes from black to
 * white. NaN is black. Cairo keeps any error for save_page(). */
cairo_surface_t *new_picture(const spx_image *image, int span);

/* The picture with its median at middle grey. As a hard light, it shows through colours and leaves
 * most of them as they are. */
cairo_surface_t *new_relief(cairo_surface_t *picture);

/* The largest box of that shape at the top left of `room`. */
box fitted_box(box room, double width, double height);

void draw_picture(cairo_t *page, cairo_surface_t *picture, box frame);

#endif
