/* A second attempt from the start, while the outcome of the first is kept as the `fallback`. */
#ifndef SUBPIX_ALIGN_SECOND_TRY_H
#define SUBPIX_ALIGN_SECOND_TRY_H

#include "align/attempt.h"

/* Two measurements of a drift agree if they are within so many px plus so many uncertainties. */
static const double AGREEMENT = 0.1, AGREEING_UNCERTAINTIES = 4;

/* Forgets the drifts and any still layer that came with them, and cuts the bands in that view. */
spx_status start_afresh(rigid_search *self, band_view view);

/* Whether the members' median score is not clear, or at most half of the `before` members are
 * left. */
bool is_weak(const registration *search, int before);

/* Writes to the registration's `scratch` each member's distance in px from its drift in `kept`,
 * after removing their median offset. It is infinite for one that was no member there. Returns the
 * number of members. */
int measure_departures(const registration *search, const slot_fit *kept);

/* Gives the second attempt up, and restores the first with its still layer and its bands. */
spx_status return_to_fallback(rigid_search *self);

#endif
