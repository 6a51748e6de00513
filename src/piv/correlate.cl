/* Correlates pairs of windows, from pixels to vectors in one kernel. Built with WINDOW,
 * WINDOWS_PER_GROUP and OF_CHANGE, which is 1 for WINDOWS_OF_CHANGE.
 *
 * A window has WINDOW threads. Each holds one line of it in registers, transforms that line, and
 * swaps columns for rows with the others through local memory. With z = a + i reversed(b), the
 * imaginary part of z convolved with itself is twice the correlation of a and b. That needs only
 * the square of z's spectrum, so no thread needs another's frequencies. */
typedef float real;

#include "dsp/window_fft.h"

#define GROUP_SIZE (WINDOWS_PER_GROUP * WINDOW)
/* The padding lets rows move four floats at once, without bank conflicts. */
#define PITCH (WINDOW + 4)
#define WRAPPED(index) ((index) & (WINDOW - 1))
#define UNIT (0.5F / (WINDOW * WINDOW)) /* scales a finished plane to correlation coefficients */

/* On NVIDIA's cards the forward and inverse transforms share one copy of their code, in a loop,
 * since fetching a second copy costs more than looping. PoCL needs loops with barriers unrolled. */
#if defined(__CUDACC__) || defined(__NV_CL_C_VERSION)
#define ONE_COPY SPX_NO_UNROLL
#else
#define ONE_COPY SPX_UNROLL
#endif

enum { SUM, SQUARES, MISSING, MOMENTS };

/* What the threads of one window share. */
typedef struct __attribute__((aligned(16))) workspace {
    float tile[WINDOW * PITCH];
    float totals[2 * MOMENTS];
    float keys[3][WINDOW], squares[WINDOW];
    float padding[8]; /* two 16 px windows of one warp then lie 16 banks apart */
} workspace;

typedef struct plane_view {
    SPX_LOCAL const float *tile;
    float loss; /* the share of the overlap that is lost for each pixel of lag */
} plane_view;

SPX_INLINE float height_at(plane_view plane, int x, int y) {
    return UNIT * plane.tile[WRAPPED(y) * PITCH + WRAPPED(x)];
}

SPX_INLINE float overlap_at(plane_view plane, int axis, int lag) {
    return 1 - plane.loss * fabs((float)lag);
}

#include "piv/peak.h"

SPX_INLINE bool is_present(float value) {
    return fabs(value) < INFINITY;
}

SPX_INLINE void add_moments(const phasor *z, float *moments) {
    moments[SUM] = moments[SQUARES] = moments[MOMENTS + SUM] = moments[MOMENTS + SQUARES] = 0;
    SPX_UNROLL
    for (int i = 0; i < WINDOW; i++) {
        moments[SUM] += z[i].re;
        moments[SQUARES] += z[i].re * z[i].re;
        moments[MOMENTS + SUM] += z[i].im;
        moments[MOMENTS + SQUARES] += z[i].im * z[i].im;
    }
}

/* Counts the missing pixels and sets them to 0. Few lines have any, so the others skip this. */
SPX_INLINE void fill_gaps(phasor *z, float *moments) {
    SPX_UNROLL
    for (int i = 0; i < WINDOW; i++) {
        moments[MISSING] += is_present(z[i].re) ? 0 : 1;
        moments[MOMENTS + MISSING] += is_present(z[i].im) ? 0 : 1;
        z[i] = phasor_of(is_present(z[i].re) ? z[i].re : 0, is_present(z[i].im) ? z[i].im : 0);
    }
}

SPX_INLINE float present_in(SPX_LOCAL const workspace *shared, int side) {
    return WINDOW * WINDOW - shared->totals[side * MOMENTS + MISSING];
}

SPX_INLINE float energy_of(SPX_LOCAL const workspace *shared, int side) {
    SPX_LOCAL const float *totals = shared->totals + side * MOMENTS;
    return window_energy(present_in(shared, side), totals[SUM], totals[SQUARES], WINDOW * WINDOW);
}

/* Gives both windows an energy of 1. Missing pixels become 0, which is the level of a flattened
 * frame. If either window has no signal, both become 0 or NaN, and their plane has no peak. */
SPX_INLINE void normalise(phasor *z, SPX_LOCAL workspace *shared, int line) {
    float moments[2 * MOMENTS] = {0};
    add_moments(z, moments);
    if (!is_present(moments[SUM] + moments[MOMENTS + SUM])) {
        fill_gaps(z, moments);
        add_moments(z, moments);
    }
    SPX_UNROLL
    for (int i = 0; i < 2 * MOMENTS; i++)
        shared->tile[i * PITCH + line] = moments[i];
    spx_barrier();
    if (line < 2 * MOMENTS) {
        float total = 0;
        SPX_UNROLL
        for (int i = 0; i < WINDOW; i++)
            total += shared->tile[line * PITCH + i];
        shared->totals[line] = total;
    }
    spx_barrier();
    const float energy_a = energy_of(shared, 0), energy_b = energy_of(shared, 1);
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

SPX_INLINE void square_spectrum(phasor *z, int line) {
    SPX_UNROLL
    for (int i = 0; i < WINDOW; i++)
        z[i] = phasor_of(z[i].re * z[i].re - z[i].im * z[i].im, 2 * z[i].re * z[i].im);
    if (line == 0)
        z[0] = phasor_of(0, 0); /* takes off the windows' means */
}

/* Leaves the correlation at displacement (x, y) in tile[y][x], in units of UNIT. The
 * way back uses the forward transform too, which puts displacement d at index d + 1. */
SPX_INLINE void correlate_windows(phasor *z, SPX_LOCAL float *tile, int line) {
    ONE_COPY
    for (int way = 0; way < 2; way++) {
        window_fft(z, z, WINDOW);
        transpose(z, tile, line);
        window_fft(z, z, WINDOW);
        if (way == 0)
            square_spectrum(z, line);
    }
    spx_barrier();
    SPX_UNROLL
    for (int i = 0; i < WINDOW; i++)
        tile[WRAPPED(i - 1) * PITCH + WRAPPED(line - 1)] = z[i].im;
    spx_barrier();
}

/* Keeps the three highest of `keys` and `key`, in order. A key is a peak's height with its position
 * in the low bits; see PLACE_BITS in peak.h. */
SPX_INLINE void rank_key(float *keys, float key) {
    keys[2] = fmax(keys[2], fmin(keys[1], key));
    keys[1] = fmax(keys[1], fmin(keys[0], key));
    keys[0] = fmax(keys[0], key);
}

/* Finds the three highest peaks of one column of the plane, and its sum of squares. */
SPX_INLINE void scan_column(SPX_LOCAL const float *tile, int x, float *keys, float *squares) {
    SPX_LOCAL const float *lefts = tile + WRAPPED(x - 1), *middles = tile + x,
                          *rights = tile + WRAPPED(x + 1);
    const int last = (WINDOW - 1) * PITCH;
    float above = fmax(fmax(lefts[last], middles[last]), rights[last]);
    float left = lefts[0], middle = middles[0], right = rights[0];
    float own_row = fmax(fmax(left, middle), right), key = 0;
    SPX_UNROLL
    for (int y = 0; y < WINDOW; y++) {
        const int next = WRAPPED(y + 1) * PITCH;
        const float next_left = lefts[next], next_middle = middles[next], next_right = rights[next];
        const float below = fmax(fmax(next_left, next_middle), next_right);
        *squares += middle * middle;
        if (middle > above && middle > left && middle >= right && middle >= below)
            key = spx_bits_float((spx_float_bits(middle) & ~PLACE_BITS) | (y * WINDOW + x));
        if (y % 2) { /* two adjacent rows cannot both have a peak */
            rank_key(keys, key);
            key = 0;
        }
        above = own_row;
        own_row = below;
        left = next_left;
        middle = next_middle;
        right = next_right;
    }
}

/* Leaves the plane's three highest peaks and its sum of squares in the entries of column 0. */
SPX_INLINE void summarise_plane(SPX_LOCAL workspace *shared, int line) {
    float keys[3] = {0, 0, 0}, squares = 0;
    scan_column(shared->tile, line, keys, &squares);
    SPX_UNROLL
    for (int gap = WINDOW / 2; gap >= 0; gap = gap ? gap / 2 : -1) {
        if (line >= gap && line < max(2 * gap, 1)) {
            SPX_UNROLL
            for (int i = 0; i < 3; i++)
                shared->keys[i][line] = keys[i];
            shared->squares[line] = squares;
        }
        spx_barrier();
        if (line < gap) {
            SPX_UNROLL
            for (int i = 0; i < 3; i++)
                rank_key(keys, shared->keys[i][line + gap]);
            squares += shared->squares[line + gap];
        }
    }
}

SPX_INLINE void store_result(SPX_LOCAL const workspace *shared, piv_grid grid, int kind,
                             SPX_GLOBAL const float *guide, int index, SPX_GLOBAL float *peaks) {
    const plane_view plane = {shared->tile, kind == WINDOWS_WARPED ? 0 : 1.0F / WINDOW};
    const float keys[3] = {shared->keys[0][0], shared->keys[1][0], shared->keys[2][0]};
    float energies[2];
    SPX_UNROLL
    for (int side = 0; side < 2; side++)
        energies[side] =
            whole_energy(energy_of(shared, side), present_in(shared, side), WINDOW * WINDOW);
    const plane_summary summary = summarise_square(
        plane, keys, shared->squares[0] * (UNIT * UNIT / (WINDOW * WINDOW)), energies, WINDOW);
    const window_place where = place_window(grid, kind, guide, index);
    if (OF_CHANGE)
        store_change(plane, &summary, where, grid, index, peaks);
    else
        store_window(plane, &summary, where, grid, index, peaks);
}

SPX_INLINE bool is_group_skipped(piv_grid grid, int kind, SPX_GLOBAL const float *guide,
                                 int group_start) {
    bool is_skipped = true;
    SPX_UNROLL
    for (int i = 0; i < WINDOWS_PER_GROUP; i++)
        is_skipped &=
            is_window_skipped(grid, kind, guide, min(group_start + i, vector_count(grid) - 1));
    return is_skipped;
}

SPX_KERNEL SPX_GROUP_SIZE(GROUP_SIZE, 1, 1) void correlate(
    SPX_GLOBAL const float *SPX_RESTRICT first, spx_u64 first_offset, int first_pitch,
    SPX_GLOBAL const float *SPX_RESTRICT second, spx_u64 second_offset, int second_pitch,
    piv_grid grid, int kind, SPX_GLOBAL const float *SPX_RESTRICT guide, SPX_GLOBAL float *peaks) {
    SPX_SHARED workspace workspaces[WINDOWS_PER_GROUP];
    SPX_LOCAL workspace *shared = &workspaces[spx_local_id(0) / WINDOW];
    const int line = spx_local_id(0) % WINDOW;
    const int group_start = spx_group_id(0) * WINDOWS_PER_GROUP;
    /* The group's first threads fit one window's peaks each, side by side, which takes no longer
     * than fitting one. */
    const int fitted = group_start + spx_local_id(0);
    const bool fits = spx_local_id(0) < WINDOWS_PER_GROUP && fitted < vector_count(grid);
    if (is_group_skipped(grid, kind, guide, group_start))
        return;

    /* Threads past the last window repeat it, as all must reach every barrier. */
    const int window = min(group_start + spx_local_id(0) / WINDOW, vector_count(grid) - 1);
    const window_place where = place_window(grid, kind, guide, window);
    first += first_offset + (where.corners[0][1] * first_pitch + where.corners[0][0]);
    second += second_offset + (where.corners[1][1] * second_pitch + where.corners[1][0]);
    const int mirror = WINDOW - 1 - line;
    const float gain = OF_CHANGE ? plane_of(guide, grid, LIST_GAIN)[window] : 0;
    phasor z[WINDOW];
    SPX_UNROLL
    for (int y = 0; y < WINDOW; y++) {
        SPX_GLOBAL const float *a = first + y * first_pitch, *b = second + y * second_pitch;
        z[y].re = OF_CHANGE ? a[line] - gain * b[line] : a[line];
        z[WINDOW - 1 - y].im = OF_CHANGE ? gain * b[mirror] - a[mirror] : b[mirror];
    }

    normalise(z, shared, line);
    correlate_windows(z, shared->tile, line);
    summarise_plane(shared, line);
    if (fits)
        store_result(&workspaces[spx_local_id(0)], grid, kind, guide, fitted, peaks);
}
