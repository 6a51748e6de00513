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

/* `beside` is the sum of those four pixels, and `lowest` the least of the 3 x 3. */
SPX_INLINE bool spills_less(float share, float own, float beside, float lowest) {
    return beside - 4 * lowest < share * (own - lowest);
}

SPX_INLINE float sum_beside(frame_view frame, int x, int y) {
    return (cleaned_pixel(frame, x - 1, y) + cleaned_pixel(frame, x + 1, y)) +
           (cleaned_pixel(frame, x, y - 1) + cleaned_pixel(frame, x, y + 1));
}

SPX_INLINE bool is_spike(frame_view frame, int x, int y, float share) {
    float lowest = INFINITY, sum = 0;
    SPX_UNROLL
    for (int i = 0; i < 9; i++) {
        const float value = cleaned_pixel(frame, x + i % 3 - 1, y + i / 3 - 1);
        lowest = lesser(lowest, value);
        sum += value;
    }
    return fabs(sum) < INFINITY &&
           spills_less(share, cleaned_pixel(frame, x, y), sum_beside(frame, x, y), lowest);
}

/* The mean of the four pixels beside a hot one, and any other as it is. The pixel must not lie on
 * the frame's rim. A particle that is as sharp is spared if it has moved on in the other frame. */
SPX_INLINE float repaired_pixel(frame_view own, frame_view other, int x, int y) {
    return is_spike(other, x, y, HOT_SPILL_IN_OTHER_FRAME) && is_spike(own, x, y, HOT_SPILL)
               ? 0.25F * sum_beside(own, x, y)
               : cleaned_pixel(own, x, y);
}

#endif
