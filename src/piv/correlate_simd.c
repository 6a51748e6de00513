/* Correlates LANES pairs of windows at once, one in each lane of a SIMD vector, so that the FFTs
 * need no shuffles. Two real rows go through one complex FFT, and only the non-negative x
 * frequencies are kept. */
#include "base/simd.h"
#include "piv/host.h"
#include "piv/measurement.h"

typedef vfloat real;
#include "dsp/window_fft.h"

/* The spectrum of a window is stored by x frequency, each a line over y. */
#define HALF_SPECTRUM(size) (((size) / 2 + 1) * LINE_PITCH(size))
#define LINE_PITCH(size) ((size) + 1) /* so that a row does not fall into one cache set */

typedef struct window_sums {
    vfloat count, sum, squares;
} window_sums;

/* Where each lane's window of one frame starts. */
typedef struct window_corners {
    const float *lanes[LANES];
    ptrdiff_t pitch;
} window_corners;

typedef struct plane_ranking {
    vfloat keys[3], squares;
} plane_ranking;

/* One copy of each size keeps the code within the instruction cache. */
static __attribute__((noinline)) void fft16(const phasor *in, phasor *out) {
    window_fft(in, out, 16);
}

static __attribute__((noinline)) void fft32(const phasor *in, phasor *out) {
    window_fft(in, out, 32);
}

static __attribute__((noinline)) void fft64(const phasor *in, phasor *out) {
    window_fft(in, out, 64);
}

VECTOR_INLINE void fft(const phasor *in, phasor *out, int size) {
    (size == 16 ? fft16 : size == 32 ? fft32 : fft64)(in, out);
}

/* Writes one row of every window to every second element of `target`. If `subtracted` is not NULL,
 * its windows are taken off first, times their gains. */
VECTOR_INLINE void gather_row(const window_corners *corners, const window_corners *subtracted,
                              vfloat gains, int y, int size, window_sums *sums, vfloat *target) {
    vfloat sum = {0}, squares = {0};
    vint count = {0};
    for (int x = 0; x < size; x += LANES) {
        vfloat block[LANES];
        SPX_UNROLL
        for (int lane = 0; lane < LANES; lane++) {
            block[lane] = load_pixels(corners->lanes[lane] + y * corners->pitch + x, SPX_F32);
            if (subtracted)
                block[lane] -=
                    gains[lane] *
                    load_pixels(subtracted->lanes[lane] + y * subtracted->pitch + x, SPX_F32);
        }
        transpose(block);
        SPX_UNROLL
        for (int i = 0; i < LANES; i++) {
            const vint present = is_finite(block[i]);
            const vfloat value = only_where(present, block[i]);
            count -= present;
            sum += value;
            squares += value * value;
            target[2 * (x + i)] = value;
        }
    }
    sums->count += to_float(count);
    sums->sum += sum;
    sums->squares += squares;
}

/* A window's rows lie a page or more apart, which is too far for the processor's own
 * prefetching. */
enum { ROWS_AHEAD = 4, FLOATS_PER_LINE = 16 };

VECTOR_INLINE void prefetch_row(const window_corners *corners, int y, int size) {
    for (int x = size - 1; x >= size / 2; x -= FLOATS_PER_LINE) {
        SPX_UNROLL
        for (int lane = 0; lane < LANES; lane++)
            __builtin_prefetch(corners->lanes[lane] + y * corners->pitch + x);
    }
}

/* Leaves twice the spectrum of each row in `spectrum`. */
static window_sums transform_rows(const window_corners *corners, const window_corners *subtracted,
                                  vfloat gains, int size, phasor *spectrum) {
    const int pitch = LINE_PITCH(size);
    window_sums sums = {0};
    for (int y = 0; y < size; y += 2) {
        phasor line[LARGEST_FFT];
        for (int part = 0; part < 2; part++) {
            if (y + ROWS_AHEAD < size)
                prefetch_row(corners, y + part + ROWS_AHEAD, size);
            if (subtracted)
                gather_row(corners, subtracted, gains, y + part, size, &sums,
                           (vfloat *)line + part);
            else /* compiled apart, so that its inner loop has no choice to make */
                gather_row(corners, NULL, gains, y + part, size, &sums, (vfloat *)line + part);
        }
        fft(line, line, size);
        for (int k = 0; k <= size / 2; k++) {
            const phasor own = line[k], mirror = line[-k & (size - 1)];
            spectrum[k * pitch + y] = phasor_of(own.re + mirror.re, own.im - mirror.im);
            spectrum[k * pitch + y + 1] = phasor_of(own.im + mirror.im, mirror.re - own.re);
        }
    }
    return sums;
}

/* Transforms along y, multiplies, and transforms back into `first`. Taking the conjugate of the
 * product lets the forward transform serve for the way back. */
static void correlate_columns(phasor *first, const phasor *second, int size) {
    for (int k = 0; k <= size / 2; k++) {
        phasor a[LARGEST_FFT], b[LARGEST_FFT];
        phasor *line = first + k * LINE_PITCH(size);
        fft(line, a, size);
        fft(second + k * LINE_PITCH(size), b, size);
        for (int i = 0; i < size; i++)
            a[i] = phasor_of(a[i].re * b[i].re + a[i].im * b[i].im,
                             a[i].im * b[i].re - a[i].re * b[i].im);
        if (k == 0)
            a[0] = (phasor){0}; /* takes off the windows' means */
        fft(a, line, size);
    }
}

/* The same, to correlate a window with its own negative. */
static void correlate_with_negative(phasor *spectrum, int size) {
    for (int k = 0; k <= size / 2; k++) {
        phasor a[LARGEST_FFT];
        phasor *line = spectrum + k * LINE_PITCH(size);
        fft(line, a, size);
        for (int i = 0; i < size; i++)
            a[i] = phasor_of(-a[i].re * a[i].re - a[i].im * a[i].im, splat(0));
        if (k == 0)
            a[0] = (phasor){0};
        fft(a, line, size);
    }
}

/* Rows y and y + 1 of the plane come out as the real and imaginary parts of one line. */
static void restore_rows(const phasor *spectrum, int size, phasor *plane) {
    for (int y = 0; y < size; y += 2) {
        phasor line[LARGEST_FFT];
        for (int k = 0; k <= size / 2; k++) {
            const phasor upper = spectrum[k * LINE_PITCH(size) + y];
            const phasor lower = spectrum[k * LINE_PITCH(size) + y + 1];
            line[-k & (size - 1)] = phasor_of(upper.re + lower.im, lower.re - upper.im);
            line[k] = phasor_of(upper.re - lower.im, upper.im + lower.re);
        }
        fft(line, plane + y / 2 * size, size);
    }
}

/* The plane is periodic. Column x of the row is at [2 * x]. */
VECTOR_INLINE const vfloat *plane_row(const phasor *plane, int size, int y) {
    y &= size - 1;
    return (const vfloat *)(plane + y / 2 * size) + y % 2;
}

typedef struct plane_view {
    const phasor *plane;
    int size, lane;
    float unit; /* that makes its values correlation coefficients */
    float loss; /* of overlap, for each pixel of lag */
} plane_view;

SPX_INLINE float height_at(plane_view view, int x, int y) {
    return view.unit * plane_row(view.plane, view.size, y)[2 * (x & (view.size - 1))][view.lane];
}

SPX_INLINE float overlap_at(plane_view view, int axis, int lag) {
    (void)axis;
    return 1 - view.loss * fabs((float)lag);
}

#include "piv/peak.h"

static void highest_of_three(const vfloat *row, int size, vfloat *highest) {
    vfloat left = row[2 * (size - 1)], middle = row[0];
    for (int x = 0; x < size; x++) {
        const vfloat right = row[2 * ((x + 1) & (size - 1))];
        highest[x] = vmax(vmax(left, middle), right);
        left = middle;
        middle = right;
    }
}

/* Returns the point's key if it is a peak, and otherwise 0. A key is the height with the position
 * in its low bits; see PLACE_BITS in peak.h. */
VECTOR_INLINE vint key_if_peak(vfloat above, vfloat left, vfloat middle, vfloat right, vfloat below,
                               vint place) {
    const vint is_peak = (middle > vmax(above, left)) & (middle >= vmax(below, right));
    return is_peak & (((vint)middle & ~PLACE_BITS) | place);
}

/* Two columns are ranked as one, since neighbours cannot both be peaks. */
static plane_ranking scan_plane(const phasor *plane, int size, vfloat unit) {
    vfloat highest[3][LARGEST_FFT]; /* over three columns, for the rows around the current one */
    plane_ranking best = {0};
    vint place = {0};
    highest_of_three(plane_row(plane, size, -1), size, highest[0]);
    highest_of_three(plane_row(plane, size, 0), size, highest[1]);
    for (int y = 0; y < size; y++) {
        const vfloat *row = plane_row(plane, size, y), *above = highest[y % 3];
        vfloat *below = highest[(y + 2) % 3];
        highest_of_three(plane_row(plane, size, y + 1), size, below);
        vfloat left = row[2 * (size - 1)], even = row[0];
        for (int x = 0; x < size; x += 2) {
            const vfloat odd = row[2 * (x + 1)], right = row[2 * ((x + 2) & (size - 1))];
            const vfloat key =
                (vfloat)(key_if_peak(above[x], left, even, odd, below[x], place) |
                         key_if_peak(above[x + 1], even, odd, right, below[x + 1], place + 1));
            best.keys[2] = vmax(best.keys[2], vmin(best.keys[1], key));
            best.keys[1] = vmax(best.keys[1], vmin(best.keys[0], key));
            best.keys[0] = vmax(best.keys[0], key);
            best.squares += (unit * even) * (unit * even) + (unit * odd) * (unit * odd);
            place += 2;
            left = odd;
            even = right;
        }
    }
    return best;
}

/* The windows that one call measures. Spare lanes repeat the last window. */
typedef struct window_batch {
    int count, indices[LANES];
    window_place places[LANES];
    window_corners corners[2];
    vfloat gains;
} window_batch;

static void place_batch(const piv_correlation *job, window_batch *batch) {
    const float *guide = job->guide.handle;
    for (int lane = 0; lane < LANES; lane++) {
        const int index = batch->indices[MIN(lane, batch->count - 1)];
        const window_place where = batch->places[lane] =
            place_window(job->grid, job->kind, guide, index);
        for (int side = 0; side < 2; side++) {
            const device_image *frame = side ? &job->frames.second : &job->frames.first;
            batch->corners[side].pitch = frame->pitch;
            batch->corners[side].lanes[lane] = (const float *)pixel_address(
                frame, SPX_F32, where.corners[side][0], where.corners[side][1]);
        }
        if (job->kind == WINDOWS_OF_CHANGE)
            batch->gains[lane] = plane_of(guide, job->grid, LIST_GAIN)[index];
    }
}

static void correlate_batch(const piv_correlation *job, window_batch *batch, void *scratch) {
    const int size = job->grid.window[0], area = size * size;
    phasor *first = scratch, *second = first + HALF_SPECTRUM(size), *plane = second;
    window_sums sums[2];
    place_batch(job, batch);
    if (job->kind == WINDOWS_OF_CHANGE) {
        sums[0] = sums[1] =
            transform_rows(&batch->corners[0], &batch->corners[1], batch->gains, size, first);
        correlate_with_negative(first, size);
    } else {
        sums[0] = transform_rows(&batch->corners[0], NULL, batch->gains, size, first);
        sums[1] = transform_rows(&batch->corners[1], NULL, batch->gains, size, second);
        correlate_columns(first, second, size);
    }
    restore_rows(first, size, plane);

    float energies[LANES][2];
    vfloat unit;
    for (int lane = 0; lane < LANES; lane++) {
        for (int side = 0; side < 2; side++)
            energies[lane][side] = window_energy(sums[side].count[lane], sums[side].sum[lane],
                                                 sums[side].squares[lane], area);
        const float norm = sqrt(energies[lane][0]) * sqrt(energies[lane][1]);
        unit[lane] = norm > 0 ? 0.25F / (float)area / norm : 0;
        for (int side = 0; side < 2; side++)
            energies[lane][side] = whole_energy(energies[lane][side], sums[side].count[lane], area);
    }
    const plane_ranking best = scan_plane(plane, size, unit);
    const float loss = job->kind == WINDOWS_WARPED ? 0 : 1 / (float)size;
    for (int lane = 0; lane < batch->count; lane++) {
        const plane_view view = {plane, size, lane, unit[lane], loss};
        const float keys[] = {best.keys[0][lane], best.keys[1][lane], best.keys[2][lane]};
        const plane_summary summary =
            summarise_square(view, keys, best.squares[lane] / (float)area, energies[lane], size);
        if (job->kind == WINDOWS_OF_CHANGE)
            store_change(view, &summary, batch->places[lane], job->grid, batch->indices[lane],
                         job->peaks.handle);
        else
            store_window(view, &summary, batch->places[lane], job->grid, batch->indices[lane],
                         job->peaks.handle);
    }
}

static void correlate(const piv_correlation *job, int first_window, int end, void *scratch) {
    window_batch batch = {0};
    for (int index = first_window; index < end; index++) {
        if (!is_window_skipped(job->grid, job->kind, job->guide.handle, index))
            batch.indices[batch.count++] = index;
        if (batch.count == LANES || (batch.count && index == end - 1)) {
            correlate_batch(job, &batch, scratch);
            batch.count = 0;
        }
    }
}

static size_t scratch_bytes(int window) {
    return 2 * sizeof(phasor) * (size_t)HALF_SPECTRUM(window);
}

const piv_correlator ISA_NAME(piv_correlator) = {LANES, scratch_bytes, correlate};
