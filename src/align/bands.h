/* Turns frames into bands: the weighted low frequencies that a registration works on. */
#ifndef SUBPIX_ALIGN_BANDS_H
#define SUBPIX_ALIGN_BANDS_H

#include "align/registration.h"

static const region WHOLE_FRAME = {{-INFINITY, -INFINITY}, {INFINITY, INFINITY}};

/* The part of the region that all members show at their drift. It may be empty. */
region shared_part(const registration *self, region wanted);

/* Cuts every member's band from the part of the region that all show, in the registration's view.
 * Along an axis on which they share under half of it, each is cut to as much as it shows itself. */
spx_status cut_bands(registration *self, region wanted);

/* Cuts one band from the region that was last cut, and keeps its scale. Only for the plain view. */
spx_status cut_slot(registration *self, int slot);

/* Returns the distance in px over which a window's weight rises from 0 to 1. */
double taper_length(const registration *self, int axis);

/* To form an image on the coarse grid, call clear_coarse(), run a stage that fills the spectrum,
 * and call invert_coarse(). */
spx_status clear_coarse(const registration *self);
spx_status invert_coarse(const registration *self);

#endif
