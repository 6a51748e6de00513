/* How a camera records particles. */
#ifndef SUBPIX_SYNTH_PARTICLES_H
#define SUBPIX_SYNTH_PARTICLES_H

#include "subpix/synth.h"

/* Adds a particle's light to an image of the params' size. `depth` is -1 and 1 at the edges of a
 * Gaussian light sheet. */
void draw_particle(const spx_synth_piv_params *params, double x, double y, double depth,
                   float *image);

/* Stores the light with a background and the params' noise, from the random `state`. */
void expose_frame(const spx_synth_piv_params *params, const float *image, uint64_t state,
                  spx_pixel type, void *pixels);

#endif
