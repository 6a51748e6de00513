/* Tells a specimen that deforms, as ice domes under the beam, from one that changes or lies behind
 * something still. All three leave the aligned frames unlike each other. */
#ifndef SUBPIX_ALIGN_DEFORMATION_H
#define SUBPIX_ALIGN_DEFORMATION_H

#include "align/layers.h"
#include "align/tracks.h"

enum { QUARTERS = 4 };

typedef struct deformation_finder {
    registration search; /* of one quarter of the frames at a time */
    layers model;
    track whole, departures[QUARTERS], scratch;
} deformation_finder;

spx_status deformation_create(deformation_finder *self, const movie *frames);

/* Takes out of the survey of an aligned registration what is due to a smooth deformation. */
spx_status discount_deformation(deformation_finder *self, const registration *whole,
                                layer_survey *survey);

#endif
