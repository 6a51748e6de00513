/* Turns frames into bands: the weighted low frequencies that a registration works on. */
#ifndef SUBPIX_ALIGN_BANDS_H
#define SUBPIX_ALIGN_BANDS_H

#include "align/windows.h"

static const region WHOLE_FRAME = {{-INFINITY, -INFINITY}, {INFINITY, INFINITY}};

/* A bias of so many px is not worth cutting the windows again. */
static const double NEGLIGIBLE_PULL = 0.001;

/* The part of the region that all members show at their drift. It may be empty. */
region shared_part(const registration *self, region wanted);

/* Cuts every member's band from the part of the region that all show, in the registration's view.
 * Along an axis on which they share under half of it, each is cut to as much as it shows itself. */
spx_status cut_bands(registration *self, region wanted);

/* Estimates the bias, in px, that the windows cause. A window's edges correlate too, at the drift
 * that it was cut for, and pull a frame towards that drift by their share of the squared
 * gradient. */
double window_pull(const registration *search);

/* To form an image on the coarse grid, call clear_coarse(), run a stage that fills the spectrum,
 * and call invert_coarse(). */
spx_status clear_coarse(const registration *self);
spx_status invert_coarse(const registration *self);

#endif
