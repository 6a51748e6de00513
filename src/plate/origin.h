/* Gives the lattices of a plate's images one origin and one pair of axes. */
#ifndef SUBPIX_PLATE_ORIGIN_H
#define SUBPIX_PLATE_ORIGIN_H

#include "plate/lattice.h"
#include "subpix/plate.h"

/* Renumbers the sites as the world's x and y in spacings, puts the origin on the first level, and
 * takes a square and a triangle off the lattice. `params` has its z and its names. */
spx_status number_dots(blob_list *lattices, int count, const spx_plate_params *params,
                       const int frame_size[2]);

#endif
