/* Where in an image there are centres of rings, whatever their spacing and sign. */
#ifndef SUBPIX_TRACK_ROUNDNESS_H
#define SUBPIX_TRACK_ROUNDNESS_H

#include "subpix/image.h"

/* For each pixel, the energy of the gradients within `radius` that point to or from it, less that
 * of the ones across (Krishnatreya and Grier 2014). The caller frees the map. */
spx_status map_roundness(const spx_image *image, int radius, float **map);

#endif
