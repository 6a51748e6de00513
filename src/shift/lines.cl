/* Shifts lines of LENGTH pixels along their length, entirely in local memory. A shift is separable,
 * so one launch for the rows and one for the columns do it in two trips through global memory.
 *
 * Two real lines form the real and imaginary parts of one complex line. Its transform is left in
 * digit-reversed order, which the inverse undoes. The transform has levels of RADIX_0 to RADIX_3,
 * where 1 stands for none, and a last level of 16. A group of THREADS takes a pair of rows, or with
 * DOWN, LINES pairs of columns. */
#include "shift/ramp.h"
#include "shift/stages.h"

#include "dsp/window_fft.h"

#define POINTS (LENGTH * LINES)
#define PART_0 (LENGTH / RADIX_0)
#define PART_1 (PART_0 / RADIX_1)
#define PART_2 (PART_1 / RADIX_2)
#define PART_3 (PART_2 / RADIX_3)

#define SHARED_LINES SPX_LOCAL float2 *

/* A thread's butterflies, in a level that has `count` of them. */
#define EACH_BUTTERFLY(index, count)                                                               \
    SPX_NO_UNROLL                                                                                  \
    for (int index = spx_local_id(0); index < (count); index += THREADS)

/* Permutes the points in local memory, so that the last level, whose threads are 16 points apart,
 * has no bank conflicts. */
SPX_INLINE int slot_of(int point) {
    return point ^ (int)((unsigned)point / (16 * LINES) * LINES % 16);
}

SPX_INLINE phasor from_pair(float2 pair) {
    return phasor_of(pair.x, pair.y);
}

SPX_INLINE float2 to_pair(phasor z) {
    float2 pair;
    pair.x = z.re;
    pair.y = z.im;
    return pair;
}

/* The DFT of 3, 5 or 7 points that lie `stride` apart. The compiler works out the constants. */
SPX_INLINE void odd_dft(const phasor *in, int stride, int radix, phasor *out) {
    SPX_UNROLL
    for (int k = 0; k <= radix / 2; k++) {
        phasor even = in[0], odd = {0, 0};
        SPX_UNROLL
        for (int i = 1; i <= radix / 2; i++) {
            const phasor a = in[i * stride], b = in[(radix - i) * stride];
            const phasor root = turn(-(float)(i * k % radix) / (float)radix);
            even = plus(even, scaled(plus(a, b), root.re));
            odd = plus(odd, scaled(minus(a, b), root.im));
        }
        out[k] = k ? phasor_of(even.re - odd.im, even.im + odd.re) : even;
        if (k)
            out[radix - k] = phasor_of(even.re + odd.im, even.im - odd.re);
    }
}

/* 3 and 4 share no factor, so there are no twiddles between them (Good 1958). */
SPX_INLINE void dft12(const phasor *in, phasor *out) {
    phasor fours[3][4], three[3];
    SPX_UNROLL
    for (int i = 0; i < 3; i++)
        dft4(in[4 * i], in[(4 * i + 3) % 12], in[(4 * i + 6) % 12], in[(4 * i + 9) % 12], fours[i]);
    SPX_UNROLL
    for (int k = 0; k < 4; k++) {
        const phasor column[3] = {fours[0][k], fours[1][k], fours[2][k]};
        odd_dft(column, 1, 3, three);
        SPX_UNROLL
        for (int i = 0; i < 3; i++)
            out[(4 * i + 9 * k) % 12] = three[i];
    }
}

SPX_INLINE void any_dft(phasor *z, int radix) {
    phasor out[16];
    if (radix == 16) {
        window_fft(z, out, 16);
    } else if (radix == 12) {
        dft12(z, out);
    } else if (radix == 2) {
        out[0] = plus(z[0], z[1]);
        out[1] = minus(z[0], z[1]);
    } else if (radix % 2 == 0) {
        small_dft(z, 1, radix, out);
    } else {
        odd_dft(z, 1, radix, out);
    }
    SPX_UNROLL
    for (int k = 0; k < radix; k++)
        z[k] = out[k];
}

/* Multiplies z[k] by exp(-2 pi i k cycles). The powers are built from two roots, the first and the
 * fourth, which keeps the chain of products and so the error short. */
SPX_INLINE void twiddle(phasor *z, int radix, float cycles) {
    phasor powers[16];
    SPX_UNROLL
    for (int k = 1; k < radix; k++) {
        const int factor = k % 4 ? 1 : 4;
        powers[k] =
            k == factor ? turn(-(float)k * cycles) : times(powers[k - factor], powers[factor]);
        z[k] = times(z[k], powers[k]);
    }
}

/* The forward transform applies its twiddles after the DFT, and the inverse before. */
SPX_INLINE void butterfly(phasor *z, int radix, int part, int index, bool is_back) {
    const float cycles = (float)((unsigned)index / LINES % (unsigned)part) / (float)(radix * part);
    if (is_back)
        twiddle(z, radix, cycles);
    any_dft(z, radix);
    if (!is_back)
        twiddle(z, radix, cycles);
}

SPX_INLINE int point_of(int index, int k, int radix, int part) {
    const unsigned stride = (unsigned)(part * LINES), own = (unsigned)index;
    return (int)((own / stride * (unsigned)radix + (unsigned)k) * stride + own % stride);
}

SPX_INLINE void load_block(SHARED_LINES lines, int index, int radix, int part, phasor *z) {
    SPX_UNROLL
    for (int k = 0; k < radix; k++)
        z[k] = from_pair(lines[slot_of(point_of(index, k, radix, part))]);
}

SPX_INLINE void store_block(SHARED_LINES lines, int index, int radix, int part, const phasor *z) {
    SPX_UNROLL
    for (int k = 0; k < radix; k++)
        lines[slot_of(point_of(index, k, radix, part))] = to_pair(z[k]);
}

SPX_INLINE void run_level(SHARED_LINES lines, int radix, int part, bool is_back) {
    if (radix == 1)
        return;
    EACH_BUTTERFLY(index, POINTS / radix) {
        phasor z[16];
        load_block(lines, index, radix, part, z);
        butterfly(z, radix, part, index, is_back);
        store_block(lines, index, radix, part, z);
    }
    spx_barrier();
}

/* Returns the frequency index of the first point in a block of the last level. */
SPX_INLINE int first_term(unsigned block) {
    const unsigned at = 16 * block;
    return (int)(at / PART_0 +
                 RADIX_0 * (at % PART_0 / PART_1 +
                            RADIX_1 * (at % PART_1 / PART_2 + RADIX_2 * (at % PART_2 / PART_3))));
}

/* Runs the last level, applies the ramp, and starts the inverse. Swapping the real and imaginary
 * parts lets the forward transform serve as the inverse. */
SPX_INLINE void apply_ramp(SHARED_LINES lines, int whole, float fraction) {
    EACH_BUTTERFLY(index, POINTS / 16) {
        phasor z[16];
        load_block(lines, index, 16, 1, z);
        any_dft(z, 16);
        SPX_UNROLL
        for (int k = 0; k < 16; k++) {
            const int term = first_term((unsigned)index / LINES) + k * (LENGTH / 16);
            const phasor moved = times(z[k], shift_ramp(term, LENGTH, whole, fraction));
            z[k] = scaled(phasor_of(moved.im, moved.re), 1.0F / LENGTH);
        }
        any_dft(z, 16);
        store_block(lines, index, 16, 1, z);
    }
    spx_barrier();
}

/* The first launch shifts the rows from `pixels` into `output`, and the second shifts the columns
 * in place. By then a pixel that is not finite has spread to every column, so the second launch
 * sets the image's `poison` to NaN. */
SPX_KERNEL void SPX_GROUP_SIZE(THREADS, 1, 1)
    shift_lines(shift_setup setup, INPUT moves, PIXELS pixels, OUTPUT output, OUTPUT poison) {
    SPX_SHARED float2 lines[POINTS];
    const int image = setup.first + spx_group_id(1), group = spx_group_id(0);
    const int top = image * setup.height + (DOWN ? 0 : 2 * group), pairs = setup.width / 2;
    OUTPUT rows = output + top * setup.width;
    SPX_GLOBAL float2 *columns = (SPX_GLOBAL float2 *)rows + group * LINES;
    setup.input.bytes = PIXEL_BYTES;

    EACH_BUTTERFLY(index, POINTS / RADIX_0) {
        phasor z[16];
        SPX_UNROLL
        for (int k = 0; k < RADIX_0; k++) {
            const int along = index / LINES + k * PART_0;
            z[k] = DOWN ? from_pair(columns[along * pairs + index % LINES])
                        : phasor_of(read_pixel(pixels, setup.input, along, top),
                                    read_pixel(pixels, setup.input, along, top + 1));
        }
        butterfly(z, RADIX_0, PART_0, index, false);
        store_block(lines, index, RADIX_0, PART_0, z);
    }
    spx_barrier();
    run_level(lines, RADIX_1, PART_1, false);
    run_level(lines, RADIX_2, PART_2, false);
    run_level(lines, RADIX_3, PART_3, false);
    INPUT move = moves + image * MOVE_FLOATS + DOWN;
    apply_ramp(lines, (int)move[WHOLE_X], move[FRACTION_X]);
    run_level(lines, RADIX_3, PART_3, true);
    run_level(lines, RADIX_2, PART_2, true);
    run_level(lines, RADIX_1, PART_1, true);

    float spoilt = 0;
    EACH_BUTTERFLY(index, POINTS / RADIX_0) {
        phasor z[16];
        load_block(lines, index, RADIX_0, PART_0, z);
        butterfly(z, RADIX_0, PART_0, index, true);
        spoilt += poison_of(z[0].re + z[0].im);
        SPX_UNROLL
        for (int k = 0; k < RADIX_0; k++) {
            const int along = index / LINES + k * PART_0;
            if (DOWN) {
                columns[along * pairs + index % LINES] = to_pair(phasor_of(z[k].im, z[k].re));
            } else {
                rows[along] = z[k].im;
                rows[LENGTH + along] = z[k].re;
            }
        }
    }
    if (spx_local_id(0) < LINES && (DOWN ? spoilt != 0 : group == 0))
        poison[image] = DOWN ? NAN : 0;
}
