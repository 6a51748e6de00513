/* A plane of the world, as the camera that sees it at a slant shows it. Each function needs a plan
 * with a camera, and takes places in the pixels of its axes. */
#ifndef SUBPIX_CLI_VIEW_SLANT_H
#define SUBPIX_CLI_VIEW_SLANT_H

#include "view/map.h"

/* How many px of the frame, along x and y, a particle there moves for a px of u, v and w. */
void find_gains(const spx_plan_info *plan, double x, double y, float gains[2][3]);

/* Lays the picture of a frame, which covers `frame`, onto that part of the plane. What the camera
 * does not see is transparent. */
cairo_surface_t *new_dewarped_picture(const spx_plan_info *plan, cairo_surface_t *picture,
                                      extent frame, extent part, int span);

#endif
