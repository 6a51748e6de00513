/* Correlates pairs of windows, from pixels to vectors in one kernel. Built with WINDOW,
 * WINDOWS_PER_GROUP and PIXEL_BYTES.
 *
 * A window has WINDOW threads. Each holds one line of it in registers, transforms that line, and
 * swaps columns for rows with the others through local memory. With z = a + i reversed(b), the
 * imaginary part of z convolved with itself is twice the correlation of a and b. That needs only
 * the square of z's spectrum, so no thread needs another's frequencies. */
typedef float real;

#include "device/pixel.cl"
#include "dsp/window_fft.h"
#include "piv/peak.h"

#define GROUP_SIZE (WINDOWS_PER_GROUP * WINDOW)
#define PITCH (WINDOW + 4) /* so that rows move four floats at once, each in its own banks */
#define WRAPPED(index) ((index) & (WINDOW - 1))

/* What the threads of one window share. */
typedef struct __attribute__((aligned(16))) workspace {
    float tile[WINDOW * PITCH];
    float totals[4];
    float height[WINDOW], runner_up[WINDOW];
    int place[WINDOW];
    float padding[12]; /* two 16 px windows of one warp then lie 16 banks apart */
} workspace;

SPX_INLINE bool is_present(float value) {
    return PIXEL_BYTES < 4 || fabs(value) < INFINITY;
}

/* Replaces each thread's four values by their sums over the window. */
SPX_INLINE void sum_over_window(float *values, SPX_LOCAL workspace *shared, int line) {
    SPX_UNROLL
    for (int i = 0; i < 4; i++)
        shared->tile[i * PITCH + line] = values[i];
    spx_barrier();
    if (line < 4) {
        float total = 0;
        SPX_UNROLL
        for (int i = 0; i < WINDOW; i++)
            total += shared->tile[line * PITCH + i];
        shared->totals[line] = total;
    }
    spx_barrier();
    SPX_UNROLL
    for (int i = 0; i < 4; i++)
        values[i] = shared->totals[i];
}

/* Few lines have missing pixels, so only those that do go through these two. */
SPX_INLINE void add_present(const phasor *z, float *levels) {
    levels[0] = levels[1] = levels[2] = levels[3] = 0;
    SPX_UNROLL
    for (int i = 0; i < WINDOW; i++) {
        if (is_present(z[i].re)) {
            levels[0] += z[i].re;
            levels[1] += 1;
        }
        if (is_present(z[i].im)) {
            levels[2] += z[i].im;
            levels[3] += 1;
        }
    }
}

SPX_INLINE void fill_gaps(phasor *z, float level_a, float level_b) {
    SPX_UNROLL
    for (int i = 0; i < WINDOW; i++)
        z[i] = phasor_of(is_present(z[i].re) ? z[i].re : level_a,
                         is_present(z[i].im) ? z[i].im : level_b);
}

/* Gives both windows a mean of 0 and an energy of 1, so that a bright or unequal background cancels
 * before the transform and not in it. Missing pixels become 0. If either window has no signal,
 * both become 0 or NaN, and their plane has no peak. */
SPX_INLINE void normalise(phasor *z, SPX_LOCAL workspace *shared, int line) {
    float levels[4] = {0, WINDOW, 0, WINDOW}; /* sum and count, of each window */
    SPX_UNROLL
    for (int i = 0; i < WINDOW; i++) {
        levels[0] += z[i].re;
        levels[2] += z[i].im;
    }
    const bool has_gaps = !is_present(levels[0] + levels[2]);
    if (has_gaps)
        add_present(z, levels);
    sum_over_window(levels, shared, line);
    const float level_a = levels[0] / levels[1], level_b = levels[2] / levels[3];
    if (has_gaps)
        fill_gaps(z, level_a, level_b);

    float moments[4] = {0, 0, 0, 0}; /* sum and sum of squares, of each */
    SPX_UNROLL
    for (int i = 0; i < WINDOW; i++) {
        z[i] = phasor_of(z[i].re - level_a, z[i].im - level_b);
        moments[0] += z[i].re;
        moments[1] += z[i].re * z[i].re;
        moments[2] += z[i].im;
        moments[3] += z[i].im * z[i].im;
    }
    sum_over_window(moments, shared, line);
    const float energy_a =
        window_energy(levels[1], level_a, moments[0], moments[1], WINDOW * WINDOW);
    const float energy_b =
        window_energy(levels[3], level_b, moments[2], moments[3], WINDOW * WINDOW);
    const bool has_signal = energy_a > 0 && energy_b > 0;
    const float gain_a = has_signal ? rsqrt(energy_a) : 0,
                gain_b = has_signal ? rsqrt(energy_b) : 0;
    SPX_UNROLL
    for (int i = 0; i < WINDOW; i++)
        z[i] = phasor_of(z[i].re * gain_a, z[i].im * gain_b);
}

/* Real and imaginary parts go through the tile in turn, which halves its size. */
SPX_INLINE void transpose(phasor *z, SPX_LOCAL float *tile, int line) {
    SPX_UNROLL
    for (int i = 0; i < WINDOW; i++)
        tile[i * PITCH + line] = z[i].re;
    spx_barrier();
    SPX_UNROLL
    for (int i = 0; i < WINDOW; i++) {
        z[i].re = tile[line * PITCH + i];
        tile[line * PITCH + i] = z[i].im;
    }
    spx_barrier();
    SPX_UNROLL
    for (int i = 0; i < WINDOW; i++)
        z[i].im = tile[i * PITCH + line];
}

/* Leaves the correlation at displacement (x, y) in tile[y][x], in units of 1 / (2 WINDOW^2). The
 * way back uses the forward transform too, which puts displacement d at index d + 1. */
SPX_INLINE void correlate_windows(phasor *z, SPX_LOCAL float *tile, int line) {
    window_fft(z, z, WINDOW);
    transpose(z, tile, line);
    window_fft(z, z, WINDOW);
    SPX_UNROLL
    for (int i = 0; i < WINDOW; i++)
        z[i] = phasor_of(z[i].re * z[i].re - z[i].im * z[i].im, 2 * z[i].re * z[i].im);
    if (line == 0)
        z[0] = phasor_of(0, 0); /* what rounding left of the means */
    window_fft(z, z, WINDOW);
    transpose(z, tile, line);
    window_fft(z, z, WINDOW);
    spx_barrier();
    SPX_UNROLL
    for (int i = 0; i < WINDOW; i++)
        tile[WRAPPED(i - 1) * PITCH + WRAPPED(line - 1)] = z[i].im;
    spx_barrier();
}

/* Finds the two highest peaks of one column of the plane. */
SPX_INLINE void scan_column(SPX_LOCAL workspace *shared, int x) {
    SPX_LOCAL const float *lefts = shared->tile + WRAPPED(x - 1), *middles = shared->tile + x,
                          *rights = shared->tile + WRAPPED(x + 1);
    const int last = (WINDOW - 1) * PITCH;
    float above = fmax(fmax(lefts[last], middles[last]), rights[last]);
    float left = lefts[0], middle = middles[0], right = rights[0];
    float own_row = fmax(fmax(left, middle), right);
    float height = -INFINITY, runner_up = -INFINITY;
    int row = 0;
    SPX_UNROLL
    for (int y = 0; y < WINDOW; y++) {
        const int next = WRAPPED(y + 1) * PITCH;
        const float next_left = lefts[next], next_middle = middles[next], next_right = rights[next];
        const float below = fmax(fmax(next_left, next_middle), next_right);
        if (middle > above && middle > left && middle >= right && middle >= below) {
            runner_up = fmax(runner_up, fmin(height, middle));
            row = middle > height ? y : row;
            height = fmax(height, middle);
        }
        above = own_row;
        own_row = below;
        left = next_left;
        middle = next_middle;
        right = next_right;
    }
    shared->height[x] = height;
    shared->runner_up[x] = runner_up;
    shared->place[x] = row * WINDOW + x;
}

/* Leaves the plane's two highest peaks in the entries of column 0. */
SPX_INLINE void merge_columns(SPX_LOCAL workspace *shared, int line) {
    SPX_UNROLL
    for (int gap = WINDOW / 2; gap > 0; gap /= 2) {
        spx_barrier();
        if (line < gap) {
            const float own = shared->height[line], other = shared->height[line + gap];
            shared->runner_up[line] = fmax(fmax(shared->runner_up[line], fmin(own, other)),
                                           shared->runner_up[line + gap]);
            if (other > own) {
                shared->height[line] = other;
                shared->place[line] = shared->place[line + gap];
            }
        }
    }
}

SPX_INLINE piv_peak read_peak(SPX_LOCAL const workspace *shared) {
    const float unit = 0.5F / (WINDOW * WINDOW);
    const int x = shared->place[0] % WINDOW, y = shared->place[0] / WINDOW;
    const piv_peak peak = {x,
                           y,
                           unit * shared->height[0],
                           unit * shared->tile[y * PITCH + WRAPPED(x - 1)],
                           unit * shared->tile[y * PITCH + WRAPPED(x + 1)],
                           unit * shared->tile[WRAPPED(y - 1) * PITCH + x],
                           unit * shared->tile[WRAPPED(y + 1) * PITCH + x],
                           unit * shared->runner_up[0]};
    return peak;
}

SPX_KERNEL SPX_GROUP_SIZE(GROUP_SIZE, 1, 1) void correlate(
    SPX_GLOBAL const pixel *SPX_RESTRICT first, spx_u64 first_offset, int first_pitch,
    SPX_GLOBAL const pixel *SPX_RESTRICT second, spx_u64 second_offset, int second_pitch,
    piv_grid grid, int is_first, SPX_GLOBAL const float *predictor, SPX_GLOBAL float *raw) {
    SPX_SHARED workspace workspaces[WINDOWS_PER_GROUP];
    SPX_LOCAL workspace *shared = &workspaces[spx_local_id(0) / WINDOW];
    const int line = spx_local_id(0) % WINDOW;
    const int group_start = spx_group_id(0) * WINDOWS_PER_GROUP;

    /* Threads past the last window repeat it, as all must reach every barrier. */
    const int window = min(group_start + spx_local_id(0) / WINDOW, vector_count(grid) - 1);
    const int left = window_corner(grid, 0, window % grid.columns),
              top = window_corner(grid, 1, window / grid.columns);
    first += first_offset + (top * first_pitch + left + line);
    second += second_offset + (top * second_pitch + left + WINDOW - 1 - line);
    phasor z[WINDOW];
    SPX_UNROLL
    for (int y = 0; y < WINDOW; y++) {
        z[y].re = first[y * first_pitch];
        z[WINDOW - 1 - y].im = second[y * second_pitch];
    }

    normalise(z, shared, line);
    correlate_windows(z, shared->tile, line);
    scan_column(shared, line);
    merge_columns(shared, line);

    /* Neighbouring threads fit all the group's peaks, in the time that one takes. */
    spx_barrier();
    const int own = spx_local_id(0), index = group_start + own;
    if (own < WINDOWS_PER_GROUP && index < vector_count(grid))
        store_measurement(read_peak(&workspaces[own]), grid, index, is_first, predictor, raw);
}
