/* The forward FFT of 16, 32 or 64 points, in two stages of radix 4 or 8 (Cooley and Tukey 1965).
 * Every index is a constant once it is inlined, so on a GPU the points stay in registers.
 *
 * The includer defines `real`: float in a kernel, a vector of windows on the host. */
#ifndef SUBPIX_DSP_WINDOW_FFT_H
#define SUBPIX_DSP_WINDOW_FFT_H

#include "dsp/phasor.h"

#define LARGEST_FFT 64

/* cos(2 pi k / 64) */
SPX_CONSTANT float QUARTER_COSINE[17] = {
    1.0F,         0.995184727F, 0.980785280F, 0.956940336F, 0.923879533F, 0.881921264F,
    0.831469612F, 0.773010453F, 0.707106781F, 0.634393284F, 0.555570233F, 0.471396737F,
    0.382683432F, 0.290284677F, 0.195090322F, 0.098017140F, 0.0F};

/* z exp(-2 pi i k / 64), for k from 0 to 63 */
SPX_INLINE phasor turned(phasor z, int k) {
    if (k & 32)
        z = phasor_of(-z.re, -z.im);
    if (k & 16)
        z = phasor_of(z.im, -z.re);
    if (k % 16 == 0)
        return z;
    const float cosine = QUARTER_COSINE[k % 16], sine = QUARTER_COSINE[16 - k % 16];
    return phasor_of(z.re * cosine + z.im * sine, z.im * cosine - z.re * sine);
}

SPX_INLINE void dft4(phasor a, phasor b, phasor c, phasor d, phasor *out) {
    const phasor even_sum = plus(a, c), even_difference = minus(a, c);
    const phasor odd_sum = plus(b, d), odd_difference = turned(minus(b, d), 16);
    out[0] = plus(even_sum, odd_sum);
    out[1] = plus(even_difference, odd_difference);
    out[2] = minus(even_sum, odd_sum);
    out[3] = minus(even_difference, odd_difference);
}

/* The DFT of `radix` (4 or 8) points that lie `stride` apart. */
SPX_INLINE void small_dft(const phasor *in, int stride, int radix, phasor *out) {
    if (radix == 4) {
        dft4(in[0], in[stride], in[2 * stride], in[3 * stride], out);
        return;
    }
    phasor even[4], odd[4];
    dft4(in[0], in[2 * stride], in[4 * stride], in[6 * stride], even);
    dft4(in[stride], in[3 * stride], in[5 * stride], in[7 * stride], odd);
    SPX_UNROLL
    for (int k = 0; k < 4; k++) {
        const phasor twiddled = turned(odd[k], 8 * k);
        out[k] = plus(even[k], twiddled);
        out[k + 4] = minus(even[k], twiddled);
    }
}

/* `in` and `out` may be the same. */
SPX_INLINE void window_fft(const phasor *in, phasor *out, int size) {
    const int first_radix = size == 64 ? 8 : 4, second_radix = size / first_radix;
    phasor between[LARGEST_FFT], part[8];
    SPX_UNROLL
    for (int start = 0; start < second_radix; start++) {
        small_dft(in + start, second_radix, first_radix, part);
        SPX_UNROLL
        for (int k = 0; k < first_radix; k++)
            between[k * second_radix + start] = turned(part[k], start * k * (LARGEST_FFT / size));
    }
    SPX_UNROLL
    for (int low = 0; low < first_radix; low++) {
        small_dft(between + low * second_radix, 1, second_radix, part);
        SPX_UNROLL
        for (int high = 0; high < second_radix; high++)
            out[low + first_radix * high] = part[high];
    }
}

#endif
