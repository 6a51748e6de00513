/* Elementary functions as polynomials, good to about 2e-7. Unlike the C library's, they become
 * vector code on the host, and are the same on every device. */
#ifndef SUBPIX_DSP_ELEMENTARY_H
#define SUBPIX_DSP_ELEMENTARY_H

typedef float real;

#include "dsp/phasor.h"
#include "dsp/scalar.h"

/* Rounds a value of magnitude under 2^22. Adding 1.5 x 2^23 leaves a float no bits for a
 * fraction. */
SPX_INLINE float nearest_whole(float value) {
    return (value + 12582912.0F) - 12582912.0F;
}

/* exp(2 pi i cycles), from Taylor's series for half the angle. */
SPX_INLINE phasor turn(float cycles) {
    const float x = 3.14159265F * (cycles - nearest_whole(cycles)), s = x * x;
    float sine = 2.75573192e-6F - s * 2.50521084e-8F, cosine = s * 2.08767570e-9F - 2.75573192e-7F;
    sine = x * (1 + s * (-0.166666667F + s * (8.33333333e-3F + s * (s * sine - 1.98412698e-4F))));
    cosine = 4.16666667e-2F + s * (-1.38888889e-3F + s * (2.48015873e-5F + s * cosine));
    cosine = 1 + s * (s * cosine - 0.5F);
    return phasor_of(1 - 2 * sine * sine, 2 * sine * cosine);
}

/* exp(-value), for a value that is not negative. It stops falling at 1e-18, whose square is still a
 * normal number. */
SPX_INLINE float decay(float value) {
    const float bounded = lesser(value, 41), halvings = nearest_whole(bounded * 1.44269504F);
    const float x = halvings * 0.693147181F - bounded;
    const float tail = 4.16666667e-2F + x * (8.33333333e-3F + x * 1.38888889e-3F);
    return (1 + x * (1 + x * (0.5F + x * (0.166666667F + x * tail)))) *
           spx_bits_float((unsigned)(127 - (int)halvings) << 23);
}

/* The natural logarithm of a positive, normal number. */
SPX_INLINE float logarithm(float value) {
    const unsigned bits = spx_float_bits(value) + (0x3f800000U - 0x3f3504f3U);
    const float near_one = spx_bits_float((bits & 0x007fffffU) + 0x3f3504f3U);
    const float x = (near_one - 1) / (near_one + 1), s = x * x;
    return (float)((int)(bits >> 23) - 127) * 0.693147181F +
           x * (2 + s * (0.666666667F + s * (0.4F + s * 0.285714286F)));
}

/* Rises smoothly from 0 at 0 to 1 at 1, and is constant outside that range. */
SPX_INLINE float smooth_step(float value) {
    const float t = clamp_float(value, 0, 1);
    return t * t * (3 - 2 * t);
}

/* Returns 0 for a finite value and NaN otherwise. A sum of these shows whether all were finite. */
SPX_INLINE float poison_of(float value) {
    return value - value;
}

SPX_INLINE phasor load_phasor(SPX_GLOBAL const float *values, int index) {
    return phasor_of(values[2 * index], values[2 * index + 1]);
}

SPX_INLINE void store_phasor(SPX_GLOBAL float *values, int index, phasor value) {
    values[2 * index] = value.re;
    values[2 * index + 1] = value.im;
}

/* The frequency of a transform's term, in cycles over its length. */
SPX_INLINE int signed_frequency(int index, int length) {
    return 2 * index > length ? index - length : index;
}

#endif
