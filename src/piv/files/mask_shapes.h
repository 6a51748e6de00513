/* A mask that is written as text: "polygon X,Y X,Y X,Y; circle X,Y,RADIUS; auto". */
#ifndef SUBPIX_PIV_FILES_MASK_SHAPES_H
#define SUBPIX_PIV_FILES_MASK_SHAPES_H

#include "base/common.h"

/* The pixel in column i and row j lies at (x + i * step, y + j * step) among the shapes. */
typedef struct mask_canvas {
    uint8_t *pixels;
    int width, height;
    double x, y, step;
} mask_canvas;

/* Whether the value of a mask's option is such a text, and not the name of an image. */
bool is_mask_of_shapes(const char *value);

/* Sets the pixels whose centres lie in a shape or on its outline to 1. `has_auto` tells whether the
 * text also asks for a mask that is found from the recording, and `count` how many shapes it has.
 */
spx_status draw_mask_shapes(const char *text, const mask_canvas *canvas, int *count,
                            bool *has_auto);

#endif
