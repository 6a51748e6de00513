/* Takes noise out of a z table, which would otherwise stretch and squeeze z from plane to plane. */
#ifndef SUBPIX_TRACK_ZLUT_SMOOTH_H
#define SUBPIX_TRACK_ZLUT_SMOOTH_H

#include "subpix/zlut.h"

/* Replaces each of a bead's profiles by a local polynomial fit along z. The width of the fit is
 * chosen by cross-validation, and a table without noise stays as it is. */
spx_status zlut_smooth(spx_zlut *table, int bead);

#endif
