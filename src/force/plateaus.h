/* Finds the stretches of a recording in which the magnets stand still. */
#ifndef SUBPIX_FORCE_PLATEAUS_H
#define SUBPIX_FORCE_PLATEAUS_H

#include "force/statistics.h"

/* There is at least one, within `frames`. The caller frees them. */
spx_status find_plateaus(const spx_force_input *input, spx_plateau frames, int64_t stride,
                         spx_plateau **plateaus, int *count);

/* Whether the beads' sideways motion changes at one time, which several beads can show when each
 * alone does not. */
spx_status find_shared_change(const spx_force_input *input, spx_plateau frames, int64_t stride,
                              bool *is_found);

#endif
