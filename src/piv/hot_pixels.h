/* Tells a hot pixel from a particle, for kernels and the host. Hot pixels stand still, and their
 * correlation peak would merge with that of a slow flow, so they are removed before correlating.
 * The includer defines `frame_view` and `float cleaned_pixel(frame_view, int x, int y)`. */
#ifndef SUBPIX_PIV_HOT_PIXELS_H
#define SUBPIX_PIV_HOT_PIXELS_H

#include "dsp/scalar.h"

/* A pixel's spill is the sum of the four beside it, over its own height. A particle 1.5 px wide
 * spills 0.5 or more, so a pixel under HOT_SPILL is suspect. The limit in the other frame is
 * looser, since a particle may lie under the hot pixel there. The odd digits prevent ties between
 * whole counts, which devices could round differently. */
#define HOT_SPILL 0.4071F
#define HOT_SPILL_IN_OTHER_FRAME 0.9929F

/* Heights are taken above `least`, the darkest pixel in and around the block. The test (beside - 4
 * least) < HOT_SPILL (own - least) is rearranged as spill_of() < spill_limit(), so that the right
 * side is the same for a whole block. `beside` is the sum of the four neighbours. */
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

/* A suspect is hot if the other frame has a spike there too, above the darkest of its 3 x 3 pixels.
 * An equally sharp particle is therefore kept if it moves. No suspect lies on the frame's
 * border. */
SPX_INLINE bool is_hot(frame_view other, int x, int y) {
    float least = INFINITY;
    SPX_UNROLL
    for (int i = 0; i < 9; i++)
        least = lesser(cleaned_pixel(other, x + i % 3 - 1, y + i / 3 - 1), least);
    return sum_beside(other, x, y) - 4 * least <
           HOT_SPILL_IN_OTHER_FRAME * (cleaned_pixel(other, x, y) - least);
}

#endif
