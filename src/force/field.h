/* The direction of the magnetic field, which is the one in which the beads swing least. Across it a
 * bead can also turn, which lengthens its pendulum by its radius (te Velthuis and others 2010,
 * Biophys. J. 99, 1292). */
#ifndef SUBPIX_FORCE_FIELD_H
#define SUBPIX_FORCE_FIELD_H

#include "force/experiment.h"

/* In degrees from x towards y. */
spx_status find_field(const experiment *self, double *angle);

#endif
