/* Samples the radial profile around a centre, decides whether it shows a bead, and looks up its
 * z. */
#ifndef SUBPIX_TRACK_PROFILE_H
#define SUBPIX_TRACK_PROFILE_H

#include "track/region.h"

/* The scratch lines, each with a value for every ring. The departures are four ways in which a ring
 * differs from being round, apart from the slope of the light. Noise shows in each of them as much
 * as in the mean, but a bead shows only in the mean, so they measure the noise. */
enum { RING_MEAN, RING_WEIGHT, SIDEWAYS, UPWARDS, DIAGONAL, OVAL, RESIDUAL };
enum { FIRST_DEPARTURE = SIDEWAYS, DEPARTURES = 4 };

/* A ring with less than this share of it inside the region is not kept for a table. */
#define LEAST_COVERAGE 0.1F

/* Real beads depart from roundness by 0.01 to 0.03 of their slope_energy, and two that overlap by
 * more than this. */
#define MOST_LOPSIDED 0.06F

/* z may lie beyond the table by this share of its last step, since noise takes a bead at the end
 * that far. */
#define END_MARGIN 0.1F

/* Weighted sums over the rings. */
typedef struct profile_sums {
    float weight, mean, variance, noise;
    /* Of radial differences over 1 px, which ignore a background. */
    float slope_energy, slope_noise;
} profile_sums;

typedef struct height_match {
    float z, correlation; /* z is NaN if the misfit has no minimum */
    /* The variance that the fit leaves, and the most that it may leave apart from noise. */
    float misfit, tolerance;
} height_match;

/* `table` is read only if the setup has planes, and `kept` is written only if it keeps profiles. */
SPX_INLINE void sample_profile(const team *self, levels level, point centre,
                               SPX_GLOBAL const float *spokes, SPX_GLOBAL const float *table,
                               SPX_GLOBAL float *kept) {
    const track_setup setup = self->setup;
    FOR_LANES(i, setup.rings.padded_count) {
        const real radius = radii_from(setup.rings, i);
        real weights = splat(TINY), whole = splat(0), sideways = splat(0), upwards = splat(0);
        real diagonal = splat(0), oval = splat(0), ovalness = splat(0), across = splat(0),
             along = splat(0);
        for (int spoke = 0; spoke < spoke_count(spokes); spoke++) {
            const float cosine = spokes[1 + 2 * spoke], sine = spokes[2 + 2 * spoke];
            const quadrants at = sample_quadrants(self, centre, radius * cosine, radius * sine);
            const real lower = at.right_down + at.left_down, upper = at.right_up + at.left_up;
            const real lower_tilt = at.right_down - at.left_down;
            const real upper_tilt = at.right_up - at.left_up;
            const real flatness = at.weight * (cosine * cosine - sine * sine);
            weights += at.weight;
            whole += at.weight * (lower + upper);
            upwards += at.weight * (lower - upper);
            sideways += at.weight * (lower_tilt + upper_tilt);
            diagonal += at.weight * (lower_tilt - upper_tilt);
            oval += flatness * (lower + upper);
            ovalness += flatness;
            across += at.weight * cosine;
            along += at.weight * sine;
        }
        const real scale = 0.25F / weights, coverage = weights / (float)spoke_count(spokes);
        const real mean = whole * scale - level.mean;
        store(line_of(self, RING_MEAN) + i, mean);
        store(line_of(self, RING_WEIGHT) + i, zero_from(radius * coverage, i, setup.rings.count));
        store(line_of(self, SIDEWAYS) + i,
              (sideways - 4 * level.slope.x * radius * across) * scale);
        store(line_of(self, UPWARDS) + i, (upwards - 4 * level.slope.y * radius * along) * scale);
        store(line_of(self, DIAGONAL) + i, diagonal * scale);
        store(line_of(self, OVAL) + i, 1.41421356F * (oval - ovalness * whole / weights) * scale);
        if (setup.result_words > RESULT_WORDS)
            store(kept + i, choose(coverage > LEAST_COVERAGE, mean, splat(NAN)));
    }
    /* No sync is needed before this, as each member scales only what it stored itself. */
    FOR_EACH(i, setup.planes ? setup.rings.count : 0)
    line_of(self, RING_WEIGHT)[i] *= table[i * table_row_length(setup) + setup.padded_planes];
    team_sync();
}

SPX_INLINE profile_sums sum_profile(const team *self) {
    const ring_grid rings = self->setup.rings;
    const int stride = clamp_int((int)(1 / rings.spacing + 0.5F), 1, BLOCK);
    real sums[6] = {splat(TINY), splat(0), splat(0), splat(0), splat(0), splat(0)};
    FOR_LANES(i, rings.padded_count) {
        const real weight = load(line_of(self, RING_WEIGHT) + i);
        const real pair_weight = vmin(weight, load(line_of(self, RING_WEIGHT) + i - stride));
        const real mean = load(line_of(self, RING_MEAN) + i);
        const real rise = mean - load(line_of(self, RING_MEAN) + i - stride);
        sums[0] += weight;
        sums[1] += weight * mean;
        sums[2] += weight * mean * mean;
        sums[3] += pair_weight * rise * rise;
        SPX_UNROLL
        for (int line = FIRST_DEPARTURE; line < FIRST_DEPARTURE + DEPARTURES; line++) {
            const real departure = load(line_of(self, line) + i);
            const real change = departure - load(line_of(self, line) + i - stride);
            sums[4] += weight * departure * departure;
            sums[5] += pair_weight * change * change;
        }
    }
    float totals[6];
    add_up(self, sums, 6, totals);
    const float mean = totals[1] / totals[0];
    const profile_sums result = {totals[0],
                                 mean,
                                 totals[2] - mean * totals[1],
                                 totals[4] / DEPARTURES,
                                 totals[3],
                                 totals[5] / DEPARTURES};
    return result;
}

/* Whether the profile varies enough to be a bead's. For noise the ratio of the two sums is near 1,
 * and it scatters more the fewer pixels the rings span, so the limit rises for small regions. */
SPX_INLINE bool shows_bead(const team *self, profile_sums sums) {
    const float span = self->setup.rings.spacing * (float)self->setup.rings.count;
    return sums.slope_energy > (4 + 1000 / (span * span)) * sums.slope_noise;
}

/* Whether the rings are much less round than noise explains. Pixels of variance v give each ring a
 * slope_noise of v / 2 pi. Compression hides some of v, so several times that is allowed. */
SPX_INLINE bool is_lopsided(const team *self, levels level, profile_sums sums) {
    const float allowed = level.noise * (float)self->setup.rings.count;
    return sums.slope_noise > allowed + MOST_LOPSIDED * sums.slope_energy;
}

/* The standard deviation of x or y in px, if the departures are noise and the fit is ideal. */
SPX_INLINE float precision_of(const team *self, profile_sums sums) {
    const float span = self->setup.rings.spacing * (float)self->setup.rings.count;
    return sqrt(2 * sums.slope_noise / (span * sums.slope_energy));
}

/* Returns the plane whose profile correlates best. A plane in which the bead was not seen is NaN,
 * and never wins. */
SPX_INLINE int nearest_plane(const team *self, profile_sums sums, SPX_GLOBAL const float *table) {
    const track_setup setup = self->setup;
    SPX_LOCAL const float *weights = line_of(self, RING_WEIGHT), *means = line_of(self, RING_MEAN);
    real best = splat(-INFINITY), best_plane = splat(0);
    FOR_LANES(plane, setup.padded_planes) {
        real sum = splat(0), squares = splat(0), products = splat(0);
        for (int i = 0; i < setup.rings.count; i++) {
            const real value = load(table + i * table_row_length(setup) + plane);
            const real weighted = weights[i] * value;
            sum += weighted;
            squares += weighted * value;
            products += weighted * (means[i] - sums.mean);
        }
        const real score = products / vsqrt(squares - sum * sum / sums.weight);
        best_plane = choose(score > best, indices(plane), best_plane);
        best = choose(score > best, score, best);
    }
    FOR_LANES(member, TEAM_SIZE) {
        store(self->exchange + member, best);
        store(self->exchange + TEAM_SIZE + member, best_plane);
    }
    team_sync();
    int winner = 0;
    for (int member = 1; member < TEAM_SIZE; member++)
        winner = self->exchange[member] > self->exchange[winner] ? member : winner;
    const int plane = (int)self->exchange[TEAM_SIZE + winner];
    team_sync();
    return plane;
}

/* Lagrange's weights for the value at z, and for the slope, of the curve through `count` planes. */
SPX_INLINE void interpolation_weights(SPX_GLOBAL const float *heights, int count, real z,
                                      real *for_value, real *for_slope) {
    SPX_UNROLL
    for (int k = 0; k < SUPPORT; k++) {
        for_value[k] = splat(k < count ? 1 : 0);
        for_slope[k] = splat(0);
        for (int other = 0; other < count; other++) {
            if (other != k && k < count) {
                const float scale = 1 / (heights[k] - heights[other]);
                for_slope[k] = (for_slope[k] * (z - heights[other]) + for_value[k]) * scale;
                for_value[k] *= (z - heights[other]) * scale;
            }
        }
    }
}

/* Gives for each z the correlation with the interpolated table, and in `pull` how fast the misfit
 * falls as z rises. */
SPX_INLINE void try_heights(const team *self, profile_sums sums, SPX_GLOBAL const float *table,
                            SPX_GLOBAL const float *heights, real z, real *correlation,
                            real *pull) {
    const track_setup setup = self->setup;
    const int count = setup.planes < SUPPORT ? setup.planes : SUPPORT;
    real for_value[SUPPORT], for_slope[SUPPORT];
    interpolation_weights(heights, count, z, for_value, for_slope);
    real values = splat(0), slopes = splat(0), value_squares = splat(0), crossed = splat(0);
    real value_products = splat(0), slope_products = splat(0);
    for (int i = 0; i < setup.rings.count; i++) {
        SPX_GLOBAL const float *row = table + i * table_row_length(setup);
        real value = splat(0), slope = splat(0);
        SPX_UNROLL
        for (int k = 0; k < SUPPORT; k++) {
            const float entry = k < count ? row[k] : 0;
            value += for_value[k] * entry;
            slope += for_slope[k] * entry;
        }
        const float weight = line_of(self, RING_WEIGHT)[i];
        const float seen = weight * (line_of(self, RING_MEAN)[i] - sums.mean);
        values += weight * value;
        slopes += weight * slope;
        value_squares += weight * value * value;
        crossed += weight * value * slope;
        value_products += seen * value;
        slope_products += seen * slope;
    }
    const real variance = value_squares - values * values / sums.weight;
    const real covariance = crossed - values * slopes / sums.weight;
    *correlation = value_products / vsqrt(variance * sums.variance);
    *pull = slope_products - value_products * covariance / variance;
}

/* Stores what is left of each ring's mean by the table at z, with the gain and level that fit. */
SPX_INLINE void store_residuals(const team *self, profile_sums sums, SPX_GLOBAL const float *table,
                                SPX_GLOBAL const float *heights, float z) {
    const track_setup setup = self->setup;
    const int count = setup.planes < SUPPORT ? setup.planes : SUPPORT;
    SPX_LOCAL float *line = line_of(self, RESIDUAL);
    real for_value[SUPPORT], for_slope[SUPPORT];
    interpolation_weights(heights, count, splat(z), for_value, for_slope);
    FOR_EACH(i, setup.rings.padded_count) {
        real value = splat(0);
        SPX_UNROLL
        for (int k = 0; k < SUPPORT; k++)
            if (k < count && i < setup.rings.count)
                value += for_value[k] * table[i * table_row_length(setup) + k];
        line[i] = first_lane(value);
    }
    real products[3] = {splat(0), splat(0), splat(0)};
    FOR_LANES(i, setup.rings.padded_count) {
        const real weighted = load(line_of(self, RING_WEIGHT) + i) * load(line + i);
        products[0] += weighted;
        products[1] += weighted * load(line + i);
        products[2] += weighted * (load(line_of(self, RING_MEAN) + i) - sums.mean);
    }
    float totals[3];
    add_up(self, products, 3, totals);
    const float mean = totals[0] / sums.weight, gain = totals[2] / (totals[1] - mean * totals[0]);
    FOR_LANES(i, setup.rings.padded_count)
    store(line + i,
          load(line_of(self, RING_MEAN) + i) - sums.mean - gain * (load(line + i) - mean));
}

/* Finds z by a least-squares fit of the interpolated table, with any gain and level. Unlike a
 * parabola through the scores of whole planes, this has no bias to correct. */
SPX_INLINE height_match look_up_height(const team *self, profile_sums sums,
                                       SPX_GLOBAL const float *table,
                                       SPX_GLOBAL const float *heights) {
    const int last = self->setup.planes - 1, plane = nearest_plane(self, sums, table);
    const int first = clamp_int(plane - SUPPORT / 2, 0, last < SUPPORT ? 0 : last + 1 - SUPPORT);
    const float low = plane > 0 ? heights[plane - 1] : -END_MARGIN * heights[1];
    const float high = plane < last
                           ? heights[plane + 1]
                           : heights[last] + END_MARGIN * (heights[last] - heights[last - 1]);
    const float spacing = (high - low) / (BLOCK - 1);
    SPX_LOCAL float *correlations = self->exchange, *pulls = self->exchange + BLOCK;
    FOR_LANES(i, BLOCK) {
        real correlation, pull;
        try_heights(self, sums, table + first, heights + first, low + spacing * indices(i),
                    &correlation, &pull);
        store(correlations + i, correlation);
        store(pulls + i, pull);
    }
    team_sync();
    height_match best = {NAN, 0};
    for (int i = 0; i < BLOCK - 1; i++) {
        const float correlation = greater(correlations[i], correlations[i + 1]);
        if (pulls[i] > 0 && pulls[i + 1] <= 0 && correlation > best.correlation) {
            best.z = low + spacing * ((float)i + pulls[i] / (pulls[i] - pulls[i + 1]));
            best.correlation = lesser(correlation, 1);
        }
    }
    store_residuals(self, sums, table + first, heights + first, best.z);
    best.misfit = (1 - best.correlation * best.correlation) * sums.variance;
    best.tolerance = table[self->setup.rings.count * table_row_length(self->setup) + plane] *
                     (sums.variance - sums.noise);
    best.correlation = best.correlation > 0 ? best.correlation : NAN;
    return best;
}

#endif
