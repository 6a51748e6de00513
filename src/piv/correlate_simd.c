/* Correlates LANES pairs of windows at once, one in each lane, so that no transform shuffles.
 * Two real rows go through one complex FFT, and only the non-negative x frequencies are kept. */
#include "base/simd.h"
#include "piv/host.h"
#include "piv/peak.h"

typedef vfloat real;
#include "dsp/window_fft.h"

/* The spectrum of a window is stored by x frequency, each a line over y. */
#define HALF_SPECTRUM(size) (((size) / 2 + 1) * LINE_PITCH(size))
#define LINE_PITCH(size) ((size) + 1) /* so that a row does not fall into one cache set */

typedef struct window_sums {
    vfloat count, level, sum, squares;
} window_sums;

typedef struct highest_peaks {
    vfloat height, runner_up, place;
} highest_peaks;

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

/* Lane i of the result is the sum of all lanes of rows[i]. */
VECTOR_INLINE vfloat sum_each(vfloat rows[LANES]) {
    transpose(rows);
    vfloat total = rows[0];
    for (int i = 1; i < LANES; i++)
        total += rows[i];
    return total;
}

VECTOR_INLINE window_sums find_levels(const char *const corners[LANES], ptrdiff_t stride,
                                      spx_pixel type, int size) {
    vfloat sums[LANES] = {0}, counts[LANES] = {0};
    for (int y = 0; y < size; y++) {
        SPX_UNROLL
        for (int lane = 0; lane < LANES; lane++) {
            for (int x = 0; x < size; x += LANES) {
                const vfloat pixels = load_pixels(corners[lane] + y * stride + x * (int)type, type);
                const vint present = type == SPX_F32 ? is_finite(pixels) : ~(vint){0};
                sums[lane] += only_where(present, pixels);
                counts[lane] += only_where(present, splat(1));
            }
        }
    }
    const vfloat count = type == SPX_F32 ? sum_each(counts) : splat((float)(size * size));
    return (window_sums){.count = count, .level = sum_each(sums) / count};
}

/* Writes one row of every window, less its level, to every second element of `target`. */
VECTOR_INLINE void gather_row(const char *const corners[LANES], ptrdiff_t offset, spx_pixel type,
                              int size, window_sums *sums, vfloat *target) {
    vfloat sum = {0}, squares = {0};
    for (int x = 0; x < size; x += LANES) {
        vfloat block[LANES];
        SPX_UNROLL
        for (int lane = 0; lane < LANES; lane++)
            block[lane] = load_pixels(corners[lane] + offset + x * (int)type, type);
        transpose(block);
        SPX_UNROLL
        for (int i = 0; i < LANES; i++) {
            vfloat value = block[i] - sums->level;
            if (type == SPX_F32)
                value = only_where(is_finite(block[i]), value);
            sum += value;
            squares += value * value;
            target[2 * (x + i)] = value;
        }
    }
    sums->sum += sum;
    sums->squares += squares;
}

/* Leaves twice the spectrum of each row in `spectrum`. */
VECTOR_INLINE window_sums transform_rows(const piv_pass *pass, const device_image *image,
                                         int first_window, spx_pixel type, phasor *spectrum) {
    const piv_grid grid = pass->grid;
    const int size = grid.window[0], pitch = LINE_PITCH(size);
    const ptrdiff_t stride = (ptrdiff_t)image->pitch * (ptrdiff_t)type;
    const char *corners[LANES];
    for (int lane = 0; lane < LANES; lane++) {
        const int index = MIN(first_window + lane, vector_count(grid) - 1);
        corners[lane] = pixel_address(image, type, window_corner(grid, 0, index % grid.columns),
                                      window_corner(grid, 1, index / grid.columns));
    }
    window_sums sums = find_levels(corners, stride, type, size);
    for (int y = 0; y < size; y += 2) {
        phasor line[LARGEST_FFT];
        for (int part = 0; part < 2; part++)
            gather_row(corners, (y + part) * stride, type, size, &sums, (vfloat *)line + part);
        fft(line, line, size);
        for (int k = 0; k <= size / 2; k++) {
            const phasor own = line[k], mirror = line[-k & (size - 1)];
            spectrum[k * pitch + y] = phasor_of(own.re + mirror.re, own.im - mirror.im);
            spectrum[k * pitch + y + 1] = phasor_of(own.im + mirror.im, mirror.re - own.re);
        }
    }
    return sums;
}

static window_sums transform_any_rows(const piv_pass *pass, const device_image *image,
                                      int first_window, phasor *spectrum) {
    switch (correlated_frames(pass)->type) {
    case SPX_U8:
        return transform_rows(pass, image, first_window, SPX_U8, spectrum);
    case SPX_U16:
        return transform_rows(pass, image, first_window, SPX_U16, spectrum);
    default:
        return transform_rows(pass, image, first_window, SPX_F32, spectrum);
    }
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
            a[0] = (phasor){0}; /* what rounding left of the means */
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

static void highest_of_three(const vfloat *row, int size, vfloat *highest) {
    vfloat left = row[2 * (size - 1)], middle = row[0];
    for (int x = 0; x < size; x++) {
        const vfloat right = row[2 * ((x + 1) & (size - 1))];
        highest[x] = vmax(vmax(left, middle), right);
        left = middle;
        middle = right;
    }
}

static highest_peaks scan_plane(const phasor *plane, int size) {
    vfloat highest[3][LARGEST_FFT]; /* over three columns, for the rows around the current one */
    highest_peaks best = {splat(-INFINITY), splat(-INFINITY), splat(0)};
    vfloat place = {0};
    highest_of_three(plane_row(plane, size, -1), size, highest[0]);
    highest_of_three(plane_row(plane, size, 0), size, highest[1]);
    for (int y = 0; y < size; y++) {
        const vfloat *row = plane_row(plane, size, y), *above = highest[y % 3];
        vfloat *below = highest[(y + 2) % 3];
        highest_of_three(plane_row(plane, size, y + 1), size, below);
        vfloat left = row[2 * (size - 1)], middle = row[0];
        for (int x = 0; x < size; x++) {
            const vfloat right = row[2 * ((x + 1) & (size - 1))];
            const vint is_peak =
                (middle > vmax(above[x], left)) & (middle >= vmax(below[x], right));
            const vfloat height = only_where(is_peak, middle); /* no peak under 0 matters */
            best.runner_up = vmax(best.runner_up, vmin(best.height, height));
            best.place = choose(height > best.height, place, best.place);
            best.height = vmax(best.height, height);
            place += 1;
            left = middle;
            middle = right;
        }
    }
    return best;
}

static float energy_in_lane(const window_sums *sums, int lane, int size) {
    return window_energy(sums->count[lane], sums->level[lane], sums->sum[lane], sums->squares[lane],
                         size * size);
}

static void correlate(const piv_pass *pass, int first_window, void *scratch) {
    const int size = pass->grid.window[0], last = size - 1;
    const piv_frames *frames = correlated_frames(pass);
    phasor *first = scratch, *second = first + HALF_SPECTRUM(size), *plane = second;
    const window_sums a = transform_any_rows(pass, &frames->first, first_window, first);
    const window_sums b = transform_any_rows(pass, &frames->second, first_window, second);
    correlate_columns(first, second, size);
    restore_rows(first, size, plane);
    const highest_peaks best = scan_plane(plane, size);

    for (int lane = 0; lane < MIN(LANES, vector_count(pass->grid) - first_window); lane++) {
        const float norm =
            sqrt(energy_in_lane(&a, lane, size)) * sqrt(energy_in_lane(&b, lane, size));
        const float unit = norm > 0 ? 0.25F / (float)(size * size) / norm : 0;
        const int x = (int)best.place[lane] % size, y = (int)best.place[lane] / size;
        const piv_peak peak = {
            .column = x,
            .row = y,
            .height = unit * best.height[lane],
            .left = unit * plane_row(plane, size, y)[2 * ((x - 1) & last)][lane],
            .right = unit * plane_row(plane, size, y)[2 * ((x + 1) & last)][lane],
            .above = unit * plane_row(plane, size, y - 1)[2 * x][lane],
            .below = unit * plane_row(plane, size, y + 1)[2 * x][lane],
            .runner_up = unit * best.runner_up[lane],
        };
        store_measurement(peak, pass->grid, first_window + lane, pass->is_first,
                          pass->predictor.handle, pass->raw.handle);
    }
}

static size_t scratch_bytes(int window) {
    return 2 * sizeof(phasor) * (size_t)HALF_SPECTRUM(window);
}

const piv_correlator ISA_NAME(piv_correlator) = {LANES, scratch_bytes, correlate};
