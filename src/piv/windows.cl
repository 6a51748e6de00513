/* The stages that correlate large windows, in batches, before and after the FFT library.
 * `levels` has three sums and `energies` one for each window of the first frame, and then for each
 * of the second. */

typedef struct plane_view {
    INPUT values;
    INPUT overlaps[2]; /* along each axis, for each lag */
    int size[2];
    int is_unwarped;
    float unit; /* that makes the values correlation coefficients */
} plane_view;

SPX_INLINE float height_at(plane_view plane, int x, int y) {
    x = x >= 0 && x < plane.size[0] ? x : (x % plane.size[0] + plane.size[0]) % plane.size[0];
    y = y >= 0 && y < plane.size[1] ? y : (y % plane.size[1] + plane.size[1]) % plane.size[1];
    return plane.unit * plane.values[y * plane.size[0] + x];
}

SPX_INLINE float overlap_at(plane_view plane, int axis, int lag) {
    return plane.overlaps[axis][plane.is_unwarped * (int)fabs((float)lag)];
}

#include "piv/peak.h"

/* Past the last window, a batch repeats it. */
SPX_INLINE int window_index(window_setup setup, int in_batch) {
    return clamp_int(setup.first + in_batch, 0, vector_count(setup.grid) - 1);
}

SPX_INLINE float window_pixel(place at, window_setup setup, PIXELS pixels) {
    const int index = window_index(setup, at.z);
    return read_pixel(pixels, setup.input,
                      window_corner(setup.grid, 0, index % setup.grid.columns) + at.x,
                      window_corner(setup.grid, 1, index / setup.grid.columns) + at.y);
}

SPX_INLINE float window_weight(place at, INPUT tables) {
    return tables[TABLE_WEIGHTS * TABLE_LENGTH + at.x] *
           tables[(TABLE_WEIGHTS + 1) * TABLE_LENGTH + at.y];
}

/* Pixels that are left out count as 0, which is the level of a flattened frame. */
SPX_INLINE void find_level(place at, window_setup setup, PIXELS pixels, INPUT tables, float *sums) {
    const float value = window_pixel(at, setup, pixels), weight = window_weight(at, tables);
    sums[0] += weight * or_zero(value);
    sums[1] += weight;
    sums[2] += is_present(value) ? 1.0F : 0.0F;
}

SPX_INLINE void cut_window(place at, window_setup setup, PIXELS pixels, INPUT tables, INPUT levels,
                           OUTPUT windows, float *energy) {
    INPUT own = levels + 3 * (setup.side * setup.batch + at.z);
    const place inside = {clamp_int(at.x, 0, setup.grid.window[0] - 1),
                          clamp_int(at.y, 0, setup.grid.window[1] - 1), at.z};
    const float value = (or_zero(window_pixel(inside, setup, pixels)) - own[0] / own[1]) *
                        window_weight(inside, tables) *
                        (float)((at.x == inside.x) & (at.y == inside.y));
    windows[(at.z * setup.shape.plane[1] + at.y) * setup.shape.plane[0] + at.x] = value;
    *energy += value * value;
}

/* Returns a window's energy in one frame, or 0 unless both frames have something to correlate
 * there. */
SPX_INLINE float usable_energy(window_setup setup, INPUT levels, INPUT energies, int in_batch,
                               int side) {
    float found[2];
    SPX_UNROLL
    for (int i = 0; i < 2; i++) {
        INPUT own = levels + 3 * (i * setup.batch + in_batch);
        found[i] = window_energy(own[2], 0, energies[i * setup.batch + in_batch],
                                 setup.grid.window[0] * setup.grid.window[1]);
    }
    return ((found[0] > 0) & (found[1] > 0)) ? found[side] : 0;
}

SPX_INLINE int window_terms(window_setup setup) {
    return (setup.shape.plane[0] / 2 + 1) * setup.shape.plane[1];
}

/* An ensemble has a sum for every window of the grid, and a pair one for each of the batch. */
SPX_INLINE spx_u64 sum_start(window_setup setup, int in_batch) {
    return 2 * (spx_u64)(setup.shape.accumulates * setup.first + in_batch) *
           (spx_u64)window_terms(setup);
}

SPX_INLINE void multiply_spectra(place at, window_setup setup, INPUT first, INPUT second,
                                 INPUT levels, INPUT energies, OUTPUT sums) {
    const int i = at.y * window_terms(setup) + at.x;
    const phasor product = against(load_phasor(second, i), load_phasor(first, i));
    const float counts = usable_energy(setup, levels, energies, at.y, 0) > 0 ? 1.0F : 0.0F;
    OUTPUT own = sums + sum_start(setup, at.y);
    const phasor before = setup.shape.accumulates ? load_phasor(own, at.x) : phasor_of(0, 0);
    store_phasor(own, at.x, plus(before, scaled(product, counts)));
}

SPX_INLINE void add_energies(place at, window_setup setup, INPUT levels, INPUT energies,
                             OUTPUT sums) {
    OUTPUT own = sums + ENERGY_SUMS * (setup.shape.accumulates * setup.first + at.x) + at.y;
    const float energy = usable_energy(setup, levels, energies, at.x, at.y);
    const float present = levels[3 * (at.y * setup.batch + at.x) + 2];
    own[0] = (setup.shape.accumulates ? own[0] : 0) + energy;
    own[2] = (setup.shape.accumulates ? own[2] : 0) +
             whole_energy(energy, present, setup.grid.window[0] * setup.grid.window[1]);
}

SPX_INLINE void copy_spectra(place at, window_setup setup, INPUT sums, OUTPUT spectra) {
    store_phasor(spectra, at.y * window_terms(setup) + at.x,
                 load_phasor(sums + sum_start(setup, at.y), at.x));
}

SPX_INLINE bool is_local_maximum(plane_view plane, int x, int y) {
    const float height = height_at(plane, x, y);
    bool highest = true;
    for (int tap = 0; tap < 9 && highest; tap++) {
        const float other = height_at(plane, x + tap % 3 - 1, y + tap / 3 - 1);
        highest = tap < 4 ? height > other : height >= other;
    }
    return highest;
}

/* Returns least_runner_up() of a plane. */
SPX_INLINE float noise_beyond_search(plane_view plane, window_setup setup) {
    float highest = 0, squares = 0;
    for (int y = -setup.shape.full_reach[1]; y <= setup.shape.full_reach[1]; y++) {
        for (int x = -setup.shape.full_reach[0]; x <= setup.shape.full_reach[0]; x++) {
            if (x * x <= setup.shape.reach[0] * setup.shape.reach[0] &&
                y * y <= setup.shape.reach[1] * setup.shape.reach[1])
                continue;
            const float value = height_at(plane, x, y);
            squares += value * value;
            if (value > highest && is_local_maximum(plane, x, y))
                highest = value;
        }
    }
    return least_runner_up(setup.shape, highest, squares);
}

/* Returns the variance of chance correlations near the middle of the plane. An ensemble's noise is
 * so far below its peaks that they would dominate a mean square, so there it is estimated from the
 * mean magnitude. */
SPX_INLINE float mean_square_of(plane_view plane, window_setup setup) {
    const int count = plane.size[0] * plane.size[1];
    float squares = 0, magnitudes = 0;
    for (int i = 0; i < count; i++) {
        const float value = plane.unit * plane.values[i];
        squares += value * value;
        magnitudes += fabs(value);
    }
    const float mean_magnitude = magnitudes / (float)count, half_pi = 1.5707963F;
    return setup.shape.noise_gain * (setup.shape.accumulates
                                         ? half_pi * mean_magnitude * mean_magnitude
                                         : squares / (float)count);
}

SPX_INLINE void rank_peak(plane_summary *summary, piv_peak peak) {
    summary->peaks[2] = peak;
    put_higher_first(&summary->peaks[1], &summary->peaks[2]);
    put_higher_first(&summary->peaks[0], &summary->peaks[1]);
}

/* Finds a window's three highest peaks, and stores its measurements. In an ensemble, stuck
 * particles also correlate with each other, and those peaks do not average out as noise does. They
 * are known by their mirror image, and skipped. A vector is flagged if the plane is higher at the
 * edge of the search than at its peak. */
SPX_INLINE void find_peak(place at, window_setup setup, INPUT planes, INPUT energies, INPUT tables,
                          INPUT predictor, OUTPUT peaks) {
    INPUT own = energies + ENERGY_SUMS * (setup.shape.accumulates * setup.first + at.x);
    const int pixels = setup.shape.plane[0] * setup.shape.plane[1], index = setup.first + at.x;
    const float norm = sqrt(own[0]) * sqrt(own[1]) * (float)pixels;
    const plane_view plane = {
        planes + (spx_u64)at.x * (spx_u64)pixels,
        {tables + TABLE_OVERLAPS * TABLE_LENGTH, tables + (TABLE_OVERLAPS + 1) * TABLE_LENGTH},
        {setup.shape.plane[0], setup.shape.plane[1]},
        setup.kind != WINDOWS_WARPED,
        norm > 0 ? 1 / norm : 0};
    const window_place where = place_window(setup.grid, setup.kind, predictor, index);
    const piv_peak none = {0, 0, 0}; /* an array of zeros crashes rusticl 22.3 */
    plane_summary summary = {{none, none, none},
                             mean_square_of(plane, setup),
                             setup.shape.is_limited ? noise_beyond_search(plane, setup) : 1e-3F,
                             0,
                             {own[2], own[3]},
                             {setup.shape.plane[0], setup.shape.plane[1]},
                             {setup.shape.full_reach[0], setup.shape.full_reach[1]}};
    for (int y = -setup.shape.reach[1]; y <= setup.shape.reach[1]; y++) {
        for (int x = -setup.shape.reach[0]; x <= setup.shape.reach[0]; x++) {
            const piv_peak peak = {x, y, height_at(plane, x, y)};
            if (x * x == setup.shape.reach[0] * setup.shape.reach[0] ||
                y * y == setup.shape.reach[1] * setup.shape.reach[1])
                summary.rim = greater(summary.rim, peak.height);
            if (peak.height > summary.peaks[2].height && is_local_maximum(plane, x, y) &&
                !(setup.shape.accumulates && !stands_still(where, peak) &&
                  has_mirror_image(plane, &summary, where, peak)))
                rank_peak(&summary, peak);
        }
    }
    store_window(plane, &summary, where, setup.grid, index, peaks);
}
