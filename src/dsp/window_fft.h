/* The forward FFT of up to 128 points, for a size that is a power of 2 or 3 times one. Every
 * index is a constant once it is inlined, so on a GPU the points stay in registers.
 *
 * The includer defines `real`: float in a kernel, a vector of windows on the host. */
#ifndef SUBPIX_DSP_WINDOW_FFT_H
#define SUBPIX_DSP_WINDOW_FFT_H

#include "dsp/phasor.h"

#define LARGEST_FFT 128

/* cos(2 pi k / 128) */
SPX_CONSTANT float QUARTER_COSINE[33] = {
    1.0F,         0.998795456F, 0.995184727F, 0.989176510F, 0.980785280F, 0.970031253F,
    0.956940336F, 0.941544065F, 0.923879533F, 0.903989293F, 0.881921264F, 0.857728610F,
    0.831469612F, 0.803207531F, 0.773010453F, 0.740951125F, 0.707106781F, 0.671558955F,
    0.634393284F, 0.595699304F, 0.555570233F, 0.514102744F, 0.471396737F, 0.427555093F,
    0.382683432F, 0.336889853F, 0.290284677F, 0.242980180F, 0.195090322F, 0.146730474F,
    0.098017140F, 0.049067674F, 0.0F};

/* a +- b exp(-2 pi i k / 128). With the cosine taken out of the product, that is six fused
 * multiply-adds (Linzer and Feig 1993). */
SPX_INLINE void turned_dft2(phasor a, phasor b, int k, phasor *sum, phasor *difference) {
    if (k & 64)
        b = phasor_of(-b.re, -b.im);
    if (k & 32)
        b = phasor_of(b.im, -b.re);
    if (k % 32) {
        const float cosine = QUARTER_COSINE[k % 32], tangent = QUARTER_COSINE[32 - k % 32] / cosine;
        b = phasor_of(cosine * (b.re + tangent * b.im), cosine * (b.im - tangent * b.re));
    }
    *sum = plus(a, b);
    *difference = minus(a, b);
}

/* In these two, point j is first multiplied by exp(-2 pi i j turn / 128). */
SPX_INLINE void turned_dft4(phasor a, phasor b, phasor c, phasor d, int turn, phasor *out) {
    phasor even[2], odd[2];
    turned_dft2(a, c, 2 * turn, &even[0], &even[1]);
    turned_dft2(b, d, 2 * turn, &odd[0], &odd[1]);
    turned_dft2(even[0], odd[0], turn, &out[0], &out[2]);
    turned_dft2(even[1], odd[1], turn + 32, &out[1], &out[3]);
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
        turned_dft2(even[k], odd[k], turn + 16 * k, &out[k], &out[k + 4]);
}

SPX_INLINE void dft4(phasor a, phasor b, phasor c, phasor d, phasor *out) {
    turned_dft4(a, b, c, d, 0, out);
}

/* The DFT of `radix` (4 or 8) points that lie `stride` apart. */
SPX_INLINE void small_dft(const phasor *in, int stride, int radix, phasor *out) {
    turned_dft(in, stride, radix, 0, out);
}

/* 16, 32 or 64 points that lie `stride` apart, in two stages of radix 4 or 8 (Cooley and Tukey
 * 1965). */
SPX_INLINE void two_stage_fft(const phasor *in, int stride, phasor *out, int size) {
    const int first_radix = size == 64 ? 8 : 4, second_radix = size / first_radix;
    phasor between[64], part[8];
    SPX_UNROLL
    for (int start = 0; start < second_radix; start++) {
        small_dft(in + start * stride, second_radix * stride, first_radix, part);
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

/* For a size that is a power of 2, from 4 on. */
SPX_INLINE void binary_fft(const phasor *in, phasor *out, int size) {
    if (size <= 8) {
        small_dft(in, 1, size, out);
    } else if (size <= 64) {
        two_stage_fft(in, 1, out, size);
    } else {
        phasor even[64], odd[64];
        two_stage_fft(in, 2, even, 64);
        two_stage_fft(in + 1, 2, odd, 64);
        SPX_UNROLL
        for (int k = 0; k < 64; k++)
            turned_dft2(even[k], odd[k], k, &out[k], &out[k + 64]);
    }
}

SPX_INLINE void dft3(phasor a, phasor b, phasor c, phasor *out, int stride) {
    const float half_root3 = 0.866025404F;
    const phasor sum = plus(b, c), gap = minus(b, c);
    const phasor middle = phasor_of(a.re - 0.5F * sum.re, a.im - 0.5F * sum.im);
    out[0] = plus(a, sum);
    out[stride] = phasor_of(middle.re + half_root3 * gap.im, middle.im - half_root3 * gap.re);
    out[2 * stride] = phasor_of(middle.re - half_root3 * gap.im, middle.im + half_root3 * gap.re);
}

/* `in` and `out` may be the same. A power of 2 shares no factor with 3, so their transforms need no
 * twiddle factors between them (Good 1958). */
SPX_INLINE void window_fft(const phasor *in, phasor *out, int size) {
    if (size % 3) {
        binary_fft(in, out, size);
        return;
    }
    const int third = size / 3;
    phasor between[LARGEST_FFT], line[LARGEST_FFT];
    SPX_UNROLL
    for (int i = 0; i < third; i++)
        dft3(in[3 * i], in[(3 * i + third) % size], in[(3 * i + 2 * third) % size], between + i,
             third);
    SPX_UNROLL
    for (int j = 0; j < 3; j++) {
        binary_fft(between + j * third, line, third);
        SPX_UNROLL
        for (int i = 0; i < third; i++)
            out[j + 3 * i] = line[(j + 3 * i) % third];
    }
}

#endif
