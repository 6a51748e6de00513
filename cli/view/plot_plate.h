/* The dots that a camera was fitted to, and how far each lies from the model. */
#ifndef SUBPIX_CLI_VIEW_PLOT_PLATE_H
#define SUBPIX_CLI_VIEW_PLOT_PLATE_H

#include "view/plot.h"

enum { PLATE_PICTURE_SPAN = 640 };

/* `picture` shows the first image. */
spx_status plot_plate(const spx_plate_fit *fit, cairo_surface_t *picture, const char *path);

#endif
