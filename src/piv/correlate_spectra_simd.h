/* The part of correlate_simd.c that turns windows into their plane of correlations. Two real rows
 * go through one complex FFT, and only the non-negative x frequencies are kept. */
#ifndef SUBPIX_PIV_CORRELATE_SPECTRA_SIMD_H
#define SUBPIX_PIV_CORRELATE_SPECTRA_SIMD_H

#include "dsp/window_fft_simd.h"
#include "piv/correlate_layout.h"
#include "piv/host.h"

/* The spectrum of a window is stored by x frequency, each a line over y. */
#define LINE_PITCH(height) ((height) + 1) /* so that a row does not fall into one cache set */
#define HALF_SPECTRUM(width, height) (((width) / 2 + 1) * LINE_PITCH(height))

/* What is the same for all the windows of a job. */
typedef struct window_form {
    int window[2], width, height; /* the last two of the plane */
    vector_fft *across, *down;
    const float *tables; /* NULL unless the windows are tapered */
} window_form;

/* As tapered_squares() in peak.h takes them. */
typedef struct window_sums {
    vfloat count, sum, squares, cross;
} window_sums;

/* Where each lane's window of one frame starts. */
typedef struct window_corners {
    const float *lanes[LANES];
    ptrdiff_t pitch;
} window_corners;

/* The windows of one frame. If `subtracted` is not NULL, its windows are taken off, times their
 * gains. */
typedef struct window_source {
    const window_corners *corners, *subtracted;
    vfloat gains;
} window_source;

/* Loads LANES columns of a row of every window, from column x on. */
VECTOR_INLINE void load_block(window_source source, int x, int y, vfloat block[LANES]) {
    SPX_UNROLL
    for (int lane = 0; lane < LANES; lane++) {
        block[lane] =
            load_pixels(source.corners->lanes[lane] + y * source.corners->pitch + x, SPX_F32);
        if (source.subtracted)
            block[lane] -= source.gains[lane] * load_pixels(source.subtracted->lanes[lane] +
                                                                y * source.subtracted->pitch + x,
                                                            SPX_F32);
    }
    transpose(block);
}

VECTOR_INLINE vfloat sum_of_squares(const vfloat *values, int count) {
    vfloat sums[4] = {0}; /* which do not wait for each other */
    SPX_UNROLL
    for (int i = 0; i < count; i++)
        sums[i % 4] += values[i] * values[i];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* Weighs `count` pixels and writes them to every second element of `target`. Missing pixels become
 * 0. Few blocks have any, so they are looked for only if the squares are not finite. The sum is
 * left for the transform to give. */
VECTOR_INLINE void take_block(const vfloat *pixels, int count, const float *weights,
                              float row_weight, window_sums *sums, vfloat *target) {
    vfloat values[LANES];
    SPX_UNROLL
    for (int i = 0; i < count; i++)
        values[i] = weights ? pixels[i] * (row_weight * weights[i]) : pixels[i];
    vfloat squares = sum_of_squares(values, count);
    sums->count += (float)count;
    if (lane_bits(~is_finite(squares))) {
        SPX_UNROLL
        for (int i = 0; i < count; i++) {
            sums->count -= only_where(~is_finite(values[i]), splat(1));
            values[i] = only_where(is_finite(values[i]), values[i]);
        }
        squares = sum_of_squares(values, count);
    }
    sums->squares += squares;
    SPX_UNROLL
    for (int i = 0; i < count; i++) {
        if (weights)
            sums->cross += values[i] * (row_weight * weights[i]);
        target[2 * i] = values[i];
    }
}

/* Loads the columns from x to the end of a row, which are fewer than LANES. They are cut from the
 * row's last whole block, if it has one, so that nothing beyond a window is read. */
VECTOR_INLINE const vfloat *load_rest(window_source source, int x, int y, int width,
                                      vfloat block[LANES]) {
    if (width >= LANES) {
        load_block(source, width - LANES, y, block);
        return block + x - (width - LANES);
    }
    for (int lane = 0; lane < LANES; lane++)
        for (int i = 0; i < width; i++)
            block[i][lane] = source.corners->lanes[lane][y * source.corners->pitch + i];
    return block;
}

/* Writes one row of every window to every second element of `target`. */
VECTOR_INLINE void gather_row(window_source source, const float *weights, int y, int width,
                              window_sums *totals, vfloat *target) {
    const float row_weight = weights ? weights[TABLE_LENGTH + y] : 1;
    window_sums sums = *totals;
    int x = 0;
    for (; x + LANES <= width; x += LANES) {
        vfloat block[LANES];
        load_block(source, x, y, block);
        take_block(block, LANES, weights ? weights + x : NULL, row_weight, &sums, target + 2 * x);
    }
    if (x < width) {
        vfloat block[LANES];
        const vfloat *rest = load_rest(source, x, y, width, block);
        for (; x + 4 <= width; x += 4, rest += 4)
            take_block(rest, 4, weights ? weights + x : NULL, row_weight, &sums, target + 2 * x);
        for (; x < width; x++, rest++)
            take_block(rest, 1, weights ? weights + x : NULL, row_weight, &sums, target + 2 * x);
    }
    *totals = sums;
}

/* A window's rows lie a page or more apart, which is too far for the processor's own
 * prefetching. */
enum { ROWS_AHEAD = 4, FLOATS_PER_LINE = 16 };

VECTOR_INLINE void prefetch_row(const window_corners *corners, int y, int width) {
    for (int x = width - 1; x >= width / 2; x -= FLOATS_PER_LINE) {
        SPX_UNROLL
        for (int lane = 0; lane < LANES; lane++)
            __builtin_prefetch(corners->lanes[lane] + y * corners->pitch + x);
    }
}

/* Each kind of row is compiled apart, so that its inner loop has no choice to make. Beyond the
 * window, a row is padded with zeros. */
VECTOR_INLINE void fill_row(const window_form *form, window_source source, int y, window_sums *sums,
                            vfloat *target) {
    const int width = y < form->window[1] ? form->window[0] : 0;
    const window_source plain = {source.corners};
    if (y + ROWS_AHEAD < form->window[1])
        prefetch_row(source.corners, y + ROWS_AHEAD, width);
    if (source.subtracted)
        gather_row(source, NULL, y, width, sums, target);
    else if (form->tables)
        gather_row(plain, form->tables + TABLE_WEIGHTS * TABLE_LENGTH, y, width, sums, target);
    else
        gather_row(plain, NULL, y, width, sums, target);
    for (int x = width; x < form->width; x++)
        target[2 * x] = splat(0);
}

/* Twice the spectrum of each row of one frame's windows, and the sums over each two rows. The rows
 * form a ring, so that the next windows down can keep those that they share. Both frames' windows
 * are then turned alike, which changes nothing in a circular correlation. */
typedef struct row_spectra {
    phasor *terms;
    window_sums sums[LARGEST_FUSED_PLANE / 2];
} row_spectra;

/* Transforms the rows from `first_row` on. The windows' top row lies at `turn` in the ring. */
static void transform_rows(const window_form *form, window_source source, int first_row, int turn,
                           row_spectra *rows) {
    const int width = form->width, pitch = LINE_PITCH(form->height);
    int y = first_row;
    for (; y < form->window[1]; y += 2) {
        const int place = (y + turn) % form->height;
        phasor line[LARGEST_FUSED_PLANE + 1], *terms = rows->terms + place;
        window_sums sums = {0};
        for (int part = 0; part < 2; part++)
            fill_row(form, source, y + part, &sums, (vfloat *)line + part);
        form->across(line, line);
        sums.sum = line[0].re + line[0].im;
        rows->sums[place / 2] = sums;
        line[width] = line[0];
        for (int k = 0; k <= width / 2; k++) {
            const phasor own = line[k], mirror = line[width - k];
            terms[k * pitch] = phasor_of(own.re + mirror.re, own.im - mirror.im);
            terms[k * pitch + 1] = phasor_of(own.im + mirror.im, mirror.re - own.re);
        }
    }
    for (; y < form->height; y++)
        for (int k = 0; k <= width / 2; k++)
            rows->terms[k * pitch + y] = (phasor){0};
}

static window_sums add_up_rows(const window_form *form, const row_spectra *rows) {
    window_sums total = {0};
    for (int i = 0; 2 * i < form->window[1]; i++) {
        total.count += rows->sums[i].count;
        total.sum += rows->sums[i].sum;
        total.squares += rows->sums[i].squares;
        total.cross += rows->sums[i].cross;
    }
    return total;
}

/* A tapered window's mean is known only once its rows are transformed, so it is taken off their
 * spectra. */
static void take_off_mean(const window_form *form, vfloat mean, phasor *spectrum) {
    const float *weights = form->tables + (TABLE_WEIGHTS + 1) * TABLE_LENGTH;
    const float *terms = form->tables + TABLE_SPECTRUM * TABLE_LENGTH;
    for (int k = 0; k <= form->width / 2; k++) {
        const phasor share = phasor_of(2 * terms[k] * mean, 2 * terms[TABLE_LENGTH + k] * mean);
        phasor *line = spectrum + k * LINE_PITCH(form->height);
        for (int y = 0; y < form->window[1]; y++)
            line[y] = minus(line[y], scaled(share, splat(weights[y])));
    }
}

/* Transforms along y, multiplies, and transforms back into `product`, which may be `first`. Taking
 * the conjugate of the product lets the forward transform serve for the way back. Without `second`,
 * the first windows are correlated with their own negatives. */
static void correlate_columns(const window_form *form, const phasor *first, const phasor *second,
                              phasor *product) {
    const int height = form->height;
    for (int k = 0; k <= form->width / 2; k++) {
        phasor a[LARGEST_FUSED_PLANE], b[LARGEST_FUSED_PLANE];
        form->down(first + k * LINE_PITCH(height), a);
        if (second) {
            form->down(second + k * LINE_PITCH(height), b);
            for (int i = 0; i < height; i++)
                a[i] = against(a[i], b[i]);
        } else {
            for (int i = 0; i < height; i++)
                a[i] = phasor_of(-power_of(a[i]), splat(0));
        }
        if (k == 0)
            a[0] = (phasor){0}; /* takes off the windows' means */
        form->down(a, product + k * LINE_PITCH(height));
    }
}

/* Rows y and y + 1 of the plane come out as the real and imaginary parts of one line. */
static void restore_rows(const window_form *form, const phasor *spectrum, phasor *plane) {
    const int width = form->width, pitch = LINE_PITCH(form->height);
    for (int y = 0; y < form->height; y += 2) {
        phasor line[LARGEST_FUSED_PLANE + 1];
        for (int k = 0; k <= width / 2; k++) {
            const phasor upper = spectrum[k * pitch + y], lower = spectrum[k * pitch + y + 1];
            line[width - k] = phasor_of(upper.re + lower.im, lower.re - upper.im);
            line[k] = phasor_of(upper.re - lower.im, upper.im + lower.re);
        }
        form->across(line, plane + y / 2 * width);
    }
}

#endif
