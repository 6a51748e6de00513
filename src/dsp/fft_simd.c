/* The host's whole-image FFT. It copies several rows or columns into a line that stays in cache,
 * one in each lane of a SIMD vector, and transforms them together. */
#include <stdlib.h>

#include "dsp/fft_host.h"
#include "dsp/line_fft.h"

enum {
    ROWS_AHEAD = 16,
    FLOATS_AHEAD = 64,
    LINE_FLOATS = 16 /* of a cache */,
    TERMS_AT_ONCE = LANES / 2
};

/* Two real rows go through a lane, as its real and imaginary parts. NULL stands for none. */
typedef struct lane_rows {
    float *pixels[2][LANES], *terms[2][LANES];
} lane_rows;

/* Loads the first `count` floats, and zeros after them. `count` may be 0 or more than LANES. */
VECTOR_INLINE vfloat load_some(const float *source, int count) {
    if (count >= LANES)
        return load_pixels(source, SPX_F32);
    vfloat part = {0};
    memcpy(&part, source, sizeof(float) * (size_t)MAX(count, 0));
    return part;
}

VECTOR_INLINE void store_some(float *target, int count, vfloat value) {
    if (count >= LANES)
        store_floats(target, value);
    else
        memcpy(target, &(vfloat[]){value}, sizeof(float) * (size_t)MAX(count, 0));
}

static void read_last(float *const rows[LANES], int start, int end, vfloat block[LANES]) {
    for (int lane = 0; lane < LANES; lane++)
        block[lane] = rows[lane] ? load_some(rows[lane] + start, end - start) : splat(0);
    transpose(block);
}

/* block[i] is float `start` + i of each row, or 0 from `end` on. */
VECTOR_INLINE void read_across(float *const rows[LANES], int start, int end, vfloat block[LANES]) {
    if (end - start < LANES) {
        read_last(rows, start, end, block);
        return;
    }
    SPX_UNROLL
    for (int lane = 0; lane < LANES; lane++) {
        block[lane] = rows[lane] ? load_pixels(rows[lane] + start, SPX_F32) : splat(0);
        __builtin_prefetch(
            (void *)((uintptr_t)rows[lane] + sizeof(float) * (size_t)(start + FLOATS_AHEAD)));
    }
    transpose(block);
}

VECTOR_INLINE void write_across(float *const rows[LANES], int start, int end, vfloat block[LANES]) {
    transpose(block);
    SPX_UNROLL
    for (int lane = 0; lane < LANES; lane++) {
        if (rows[lane]) {
            store_some(rows[lane] + start, end - start, block[lane]);
            __builtin_prefetch(rows[lane] + MIN(start + FLOATS_AHEAD, end));
        }
    }
}

static void forward_rows(const fft_job *job, const lane_rows *rows, phasor *line) {
    const int width = job->spec.width, *places = job->across->places;
    for (int part = 0; part < 2; part++) {
        for (int x = 0; x < width; x += LANES) {
            vfloat block[LANES];
            read_across(rows->pixels[part], x, width, block);
            SPX_UNROLL
            for (int i = 0; i < LANES; i++)
                *(part ? &line[x + i].im : &line[x + i].re) = block[i];
        }
    }
    line_fft(job->across, line);
    for (int first = 0; first < job->columns; first += TERMS_AT_ONCE) {
        vfloat upper[LANES], lower[LANES];
        SPX_UNROLL
        for (int i = 0; i < TERMS_AT_ONCE; i++) {
            const int k = MIN(first + i, width / 2);
            const phasor own = line[places[k]], mirror = line[places[k ? width - k : 0]];
            upper[2 * i] = 0.5F * (own.re + mirror.re);
            upper[2 * i + 1] = 0.5F * (own.im - mirror.im);
            lower[2 * i] = 0.5F * (own.im + mirror.im);
            lower[2 * i + 1] = 0.5F * (mirror.re - own.re);
        }
        write_across(rows->terms[0], 2 * first, 2 * spectrum_width(width), upper);
        write_across(rows->terms[1], 2 * first, 2 * spectrum_width(width), lower);
    }
}

/* The terms at frequency 0 and at Nyquist are their own conjugates, so only their real parts
 * count. */
static void inverse_rows(const fft_job *job, const lane_rows *rows, phasor *line) {
    const int width = job->spec.width, terms = spectrum_width(width), *places = job->across->places;
    for (int first = 0; first < terms; first += TERMS_AT_ONCE) {
        vfloat upper[LANES], lower[LANES];
        read_across(rows->terms[0], 2 * first, 2 * terms, upper);
        read_across(rows->terms[1], 2 * first, 2 * terms, lower);
        SPX_UNROLL
        for (int i = 0; i < TERMS_AT_ONCE; i++) {
            const int k = first + i;
            const phasor a = {upper[2 * i], upper[2 * i + 1]}, b = {lower[2 * i], lower[2 * i + 1]};
            if (k == 0 || 2 * k == width) {
                line[k] = phasor_of(b.re, a.re);
            } else if (k < terms) {
                line[k] = phasor_of(b.re + a.im, a.re - b.im);
                line[width - k] = phasor_of(b.re - a.im, a.re + b.im);
            }
        }
    }
    line_fft(job->across, line);
    for (int part = 0; part < 2; part++) {
        for (int x = 0; x < width; x += LANES) {
            vfloat block[LANES];
            SPX_UNROLL
            for (int i = 0; i < LANES; i++) {
                const phasor *point = &line[places[MIN(x + i, width - 1)]];
                block[i] = part ? point->re : point->im;
            }
            write_across(rows->pixels[part], x, width, block);
        }
    }
}

static void transform_rows(const fft_job *job, int first_pair, void *line) {
    const fft_spec spec = job->spec;
    lane_rows rows = {0};
    for (int lane = 0; lane < MIN(LANES, row_pairs(spec) * spec.batch - first_pair); lane++) {
        const div_t pair = div(first_pair + lane, row_pairs(spec));
        for (int part = 0; part < MIN(2, spec.height - 2 * pair.rem); part++) {
            const ptrdiff_t row = (ptrdiff_t)pair.quot * spec.height + 2 * pair.rem + part;
            rows.pixels[part][lane] = job->pixels + row * spec.width;
            rows.terms[part][lane] = job->spectra + row * 2 * spectrum_width(spec.width);
        }
    }
    (job->inverse ? inverse_rows : forward_rows)(job, &rows, line);
}

/* The block's rows are too far apart for the processor's own prefetching. */
VECTOR_INLINE void prefetch_row(const float *row) {
    for (int i = 0; i < 2 * LANES; i += LINE_FLOATS)
        __builtin_prefetch(row + i, 0, 2);
    __builtin_prefetch(row + 2 * LANES - 1, 0, 2);
}

static void transform_columns(const fft_job *job, int image, int first_column, void *memory) {
    const int height = job->spec.height, *places = job->down->places;
    const ptrdiff_t pitch = 2 * spectrum_width(job->spec.width);
    const int count = (int)pitch - 2 * first_column;
    float *block = job->spectra + image * pitch * height + 2 * first_column;
    phasor *line = memory;
    for (int y = 0; y < height; y++) {
        const float *row = block + y * pitch;
        prefetch_row(block + MIN(y + ROWS_AHEAD, height - 1) * pitch);
        vfloat parts[2] = {load_some(row, count), load_some(row + LANES, count - LANES)};
        unzip(parts);
        line[y] = job->inverse ? phasor_of(parts[1], parts[0]) : phasor_of(parts[0], parts[1]);
    }
    line_fft(job->down, line);
    for (int y = 0; y < height; y++) {
        const phasor term = job->inverse ? swapped(line[places[y]]) : line[places[y]];
        prefetch_row(block + MIN(y + ROWS_AHEAD, height - 1) * pitch);
        vfloat parts[2] = {term.re, term.im};
        zip(parts);
        store_some(block + y * pitch, count, parts[0]);
        store_some(block + y * pitch + LANES, count - LANES, parts[1]);
    }
}

static void transform_filter(line_plan *plan, void *memory) {
    const line_plan *longer = plan->longer;
    phasor *line = memory;
    for (int i = 0; i < longer->length; i++)
        line[i] = phasor_of(splat(plan->filter[i].re), splat(plan->filter[i].im));
    line_fft(longer, line);
    for (int i = 0; i < longer->length; i++)
        plan->filter[i] = (rotation){line[longer->places[i]].re[0], line[longer->places[i]].im[0]};
}

const fft_passes ISA_NAME(fft_passes) = {LANES, transform_filter, transform_rows,
                                         transform_columns};
