/* Maps where an image has centres of rings, whatever their spacing and sign. */
#ifndef SUBPIX_TRACK_ROUNDNESS_H
#define SUBPIX_TRACK_ROUNDNESS_H

#include "subpix/image.h"

/* Gives for each pixel the energy of the gradients within `radius` px that point to or from it,
 * less that of the gradients at right angles (Krishnatreya and Grier 2014). The caller frees the
 * map. */
spx_status map_roundness(const spx_image *image, int radius, float **map);

#endif
