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

/* a +- b exp(-2 pi i k / 64). With the cosine taken out of the product, that is six fused
 * multiply-adds (Linzer and Feig 1993). */
SPX_INLINE void turned_dft2(phasor a, phasor b, int k, phasor *sum, phasor *difference) {
    if (k & 32)
        b = phasor_of(-b.re, -b.im);
    if (k & 16)
        b = phasor_of(b.im, -b.re);
    if (k % 16) {
        const float cosine = QUARTER_COSINE[k % 16], tangent = QUARTER_COSINE[16 - k % 16] / cosine;
        b = phasor_of(cosine * (b.re + tangent * b.im), cosine * (b.im - tangent * b.re));
    }
    *sum = plus(a, b);
    *difference = minus(a, b);
}

/* In these two, point j is first multiplied by exp(-2 pi i j turn / 64). */
SPX_INLINE void turned_dft4(phasor a, phasor b, phasor c, phasor d, int turn, phasor *out) {
    phasor even[2], odd[2];
    turned_dft2(a, c, 2 * turn, &even[0], &even[1]);
    turned_dft2(b, d, 2 * turn, &odd[0], &odd[1]);
    turned_dft2(even[0], odd[0], turn, &out[0], &out[2]);
    turned_dft2(even[1], odd[1], turn + 16, &out[1], &out[3]);
}

SPX_INLINE void turned_dft(const phasor *in, int stride, int radix, int turn, phasor *out) {
    if (radix == 4) {
        turned_dft4(in[0], in[stride], in[2 * stride], in[3 * stride], turn, out);
        return;
    }
    phasor even[4], odd[4];
    turned_dft4(in[0], in[2 * stride], in[4 * stride], in[6 * stride], 2 * turn, even);
    turned_dft4(in[stride], in[3 * stride], in[5 * stride], in[7 * stride], 2 * turn, odd);
    SPX_UNROLL
    for (int k = 0; k < 4; k++)
        turned_dft2(even[k], odd[k], turn + 8 * k, &out[k], &out[k + 4]);
}

SPX_INLINE void dft4(phasor a, phasor b, phasor c, phasor d, phasor *out) {
    turned_dft4(a, b, c, d, 0, out);
}

/* The DFT of `radix` (4 or 8) points that lie `stride` apart. */
SPX_INLINE void small_dft(const phasor *in, int stride, int radix, phasor *out) {
    turned_dft(in, stride, radix, 0, out);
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
            between[k * second_radix + start] = part[k];
    }
    SPX_UNROLL
    for (int low = 0; low < first_radix; low++) {
        turned_dft(between + low * second_radix, 1, second_radix, low * (LARGEST_FFT / size), part);
        SPX_UNROLL
        for (int high = 0; high < second_radix; high++)
            out[low + first_radix * high] = part[high];
    }
}

#endif
