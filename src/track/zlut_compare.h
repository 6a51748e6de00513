/* Compares the profiles of a z table with each other, as the look-up of z would. */
#ifndef SUBPIX_TRACK_ZLUT_COMPARE_H
#define SUBPIX_TRACK_ZLUT_COMPARE_H

#include "subpix/zlut.h"

/* The correlation of two profiles over the rings that both have, each weighted by its radius. */
double profile_correlation(const spx_zlut *table, const float *first, const float *second);

/* Gives for each plane the share of a profile's variance that a match there may leave unexplained.
 * It falls towards the table's ends and gaps, since that is where a bead outside it matches best.
 */
void set_tolerances(const spx_zlut *table, int bead, float *tolerances);

#endif
