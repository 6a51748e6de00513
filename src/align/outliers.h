/* Pixels that stand out from the rest of a frame, by their brightness or by their flicker. */
#ifndef SUBPIX_ALIGN_OUTLIERS_H
#define SUBPIX_ALIGN_OUTLIERS_H

#include "align/movie.h"

/* Sets the `change_limit`, if a few pixels change far more from frame to frame than the others. */
spx_status leave_out_flickering_pixels(movie *self);

/* Sets the window's `inliers` to a trimmed mean and a range about it, starting from the guess in
 * inliers[0]. The trimming sheds up to a fifth of the pixels. */
spx_status find_inliers(const movie *self, device_memory pixels, place inside,
                        window_setup *window);

/* Copies that part of a frame to the movie's halves[0], without the flickering pixels and, if
 * asked, without the still layer. Sets the window's inliers[0] to the mean level that is left. */
spx_status clean_frame(const movie *self, const movie_frame *frame, bool without_still,
                       place inside, window_setup *window);

#endif
