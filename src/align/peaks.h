/* The coarse search for a frame's correlation peak, to within a cell of the coarse grid. Every
 * search is limited to `max_shift` px around the drift `centre`. */
#ifndef SUBPIX_ALIGN_PEAKS_H
#define SUBPIX_ALIGN_PEAKS_H

#include "align/registration.h"

/* Moves each member that is not placed, in turn, to its highest peak against all the others. */
spx_status sweep_members(registration *self, const double centre[2], bool *moved);

/* Takes the frames in order, and moves each to its peak against the last few before it. Of peaks
 * that are about equally high, it takes the nearest to the frame before. A frame with a clear peak
 * becomes `is_placed`. Any other keeps its offset from the frame before. */
spx_status follow_members(registration *self, const double centre[2]);

/* Sets `second_peak` and `second_peak_offset` for the first member, the last, and every `step`th
 * between them. The others get a `second_peak` of 0. */
spx_status find_second_peaks(registration *self, const double centre[2], int step);

#endif
