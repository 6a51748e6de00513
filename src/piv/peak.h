/* From a window's three highest correlation peaks to its measurements, for kernels and the host.
 * The includer defines `plane_view` and two functions of it:
 *
 *   float height_at(plane_view, int x, int y)          the correlation coefficient at a lag
 *   float overlap_at(plane_view, int axis, int lag)    the share of the windows that meets there */
#ifndef SUBPIX_PIV_PEAK_H
#define SUBPIX_PIV_PEAK_H

#include "dsp/scalar.h"
#include "piv/measurement.h"

/* A point above its 8 neighbours; of two equal neighbours, the first in reading order counts. One
 * that is missing has a height of 0. */
typedef struct piv_peak {
    int x, y;
    float height;
} piv_peak;

typedef struct plane_summary {
    piv_peak peaks[3];     /* in about the order of their heights */
    float mean_square;     /* of the whole plane */
    float least_runner_up; /* the height below which no runner-up is taken to lie */
    float rim;             /* the highest point at the end of a limited search */
    float energies[2];     /* of the two windows, were all their pixels present */
    int period[2];         /* of the plane */
    int reach[2];          /* the largest lag that is in range */
} plane_summary;

/* The lift keeps the logarithm of a noisy flank from swinging the fit, so it grows with the share
 * of the windows that does not match, by their correlation `height`. */
SPX_INLINE float lifted_maximum(int whole, float before, float middle, float after, float height) {
    const float lift = clamp_float(2 * (1 - height) / height, 0.2F, 4), least = 1e-3F;
    return (float)whole + gaussian_maximum(greater(before + lift, least),
                                           greater(middle + lift, least),
                                           greater(after + lift, least));
}

SPX_INLINE float flank_of(plane_view plane, piv_peak peak, int axis, int side) {
    return height_at(plane, peak.x + (axis ? 0 : side), peak.y + (axis ? side : 0));
}

SPX_INLINE float height_between(plane_view plane, float x, float y) {
    const float left = floor(x), top = floor(y), across = x - left, down = y - top;
    float rows[2];
    SPX_UNROLL
    for (int i = 0; i < 2; i++)
        rows[i] = (1 - across) * height_at(plane, (int)left, (int)top + i) +
                  across * height_at(plane, (int)left + 1, (int)top + i);
    return rows[0] + down * (rows[1] - rows[0]);
}

/* The correlation of still things is symmetric about the lag of no displacement. So what they add
 * at one lag can be read at its mirror image, and taken off. */
SPX_INLINE float moving_height(plane_view plane, window_place where, int x, int y) {
    return height_at(plane, x, y) -
           height_between(plane, -2 * where.shift[0] - (float)x, -2 * where.shift[1] - (float)y);
}

/* The lag along one axis. Unwarped windows
 * share less as the lag grows, which would pull the peak towards zero (Westerweel 1997). */
SPX_INLINE float fit_axis(plane_view plane, window_place where, piv_peak peak, int axis,
                          bool without_still) {
    const int lag = axis ? peak.y : peak.x;
    float heights[3];
    SPX_UNROLL
    for (int i = 0; i < 3; i++) {
        const int x = peak.x + (axis ? 0 : i - 1), y = peak.y + (axis ? i - 1 : 0);
        heights[i] = (without_still ? moving_height(plane, where, x, y) : height_at(plane, x, y)) /
                     overlap_at(plane, axis, lag + i - 1);
    }
    return lifted_maximum(lag, heights[0], heights[1], heights[2], peak.height);
}

/* Fits a peak again with the mirror image taken off, which can move its maximum by a pixel. A broad
 * peak would only take on the mirror image's noise, so this is for those of particles, which up to
 * 5 px wide fall by a twelfth within a pixel. A peak within 1.35 sigmas of no displacement is
 * pushed outwards by its own mirror image, and is left as it was too. */
SPX_INLINE void refit_without_still(plane_view plane, window_place where, piv_peak peak,
                                    float *lag) {
    piv_peak best = peak;
    float highest = -INFINITY;
    for (int i = 0; i < 9; i++) {
        const int x = peak.x + i % 3 - 1, y = peak.y + i / 3 - 1;
        const float height = moving_height(plane, where, x, y);
        best.x = height > highest ? x : best.x;
        best.y = height > highest ? y : best.y;
        highest = greater(height, highest);
    }
    float flanks[2] = {0, 0};
    for (int side = -1; side <= 1; side += 2) {
        flanks[0] += 0.5F * moving_height(plane, where, best.x + side, best.y);
        flanks[1] += 0.5F * moving_height(plane, where, best.x, best.y + side);
    }
    const float fall = highest - greater(flanks[0], flanks[1]);
    const float x = fit_axis(plane, where, best, 0, true),
                y = fit_axis(plane, where, best, 1, true);
    const float u = x + where.shift[0], v = y + where.shift[1];
    if (12 * fall < peak.height || (u * u + v * v) * fall < 0.75F * highest)
        return;
    lag[0] = x;
    lag[1] = y;
}

/* Shear spreads the peak of an unwarped window, and its maximum is then any one of the motions in
 * it. The next pass is better served by their mean: the centroid of what lies within 3 px and is
 * over a quarter of the height. This is taken only for a low peak that is spread out. */
SPX_INLINE void centre_on_spread(plane_view plane, piv_peak peak, float *lag) {
    const float highest = 0.5F, least_spread = 0.1F;
    const int reach = 3;
    if (peak.height > highest)
        return;
    float total = 0, outer = 0, moments[2] = {0, 0};
    for (int y = -reach; y <= reach; y++) {
        for (int x = -reach; x <= reach; x++) {
            const float weight =
                greater(height_at(plane, peak.x + x, peak.y + y) - 0.25F * peak.height, 0);
            total += weight;
            outer += x * x + y * y > 2 ? weight : 0;
            moments[0] += weight * (float)x;
            moments[1] += weight * (float)y;
        }
    }
    if (outer < least_spread * total)
        return;
    lag[0] = (float)peak.x + moments[0] / total;
    lag[1] = (float)peak.y + moments[1] / total;
}

/* Whether stationary features bias a peak. Content that moves as one gives a plane that is
 * symmetric about its peak, so they show as more at no displacement than as far on the other side.
 * That is looked for at least 2.5 px from the peak, clear of its own flanks. Streaks give a ridge,
 * which shows as more at the peak's mirror image than as far to the side, or beyond. */
SPX_INLINE bool has_still_share(plane_view plane, const plane_summary *summary, window_place where,
                                piv_peak peak, const float *lag) {
    const float least_speed = 0.4F, least_reach = 2.5F, least_gap = 3;
    const float least_excess = 0.1F, least_ridge = 0.25F, least_deviations = 2.5F;
    const float sure_excess = 0.25F; /* a ridge makes the noise seem larger than it is */
    const float u = lag[0] + where.shift[0], v = lag[1] + where.shift[1];
    const float width = (float)summary->period[0], height = (float)summary->period[1];
    const float gap_x = 2 * u - width * rint(2 * u / width),
                gap_y = 2 * v - height * rint(2 * v / height);
    const float speed = sqrt(u * u + v * v);
    const bool is_clear_of_mirror = gap_x * gap_x + gap_y * gap_y >= least_gap * least_gap;
    if (speed < least_speed || (speed > least_reach && !is_clear_of_mirror))
        return false;
    const float reach = greater(least_reach / speed, 1);
    const float excess = height_between(plane, lag[0] - reach * u, lag[1] - reach * v) -
                         height_between(plane, lag[0] + reach * u, lag[1] + reach * v);
    const float aside = 0.5F * (height_between(plane, lag[0] + 2 * v, lag[1] - 2 * u) +
                                height_between(plane, lag[0] - 2 * v, lag[1] + 2 * u));
    const float beyond = height_between(plane, lag[0] + 2 * u, lag[1] + 2 * v);
    const float ridge =
        height_between(plane, lag[0] - 2 * u, lag[1] - 2 * v) - greater(lesser(aside, beyond), 0);
    const float noise = sqrt((1 - lesser(peak.height * peak.height, 1)) * summary->mean_square);
    return (is_clear_of_mirror && ridge > least_ridge * peak.height) ||
           excess >
               greater(least_excess * peak.height, lesser(least_deviations * noise, sure_excess));
}

/* Fisher's z of the height, over its standard deviation among unrelated windows. That deviation is
 * the plane's RMS, less the part which the peak itself adds. So a smooth texture, which has few
 * independent pixels, needs a higher peak than fine particles do. */
SPX_INLINE float significance_of(float height, float mean_square) {
    const float h = lesser(height, 0.999F);
    return 0.5F * log((1 + h) / (1 - h)) * sqrt((1 + h * h) / mean_square);
}

/* Whether noise alone would move a peak by 0.6 px or more, as it does that of a very smooth
 * texture, or along the ridge of an edge. The bend is taken 2 px out, where a spike of noise on the
 * maximum counts for less, and without the fall that is due to the windows' overlap. */
SPX_INLINE bool is_flat(plane_view plane, const plane_summary *summary, piv_peak peak) {
    const float largest_error = 0.6F;
    float bend = INFINITY;
    SPX_UNROLL
    for (int axis = 0; axis < 2; axis++) {
        const float flanks =
            0.5F * (flank_of(plane, peak, axis, -2) + flank_of(plane, peak, axis, 2));
        bend = lesser(bend, peak.height - flanks / (1 - 2 / (float)summary->period[axis]));
    }
    const float pixels = (float)(summary->period[0] * summary->period[1]);
    const float white_noise = lesser(1 / pixels, summary->mean_square); /* less in an ensemble */
    return (1 - peak.height) * sqrt(2 * white_noise) > largest_error * bend;
}

SPX_INLINE bool stands_still(window_place where, piv_peak peak) {
    return is_still(where.shift[0] + (float)peak.x, where.shift[1] + (float)peak.y);
}

/* A peak `is_alone` unless the plane is known to hold both still and moving things. A first pass
 * only guides the next, so it is after the mean motion and not the exact maximum. */
SPX_INLINE piv_measurement measure_peak(plane_view plane, const plane_summary *summary,
                                        window_place where, piv_peak peak, float runner_up,
                                        bool is_alone) {
    const bool in_range = peak.x >= -summary->reach[0] && peak.x <= summary->reach[0] &&
                          peak.y >= -summary->reach[1] && peak.y <= summary->reach[1] &&
                          summary->rim <= greater(peak.height, summary->peaks[0].height);
    const float first = sqrt(summary->energies[0]), second = sqrt(summary->energies[1]);
    const float height = lesser(peak.height, 1);
    float lag[2] = {fit_axis(plane, where, peak, 0, false), fit_axis(plane, where, peak, 1, false)};
    const bool is_measured = where.kind == WINDOWS_WARPED || where.kind == WINDOWS_ONLY;
    if (is_measured && has_still_share(plane, summary, where, peak, lag))
        refit_without_still(plane, where, peak, lag);
    else if (!is_measured && is_alone)
        centre_on_spread(plane, peak, lag);
    const piv_measurement own = {
        {where.shift[0] + lag[0], where.shift[1] + lag[1], in_range ? 0U : FLAG_OUT_OF_RANGE,
         height, greater(height / greater(runner_up, summary->least_runner_up), 1)},
        significance_of(height, summary->mean_square),
        first * second,
        first / second};
    return own;
}

/* A sensor's fixed pattern changes from one pixel to the next, so at least one flank of its peak is
 * near 0, or near 0.1 of the height after a warp's interpolation. Particles that are a pixel wide
 * have 0.2 and 0.3. An uneven predictor makes the pattern's peak low, and spreads it further. */
SPX_INLINE bool is_sensor_pattern(plane_view plane, window_place where, piv_peak peak) {
    float width = 0;
    SPX_UNROLL
    for (int axis = 0; axis < 2; axis++)
        width += 0.5F * sqrt(greater(flank_of(plane, peak, axis, -1), 0) *
                             greater(flank_of(plane, peak, axis, 1), 0));
    const float widest = where.kind != WINDOWS_WARPED ? 0.1F : peak.height > 0.35F ? 0.22F : 0.45F;
    return width < widest * peak.height;
}

/* A peak belongs to still things if the plane is half as high at its mirror image. */
SPX_INLINE bool has_mirror_image(plane_view plane, const plane_summary *summary, window_place where,
                                 piv_peak peak) {
    const int x = (int)floor(-2 * where.shift[0]) - peak.x;
    const int y = (int)floor(-2 * where.shift[1]) - peak.y;
    if (x < -summary->reach[0] - 1 || x > summary->reach[0] || y < -summary->reach[1] - 1 ||
        y > summary->reach[1])
        return false;
    return greater(greater(height_at(plane, x, y), height_at(plane, x + 1, y)),
                   greater(height_at(plane, x, y + 1), height_at(plane, x + 1, y + 1))) >
           0.5F * peak.height;
}

/* A still pattern that repeats, such as a mesh, also matches itself a period away. Such an echo has
 * a mirror image, and a valley between it and a peak at no displacement. */
SPX_INLINE bool is_echo(plane_view plane, const plane_summary *summary, window_place where,
                        piv_peak peak) {
    const float x = -where.shift[0], y = -where.shift[1];
    if (stands_still(where, peak) || height_between(plane, x, y) < 0.5F * peak.height)
        return false;
    return has_mirror_image(plane, summary, where, peak) &&
           height_between(plane, 0.5F * (x + (float)peak.x), 0.5F * (y + (float)peak.y)) <
               0.75F * lesser(height_between(plane, x, y), peak.height);
}

SPX_INLINE void put_higher_first(piv_peak *first, piv_peak *second) {
    const piv_peak a = *first, b = *second;
    *first = b.height > a.height ? b : a;
    *second = b.height > a.height ? a : b;
}

/* Stores the highest peak, and a second one that may be the flow behind it. A peak that stands
 * still is no runner-up to one that moves, since it casts no doubt on the motion. */
SPX_INLINE void store_window(plane_view plane, const plane_summary *summary, window_place where,
                             piv_grid grid, int index, SPX_GLOBAL float *peaks) {
    /* Only a first pass needs this, but with a branch on the kind PoCL 3.1 writes past the peaks.
     */
    (peaks + PLANE_AT_LAG_ZERO * (spx_u64)vector_count(grid))[index] = height_at(plane, 0, 0);
    piv_peak first = summary->peaks[0], second = summary->peaks[1], third = summary->peaks[2];
    put_higher_first(&first, &second);
    put_higher_first(&second, &third);
    put_higher_first(&first, &second);
    const bool is_first_still = stands_still(where, first);
    const bool is_pattern = is_first_still && is_sensor_pattern(plane, where, first);
    if (is_pattern) {
        first = second;
        second = third;
        third.height = 0;
    } else if (!is_first_still && stands_still(where, second)) {
        second = third;
    }
    const bool has_second_peak =
        stands_still(where, first) && !stands_still(where, second) &&
        significance_of(second.height, summary->mean_square) > CHANCE_SIGNIFICANCE &&
        !has_mirror_image(plane, summary, where, second);
    const int count = first.height > 0 && !is_flat(plane, summary, first) &&
                              !is_echo(plane, summary, where, first)
                          ? 1 + has_second_peak
                          : 0;
    SPX_NO_UNROLL
    for (int i = 0; i < 2; i++)
        store_measurement(peaks + (spx_u64)(i * RAW_PLANES) * (spx_u64)vector_count(grid), grid,
                          index,
                          i < count ? measure_peak(plane, summary, where, i ? second : first,
                                                   i ? third.height : second.height,
                                                   !is_pattern && !has_second_peak)
                                    : no_measurement());
}

/* Stores the highest peak of a difference. In place of a ratio it has the plane's depth half-way to
 * the peak, as a share of its height. That is near 0 if the peak is a copy of the particles, and
 * large if it is only the ring around their own correlation. */
SPX_INLINE void store_change(plane_view plane, const plane_summary *summary, window_place where,
                             piv_grid grid, int index, SPX_GLOBAL float *peaks) {
    const piv_peak peak = summary->peaks[0];
    piv_measurement own = no_measurement();
    if (peak.height > 0) {
        own = measure_peak(plane, summary, where, peak, 0, false);
        own.vector.ratio =
            -height_between(plane, 0.5F * own.vector.u, 0.5F * own.vector.v) / peak.height;
    }
    store_measurement(peaks, grid, index, own);
}

/* The sum of squares about the mean of a window of `area` pixels, or 0 if it holds nothing to
 * correlate. Pixels that are left out count as 0, and a quarter must be `present`. */
SPX_INLINE float window_energy(float present, float sum, float squares, int area) {
    const float energy = squares - sum * (sum / (float)area);
    return 4 * present >= (float)area && energy > 1e-30F && energy < 1e30F ? energy : 0;
}

/* So that a window beside a mask or the border does not seem dimmer than the others. */
SPX_INLINE float whole_energy(float energy, float present, int area) {
    return energy * ((float)area / greater(present, 1));
}

/* Returns a weighted window's sum of squares about its weighted mean. It takes the sums of the
 * weighted pixels, of their squares, and of those pixels times their weights once more. */
SPX_INLINE float tapered_squares(window_shape shape, float sum, float squares, float cross) {
    const float mean = sum / shape.weight_sum;
    return squares - mean * (2 * cross - mean * shape.weight_squares);
}

/* A narrow search holds too few peaks to show how high noise goes, which would inflate the peak
 * ratio. So the `highest` peak beyond it also counts as the second highest, but only up to a height
 * that noise could have, since the user has ruled it out as motion. `squares` is summed over the
 * lags beyond the search. */
SPX_INLINE float least_runner_up(window_shape shape, float highest, float squares) {
    const float highest_noise = 3.5F; /* times the RMS */
    const int count = (2 * shape.full_reach[0] + 1) * (2 * shape.full_reach[1] + 1) -
                      (2 * shape.reach[0] + 1) * (2 * shape.reach[1] + 1);
    return greater(lesser(highest, highest_noise * sqrt(squares / greater((float)count, 1))),
                   1e-3F);
}

/* The fused correlators rank peaks as floats whose low bits hold the place on the plane. */
SPX_INLINE int place_bits(int plane_area) {
    return plane_area <= 0x1000 ? 0xfff : 0x3fff;
}

/* The lag at an index of the plane. */
SPX_INLINE int lag_at(int index, int period) {
    return 2 * index < period ? index : index - period;
}

/* What a fused correlator finds on a plane: the keys of its three highest peaks, and its sum of
 * squares. A limited search adds the highest point on its rim, and the highest peak and the sum of
 * squares beyond that. All but the keys are of correlation coefficients. */
enum { FOUND_KEYS, FOUND_SQUARES = 3, FOUND_RIM, FOUND_BEYOND, FOUND_SQUARES_BEYOND, FINDINGS };

SPX_INLINE piv_peak peak_of_key(plane_view plane, float key, window_shape shape) {
    const int width = shape.plane[0], height = shape.plane[1];
    const int cell = (int)spx_float_bits(key) & place_bits(width * height);
    piv_peak peak = {lag_at(cell % width, width), lag_at(cell / width, height), 0};
    peak.height = key > 0 ? height_at(plane, peak.x, peak.y) : 0;
    return peak;
}

SPX_INLINE plane_summary summarise_findings(plane_view plane, const float *found,
                                            const float *energies, window_shape shape) {
    const plane_summary summary = {
        {peak_of_key(plane, found[FOUND_KEYS], shape),
         peak_of_key(plane, found[FOUND_KEYS + 1], shape),
         peak_of_key(plane, found[FOUND_KEYS + 2], shape)},
        shape.noise_gain * found[FOUND_SQUARES] / (float)(shape.plane[0] * shape.plane[1]),
        shape.is_limited ? least_runner_up(shape, found[FOUND_BEYOND], found[FOUND_SQUARES_BEYOND])
                         : 1e-3F,
        shape.is_limited ? found[FOUND_RIM] : 0,
        {energies[0], energies[1]},
        {shape.plane[0], shape.plane[1]},
        {shape.full_reach[0], shape.full_reach[1]}};
    return summary;
}

/* Returns the factor that makes a pair's correlation coefficients terms of an ensemble's sum. It is
 * 0 unless both windows have a signal. */
SPX_INLINE float ensemble_weight(const float *energies, window_shape shape) {
    return sqrt(energies[0]) * sqrt(energies[1]) * (float)(shape.plane[0] * shape.plane[1]);
}

#endif
