/* The shift theorem, for kernels and the host. */
#ifndef SUBPIX_SHIFT_RAMP_H
#define SUBPIX_SHIFT_RAMP_H

#include "dsp/elementary.h"

/* Returns the factor for a transform's term `index` that moves the image by `fraction` px, towards
 * higher x or y. The Nyquist term belongs to both signs of frequency, and takes the mean of their
 * factors, so that the image stays real. */
SPX_INLINE phasor fraction_ramp(int index, int length, float fraction) {
    const phasor ramp = turn((float)signed_frequency(index, length) * (-fraction / (float)length));
    return phasor_of(ramp.re, 2 * index == length ? 0 : ramp.im);
}

/* The same for `whole` + `fraction` px, where `whole` is from 0 to `length`. The whole part is
 * reduced in integers, so that a long shift loses no precision. */
SPX_INLINE phasor shift_ramp(int index, int length, int whole, float fraction) {
    const float steps = (float)((unsigned)index * (unsigned)whole % (unsigned)length);
    const phasor ramp =
        turn((steps + (float)signed_frequency(index, length) * fraction) * (-1 / (float)length));
    return phasor_of(ramp.re, 2 * index == length ? 0 : ramp.im);
}

#endif
