/* Correlates pairs of windows, from pixels to vectors in one kernel. It is built with these:
 *
 *   WINDOW_WIDTH, WINDOW_HEIGHT        px
 *   WIDTH, HEIGHT                      of the plane; these and the next three are window_shape's
 *   IS_TAPERED, IS_LIMITED, ACCUMULATES
 *   OF_CHANGE                          1 for WINDOWS_OF_CHANGE
 *   WINDOWS_PER_GROUP
 *   PARTS                              as correlate_layout.h explains
 *
 * A window has a thread for each line of its plane's longer side. Each holds one line in registers,
 * transforms that line, and swaps columns for rows with the others through local memory. With z =
 * a + i reversed(b), the imaginary part of z convolved with itself is twice the correlation of a
 * and b. That needs only the square of z's spectrum, so no thread needs another's frequencies.
 * For OF_CHANGE, z is the frames' difference alone, and its power stands in for that square. */
typedef float real;

#include "device/batch.cl"
#include "dsp/window_fft.h"
#include "piv/correlate_layout.h"
#include "piv/measurement.h"

#define LINES (WIDTH > HEIGHT ? WIDTH : HEIGHT)
#define GROUP_SIZE (WINDOWS_PER_GROUP * LINES)
#define PITCH TILE_PITCH(LINES) /* of a finished plane, which is stored column by column */
#define PART (LINES / PARTS)
#define PART_PITCH TILE_PITCH(PART)
#define WINDOW_AREA (WINDOW_WIDTH * WINDOW_HEIGHT)
#define UNIT (0.5F / (WIDTH * HEIGHT)) /* scales a finished plane to correlation coefficients */

/* Reversing b moves the correlation along each axis by so many points. */
#define PLANE_OFFSET (OF_CHANGE ? 0 : 1)

#if PARTS == 1
#define ON_PLANE SPX_LOCAL
#define PLANE_OF(window) workspaces[window].tile
#else
#define ON_PLANE SPX_GLOBAL
#define PLANE_OF(window)                                                                           \
    (global_planes + (spx_group_id(0) * WINDOWS_PER_GROUP + (window)) * (LINES * PITCH))
#endif

#if PARTS == 1 || defined(__CUDACC__)
#define await_plane() spx_barrier()
#else
#define await_plane() barrier(CLK_GLOBAL_MEM_FENCE)
#endif

/* On NVIDIA's cards the forward and inverse transforms share one copy of their code, in a loop,
 * since fetching a second copy costs more than looping. PoCL needs loops with barriers unrolled. */
#if defined(__CUDACC__) || defined(__NV_CL_C_VERSION)
#define ONE_COPY SPX_NO_UNROLL
#else
#define ONE_COPY SPX_UNROLL
#endif

/* Left to itself, CUDA's compiler loads all of a small window's weights at once, and then too few
 * groups fit on a multiprocessor to hide each other's waits. */
#if defined(__CUDACC__) && IS_TAPERED && LINES <= 32
#define GROUP_BOUNDS __launch_bounds__(GROUP_SIZE, 4)
#else
#define GROUP_BOUNDS SPX_GROUP_SIZE(GROUP_SIZE, 1, 1)
#endif

SPX_INLINE int wrapped(int index, int period) {
    return period & (period - 1) ? (index % period + period) % period : index & (period - 1);
}

typedef struct plane_view {
    ON_PLANE const float *columns;    /* each starts at y = -1 */
    SPX_GLOBAL const float *overlaps; /* a table for each axis, if IS_TAPERED */
    bool is_warped;
} plane_view;

SPX_INLINE float height_at(plane_view plane, int x, int y) {
    return plane.columns[wrapped(x, WIDTH) * PITCH + wrapped(y + 1, HEIGHT)];
}

SPX_INLINE float overlap_at(plane_view plane, int axis, int lag) {
    const float distance = plane.is_warped ? 0 : fabs((float)lag);
    return IS_TAPERED ? plane.overlaps[axis * TABLE_LENGTH + (int)distance]
                      : 1 - distance * (1.0F / (axis ? WINDOW_HEIGHT : WINDOW_WIDTH));
}

#include "piv/peak.h"

/* The sums over a window, which tapered_squares() explains. Only it needs the last. */
enum { SUM, SQUARES, MISSING, CROSS, MOMENTS = CROSS + IS_TAPERED };
enum { OWN_FINDINGS = IS_LIMITED ? FINDINGS : FOUND_RIM };

/* What the threads of one window share. */
typedef struct __attribute__((aligned(16))) workspace {
    float tile[LINES * PART_PITCH];
    float found[OWN_FINDINGS][LINES];
    float totals[WORKSPACE_TOTALS];
} workspace;

#include "piv/correlate_scan.cl"

/* Gives the compiler what it was told of the shape, as constants. */
SPX_INLINE window_shape known_shape(window_shape given) {
    window_shape shape = plain_shape(WINDOW_WIDTH, WINDOW_HEIGHT);
    if (IS_TAPERED || IS_LIMITED)
        shape = given;
    shape.plane[0] = WIDTH;
    shape.plane[1] = HEIGHT;
    shape.is_limited = IS_LIMITED;
    return shape;
}

SPX_INLINE bool is_present(float value) {
    return fabs(value) < INFINITY;
}

/* The weights of a thread's column of z. They are 0 in the padding. */
typedef struct column_weights {
    SPX_GLOBAL const float *rows;
    phasor across;
} column_weights;

SPX_INLINE phasor weights_at(column_weights weights, int y) {
    const int mirror = HEIGHT - 1 - y;
    return phasor_of(y < WINDOW_HEIGHT ? weights.across.re * weights.rows[y] : 0,
                     mirror < WINDOW_HEIGHT ? weights.across.im * weights.rows[mirror] : 0);
}

SPX_INLINE void add_moments(const phasor *z, column_weights weights, float *moments) {
    SPX_UNROLL
    for (int i = 0; i < 2 * MOMENTS; i++)
        moments[i] = i % MOMENTS == MISSING ? moments[i] : 0;
    SPX_UNROLL
    for (int i = 0; i < 2 * HEIGHT; i++) {
        const int y = i / 2, side = i % 2;
        float value = side ? z[y].im : z[y].re;
        if (IS_TAPERED) {
            const float weight = side ? weights_at(weights, y).im : weights_at(weights, y).re;
            value *= weight;
            moments[side * MOMENTS + MOMENTS - 1] += value * weight;
        }
        moments[side * MOMENTS + SUM] += value;
        moments[side * MOMENTS + SQUARES] += value * value;
    }
}

/* Counts the missing pixels and sets them to 0. Few lines have any, so the others skip this. */
SPX_INLINE void fill_gaps(phasor *z, float *moments) {
    SPX_UNROLL
    for (int i = 0; i < HEIGHT; i++) {
        moments[MISSING] += is_present(z[i].re) ? 0 : 1;
        moments[MOMENTS + MISSING] += is_present(z[i].im) ? 0 : 1;
        z[i] = phasor_of(is_present(z[i].re) ? z[i].re : 0, is_present(z[i].im) ? z[i].im : 0);
    }
}

SPX_INLINE SPX_LOCAL const float *totals_of(SPX_LOCAL const workspace *shared, int side) {
    return shared->totals + (OF_CHANGE ? 0 : side * MOMENTS);
}

SPX_INLINE float present_in(SPX_LOCAL const workspace *shared, int side) {
    return WINDOW_AREA - totals_of(shared, side)[MISSING];
}

SPX_INLINE float energy_of(SPX_LOCAL const workspace *shared, window_shape shape, int side) {
    SPX_LOCAL const float *totals = totals_of(shared, side);
    const float squares = IS_TAPERED
                              ? tapered_squares(shape, totals[SUM], totals[SQUARES], totals[CROSS])
                              : totals[SQUARES];
    return window_energy(present_in(shared, side), IS_TAPERED ? 0 : totals[SUM], squares,
                         WINDOW_AREA);
}

/* Gives both windows an energy of 1. Missing pixels become 0, which is the level of a flattened
 * frame. If either window has no signal, both become 0 or NaN, and their plane has no peak. */
SPX_INLINE void normalise(phasor *z, SPX_LOCAL workspace *shared, window_shape shape,
                          column_weights weights, int line) {
    float moments[2 * MOMENTS] = {0};
    add_moments(z, weights, moments);
    if (!is_present(moments[SUM] + moments[MOMENTS + SUM])) {
        fill_gaps(z, moments);
        add_moments(z, weights, moments);
    }
    SPX_UNROLL
    for (int i = 0; i < 2 * MOMENTS; i++)
        shared->tile[i * PITCH + line] = moments[i];
    spx_barrier();
    if (line < 2 * MOMENTS) {
        float total = 0;
        SPX_UNROLL
        for (int i = 0; i < WIDTH; i++)
            total += shared->tile[line * PITCH + i];
        shared->totals[line] = total;
    }
    spx_barrier();
    const float energy_a = energy_of(shared, shape, 0), energy_b = energy_of(shared, shape, 1);
    const bool has_signal = energy_a > 0 && energy_b > 0;
    const phasor gain =
        phasor_of(has_signal ? rsqrt(energy_a) : 0, has_signal ? rsqrt(energy_b) : 0);
    const phasor mean =
        scaled(phasor_of(shared->totals[SUM], shared->totals[MOMENTS + SUM]), 1 / shape.weight_sum);
    weights.across = phasor_of(weights.across.re * gain.re, weights.across.im * gain.im);
    SPX_UNROLL
    for (int y = 0; y < HEIGHT; y++) {
        const phasor own = IS_TAPERED ? minus(z[y], mean) : z[y];
        const phasor factor = IS_TAPERED ? weights_at(weights, y) : gain;
        z[y] = phasor_of(own.re * factor.re, own.im * factor.im);
    }
}

/* The threads of one part swap a block of the plane with those of another. `block` is their points
 * of it, of which `before` go out and `after` come in. The real parts go there in a column, and the
 * imaginary parts come back through the row that was just read, which halves the tile. */
SPX_INLINE void swap_block(phasor *block, SPX_LOCAL float *column, SPX_LOCAL float *row, int before,
                           int after) {
    SPX_UNROLL
    for (int i = 0; i < PART; i++)
        if (i < before)
            column[i * PART_PITCH] = block[i].re;
    spx_barrier();
    SPX_UNROLL
    for (int i = 0; i < PART; i++) {
        if (i < after)
            block[i].re = row[i];
        if (i < before)
            row[i] = block[i].im;
    }
    spx_barrier();
    SPX_UNROLL
    for (int i = 0; i < PART; i++)
        if (i < after)
            block[i].im = column[i * PART_PITCH];
}

/* Moves block k of z to block k ^ part, and so back again if it is called twice. */
SPX_INLINE void reorder_blocks(phasor *z, int part) {
    SPX_UNROLL
    for (int bit = 1; bit < PARTS; bit *= 2) {
        SPX_UNROLL
        for (int i = 0; i < LINES; i++) {
            if (i / PART & bit)
                continue;
            const phasor lower = z[i], upper = z[i + bit * PART];
            z[i] = phasor_of(part & bit ? upper.re : lower.re, part & bit ? upper.im : lower.im);
            z[i + bit * PART] =
                phasor_of(part & bit ? lower.re : upper.re, part & bit ? lower.im : upper.im);
        }
    }
}

/* Turns lines of `before` points into lines of `after`. Threads that have no line are left with
 * anything. In round k, each part swaps with part k ^ part. Reordering z for that keeps its indices
 * constant, and so keeps it in registers. */
SPX_INLINE void transpose(phasor *z, SPX_LOCAL float *tile, int line, int before, int after) {
    const int part = PARTS == 1 ? 0 : line / PART, within = line - part * PART;
    reorder_blocks(z, part);
    SPX_UNROLL
    for (int round = 0; round < PARTS; round++)
        swap_block(z + round * PART, tile + part * PART * PART_PITCH + within,
                   tile + ((part ^ round) * PART + within) * PART_PITCH, PARTS == 1 ? before : PART,
                   PARTS == 1 ? after : PART);
    reorder_blocks(z, part);
}

SPX_INLINE void square_spectrum(phasor *z, int line) {
    SPX_UNROLL
    for (int i = 0; i < WIDTH; i++)
        z[i] = OF_CHANGE ? phasor_of(0, -2 * power_of(z[i]))
                         : phasor_of(z[i].re * z[i].re - z[i].im * z[i].im, 2 * z[i].re * z[i].im);
    if (line == 0)
        z[0] = phasor_of(0, 0); /* takes off the windows' means */
}

/* Lines of `before` points come in, and lines of `after` points go out. */
SPX_INLINE void transform_plane(phasor *z, SPX_LOCAL float *tile, int line, int before, int after) {
    window_fft(z, z, before);
    transpose(z, tile, line, before, after);
    window_fft(z, z, after);
}

/* Leaves the correlation at displacement (x, y), in units of UNIT, in the imaginary part of z[y +
 * PLANE_OFFSET] of thread x + PLANE_OFFSET. The way back uses the forward transform too. */
SPX_INLINE void correlate_windows(phasor *z, SPX_LOCAL float *tile, int line) {
#if WIDTH == HEIGHT
    ONE_COPY
    for (int way = 0; way < 2; way++) {
        transform_plane(z, tile, line, LINES, LINES);
        if (way == 0)
            square_spectrum(z, line);
    }
#else
    transform_plane(z, tile, line, HEIGHT, WIDTH);
    square_spectrum(z, line);
    transform_plane(z, tile, line, WIDTH, HEIGHT);
#endif
}

SPX_INLINE void store_result(SPX_LOCAL const workspace *shared, ON_PLANE const float *columns,
                             window_shape shape, SPX_GLOBAL const float *tables, piv_grid grid,
                             int kind, SPX_GLOBAL const float *guide, int index,
                             SPX_GLOBAL float *peaks) {
    const plane_view plane = {columns, tables + TABLE_OVERLAPS * TABLE_LENGTH,
                              kind == WINDOWS_WARPED};
    float found[FINDINGS] = {0}, energies[2];
    load_findings(shared, found);
    SPX_UNROLL
    for (int side = 0; side < 2; side++)
        energies[side] =
            whole_energy(energy_of(shared, shape, side), present_in(shared, side), WINDOW_AREA);
    const plane_summary summary = summarise_findings(plane, found, energies, shape);
    const window_place where = place_window(grid, kind, guide, index);
    if (OF_CHANGE)
        store_change(plane, &summary, where, grid, index, peaks);
    else
        store_window(plane, &summary, where, grid, index, peaks);
}

/* Adds a column of the plane to an ensemble's sum. The first two threads add the energies. */
SPX_INLINE void add_to_ensemble(const phasor *z, SPX_LOCAL const workspace *shared,
                                window_shape shape, int line, SPX_GLOBAL float *sum,
                                SPX_GLOBAL float *energy_sums) {
    const float energies[2] = {energy_of(shared, shape, 0), energy_of(shared, shape, 1)};
    const float weight = UNIT * ensemble_weight(energies, shape);
    if (!(weight > 0) || line >= WIDTH)
        return;
    SPX_UNROLL
    for (int y = 0; y < HEIGHT; y++)
        sum[y * WIDTH + wrapped(line - 1, WIDTH)] += weight * z[wrapped(y + 1, HEIGHT)].im;
    if (line < 2) {
        const float energy = line ? energies[1] : energies[0];
        energy_sums[line] += energy;
        energy_sums[2 + line] += whole_energy(energy, present_in(shared, line), WINDOW_AREA);
    }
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

/* Loads a thread's column of z, from the corners of the two windows. */
SPX_INLINE void load_column(SPX_GLOBAL const float *first, int first_pitch,
                            SPX_GLOBAL const float *second, int second_pitch, float gain, int line,
                            phasor *z) {
    const int mirror = WIDTH - 1 - line;
    const bool has_a = WINDOW_WIDTH == LINES || line < WINDOW_WIDTH;
    const bool has_b = WINDOW_WIDTH == LINES || (mirror >= 0 && mirror < WINDOW_WIDTH);
    SPX_UNROLL
    for (int i = 0; i < LINES; i++)
        z[i] = phasor_of(0, 0);
    SPX_UNROLL
    for (int y = 0; y < WINDOW_HEIGHT; y++) {
        SPX_GLOBAL const float *a = first + y * first_pitch, *b = second + y * second_pitch;
        if (has_a)
            z[y].re = OF_CHANGE ? a[line] - gain * b[line] : a[line];
        if (has_b && !OF_CHANGE)
            z[HEIGHT - 1 - y].im = b[mirror];
    }
}

/* The launch starts at window `first_window`. An ensemble's sums are `peaks` and `energy_sums`. */
SPX_KERNEL GROUP_BOUNDS void
correlate(SPX_GLOBAL const float *SPX_RESTRICT first, spx_u64 first_offset, int first_pitch,
          SPX_GLOBAL const float *SPX_RESTRICT second, spx_u64 second_offset, int second_pitch,
          piv_grid grid, int kind, int first_window, window_shape given_shape,
          SPX_GLOBAL const float *SPX_RESTRICT tables, SPX_GLOBAL const float *SPX_RESTRICT guide,
          SPX_GLOBAL float *peaks, SPX_GLOBAL float *energy_sums,
          SPX_GLOBAL float *global_planes AND_BATCH) {
    SPX_SHARED workspace workspaces[WINDOWS_PER_GROUP];
    TO_OWN_JOB(first, 0);
    TO_OWN_JOB(second, 1);
    TO_OWN_JOB(guide, 3);
    TO_OWN_JOB(peaks, 4);
    TO_OWN_JOB(global_planes, 6);
    const int in_group = spx_local_id(0) / LINES, line = spx_local_id(0) % LINES;
    const int group_start = first_window + spx_group_id(0) * WINDOWS_PER_GROUP;
    SPX_LOCAL workspace *shared = &workspaces[in_group];
    /* The group's first threads fit one window's peaks each, side by side, which takes no longer
     * than fitting one. */
    const int fitted = group_start + spx_local_id(0);
    const bool fits = spx_local_id(0) < WINDOWS_PER_GROUP && fitted < vector_count(grid);
    /* An ensemble lists no windows, and PoCL 3.1 loses its sums if the kernel can end here. */
    if (!ACCUMULATES && is_group_skipped(grid, kind, guide, group_start))
        return;

    /* Threads past the last window repeat it, as all must reach every barrier. */
    const int window = min(group_start + in_group, vector_count(grid) - 1);
    const window_place where = place_window(grid, kind, guide, window);
    const window_shape shape = known_shape(given_shape);
    phasor z[LINES];
    load_column(first + first_offset + (where.corners[0][1] * first_pitch + where.corners[0][0]),
                first_pitch,
                second + second_offset + (where.corners[1][1] * second_pitch + where.corners[1][0]),
                second_pitch, OF_CHANGE ? plane_of(guide, grid, LIST_GAIN)[window] : 0, line, z);
    column_weights weights = {tables + (TABLE_WEIGHTS + 1) * TABLE_LENGTH, {0, 0}};
    if (IS_TAPERED && line < WIDTH)
        weights.across = phasor_of(tables[line], tables[WIDTH - 1 - line]);

    normalise(z, shared, shape, weights, line);
    correlate_windows(z, shared->tile, line);
#if ACCUMULATES
    if (window == group_start + in_group)
        add_to_ensemble(z, shared, shape, line, peaks + (spx_u64)window * (WIDTH * HEIGHT),
                        energy_sums + window * ENERGY_SUMS);
#else
    scan_plane(z, PLANE_OF(in_group), shared, shape, line);
    if (fits)
        store_result(&workspaces[spx_local_id(0)], PLANE_OF(spx_local_id(0)), shape, tables, grid,
                     kind, guide, fitted, peaks);
#endif
}
