/* The search for a frame's peak anywhere on the canvas, to within a cell of the coarse grid. Each
 * looks within `max_shift` of the drift `centre`. */
#ifndef SUBPIX_ALIGN_PEAKS_H
#define SUBPIX_ALIGN_PEAKS_H

#include "align/registration.h"

/* Moves each member that is not placed, in turn, to its highest peak against all the others. */
spx_status sweep_members(registration *self, const double centre[2], bool *moved);

/* Takes the frames in their order, and moves each to its peak against the last few before it. Of
 * peaks that are about as high, the nearest to the frame before wins. A frame with a clear peak is
 * then placed; any other keeps its distance from the frame before. */
spx_status follow_members(registration *self, const double centre[2]);

/* Sets `rival` and `rival_distance` of the first member, the last, and every `step`th between. */
spx_status find_second_peaks(registration *self, const double centre[2], int step);

#endif
