/* The forward FFT of a line_plan, in place, on lines whose every point is a vector. Each lane is a
 * line of its own, so no butterfly shuffles. */
#ifndef SUBPIX_DSP_LINE_FFT_H
#define SUBPIX_DSP_LINE_FFT_H

#include "base/simd.h"
#include "device/host_prelude.h"
#include "dsp/line_plan.h"

typedef vfloat real;
#include "dsp/window_fft.h"

/* A block of up to this many points stays in the L1 cache for all its remaining levels. */
enum { CACHED_POINTS = 24576 / sizeof(phasor) };

VECTOR_INLINE phasor rotated(phasor z, rotation by) {
    return times(z, phasor_of(splat(by.re), splat(by.im)));
}

/* Inputs k and radix - k share a cosine and a sine, and so do the outputs. */
VECTOR_INLINE void odd_dft(const phasor *in, int stride, int radix, const rotation *roots,
                           phasor *out) {
    const int half = radix / 2;
    phasor sums[LARGEST_RADIX / 2], differences[LARGEST_RADIX / 2];
    out[0] = in[0];
    _Pragma("GCC unroll 3") for (int i = 0; i < half; i++) {
        sums[i] = plus(in[(1 + i) * stride], in[(radix - 1 - i) * stride]);
        differences[i] = minus(in[(1 + i) * stride], in[(radix - 1 - i) * stride]);
        out[0] = plus(out[0], sums[i]);
    }
    _Pragma("GCC unroll 3") for (int k = 0; k < half; k++) {
        phasor even = in[0], odd = {0};
        _Pragma("GCC unroll 3") for (int i = 0; i < half; i++) {
            even = plus(even, scaled(sums[i], splat(roots[k * half + i].re)));
            odd = plus(odd, scaled(differences[i], splat(roots[k * half + i].im)));
        }
        out[1 + k] = phasor_of(even.re - odd.im, even.im + odd.re);
        out[radix - 1 - k] = phasor_of(even.re + odd.im, even.im - odd.re);
    }
}

/* `radix` should be a constant. */
VECTOR_INLINE void split_blocks(const line_level *level, int radix, phasor *line, int length) {
    const int part = level->part;
    const rotation *roots = level->roots, *twiddles = level->twiddles;
    for (phasor *block = line; block < line + length; block += radix * part) {
        for (int point = 0; point < part; point++) {
            phasor *in = block + point, out[LARGEST_RADIX];
            if (radix % 2) {
                odd_dft(in, part, radix, roots, out);
            } else if (radix == 2) {
                out[0] = plus(in[0], in[part]);
                out[1] = minus(in[0], in[part]);
            } else {
                small_dft(in, part, radix, out);
            }
            in[0] = out[0];
            _Pragma("GCC unroll 7") for (int k = 1; k < radix; k++) in[k * part] =
                part == 1 ? out[k] : rotated(out[k], twiddles[point * (radix - 1) + k - 1]);
        }
    }
}

static void run_level(const line_level *level, phasor *line, int length) {
    const int radix = level->radix;
    if (radix == 8)
        split_blocks(level, 8, line, length);
    else if (radix == 4)
        split_blocks(level, 4, line, length);
    else if (radix == 2)
        split_blocks(level, 2, line, length);
    else if (radix == 3)
        split_blocks(level, 3, line, length);
    else if (radix == 5)
        split_blocks(level, 5, line, length);
    else if (radix == 7)
        split_blocks(level, 7, line, length);
    else
        split_blocks(level, radix | 1, line, length);
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MOST_LEVELS deep */
static void run_levels(const line_plan *plan, int first, phasor *block, int length) {
    for (int i = first; i < plan->level_count; i++) {
        const line_level *level = &plan->levels[i];
        run_level(level, block, length);
        if (length > CACHED_POINTS) {
            for (int k = 0; k < level->radix; k++)
                run_levels(plan, i + 1, block + k * level->part, level->part);
            return;
        }
    }
}

/* Swapping the parts before and after a forward transform makes it the inverse transform. */
VECTOR_INLINE phasor swapped(phasor z) {
    return phasor_of(z.im, z.re);
}

static void convolve_with_chirp(const line_plan *plan, phasor *line) {
    const line_plan *longer = plan->longer;
    phasor *product = line + longer->length;
    for (int i = 0; i < longer->length; i++)
        line[i] = i < plan->length ? rotated(line[i], plan->chirp[i]) : (phasor){0};
    run_levels(longer, 0, line, longer->length);
    for (int i = 0; i < longer->length; i++)
        product[i] = swapped(rotated(line[longer->places[i]], plan->filter[i]));
    run_levels(longer, 0, product, longer->length);
    for (int i = 0; i < plan->length; i++)
        line[i] = rotated(swapped(product[longer->places[i]]), plan->chirp[i]);
}

static void line_fft(const line_plan *plan, phasor *line) {
    if (plan->longer)
        convolve_with_chirp(plan, line);
    else
        run_levels(plan, 0, line, plan->length);
}

#endif
