/* What most pixels of a frame do, and those that stand out from it. */
#ifndef SUBPIX_ALIGN_OUTLIERS_H
#define SUBPIX_ALIGN_OUTLIERS_H

#include "align/movie.h"

/* Sets the `change_limit`, if a few pixels change far more from frame to frame than the others. */
spx_status leave_out_flickering_pixels(movie *self);

/* Sets the window's `bulk`, from a guess at its middle, by trimming. That sheds up to a fifth of
 * the pixels. */
spx_status find_inliers(const movie *self, device_memory pixels, place inside,
                        window_setup *window);

/* Copies that part of a frame to the first of the movie's `halves`, without the restless pixels,
 * and if asked without the still layer. Sets the middle of the window's `bulk` to the level that is
 * left. */
spx_status clean_frame(const movie *self, const movie_frame *frame, bool without_still,
                       place inside, window_setup *window);

#endif
