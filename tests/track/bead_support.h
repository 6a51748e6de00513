/* Beads with known places, for the C tests. Lengths are in pixels, z too. */
#ifndef SUBPIX_TESTS_BEAD_SUPPORT_H
#define SUBPIX_TESTS_BEAD_SUPPORT_H

#include "support.h"

enum { TABLE_PLANES = 25 };

/* With next to no noise unless `photons` is lowered, and a pixel as the unit. */
spx_synth_beads_params quiet_optics(void);

/* The caller frees the pixels. */
spx_image draw_beads(const spx_synth_beads_params *optics, int width, int height, spx_pixel type,
                     const double *places, int count);
void free_image(spx_image *image);

/* One region through a plan of its own. */
spx_track_result locate_on(spx_device *device, const spx_image *region,
                           const spx_track_params *params);

/* Of one bead, built on the CPU, at heights 0 to TABLE_PLANES - 1, or unevenly between them. */
spx_zlut *make_table(const spx_synth_beads_params *optics, int width, int height,
                     const spx_track_params *params, bool uneven);

#endif
