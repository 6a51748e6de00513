/* Tells a hot pixel from a particle, for kernels and the host. Hot pixels stand still, and beside
 * a slow flow's peak theirs cannot be told apart, so they are taken out before correlating.
 * The includer defines `frame_view` and `float cleaned_pixel(frame_view, int x, int y)`. */
#ifndef SUBPIX_PIV_HOT_PIXELS_H
#define SUBPIX_PIV_HOT_PIXELS_H

#include "dsp/scalar.h"

/* A particle spills into the four pixels beside its brightest: one 1.5 px wide, by half of its
 * height or more. In the other frame, a particle may lie under the hot pixel. The odd digits keep
 * whole counts from making a tie. */
#define HOT_SPILL 0.4071F
#define HOT_SPILL_IN_OTHER_FRAME 0.9929F

/* A pixel is a suspect if it spills less than that, with heights taken over the least pixel in and
 * around its block. So its spill is under the block's limit. `beside` is the sum of the four. */
SPX_INLINE float spill_of(float own, float beside) {
    return beside - HOT_SPILL * own;
}

SPX_INLINE float spill_limit(float least) {
    return (4 - HOT_SPILL) * least;
}

SPX_INLINE float sum_beside(frame_view frame, int x, int y) {
    return (cleaned_pixel(frame, x - 1, y) + cleaned_pixel(frame, x + 1, y)) +
           (cleaned_pixel(frame, x, y - 1) + cleaned_pixel(frame, x, y + 1));
}

/* A suspect is hot if the other frame has a spike there too, over the least of its 3 x 3. So a
 * particle that is as sharp is spared once it moves. No suspect lies on the frame's rim. */
SPX_INLINE bool is_hot(frame_view other, int x, int y) {
    float least = INFINITY;
    SPX_UNROLL
    for (int i = 0; i < 9; i++)
        least = lesser(cleaned_pixel(other, x + i % 3 - 1, y + i / 3 - 1), least);
    return sum_beside(other, x, y) - 4 * least <
           HOT_SPILL_IN_OTHER_FRAME * (cleaned_pixel(other, x, y) - least);
}

#endif
