/* A second attempt from the start, while the outcome of the first is kept as `standing`. */
#ifndef SUBPIX_ALIGN_SECOND_TRY_H
#define SUBPIX_ALIGN_SECOND_TRY_H

#include "align/attempt.h"

/* Two measurements of a drift agree within so many px, and so many times its uncertainty. */
static const double AGREEMENT = 0.1, AGREEING_UNCERTAINTIES = 4;

/* Forgets the drifts and any still layer that came with them, and cuts the bands in that view. */
spx_status start_afresh(rigid_search *self, band_view view);

/* Whether the members score little, or are at most half of those there were `before`. */
bool is_weak(const registration *search, int before);

/* Puts into the registration's scratch how far each member lies from where it was kept, but for a
 * common offset, or infinity if it was no member. Returns their number. */
int measure_departures(const registration *search, const slot_fit *kept);

/* Gives the second attempt up, and restores the first with its still layer and its bands. */
spx_status return_to_fallback(rigid_search *self);

#endif
