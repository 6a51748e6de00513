/* One iteration of each method that refines x and y. Each returns the step to take, in px. */
#ifndef SUBPIX_TRACK_FIT_H
#define SUBPIX_TRACK_FIT_H

#include "track/region.h"

/* Each axis uses three scratch lines: the profile on the positive side of the centre, the profile
 * on the negative side, and the square root of each point's weight. */
enum { AHEAD, BEHIND, ROOT_WEIGHT, LINES_PER_AXIS };

enum { GREATEST_LAG = 7 };

/* In px. A longer step could reach the false match that lies half a fringe away. */
#define LONGEST_STEP 2.0F

SPX_INLINE void store_halves(const team *self, int axis, int i, real ahead, real behind,
                             real weight) {
    const int first = axis * LINES_PER_AXIS;
    store(line_of(self, first + AHEAD) + i, ahead);
    store(line_of(self, first + BEHIND) + i, behind);
    store(line_of(self, first + ROOT_WEIGHT) + i,
          vsqrt(zero_from(weight, i, self->setup.fit_rings.count)));
}

/* Stores the mean squared difference between the profile's two halves at each lag. Unlike their
 * plain correlation, it is not pulled towards lag 0 by a background or by the weights. Light that
 * slopes makes a difference that grows with the radius, so that part is fitted and left out. */
SPX_INLINE void compare_halves(const team *self, int axis) {
    SPX_LOCAL const float *ahead = line_of(self, axis * LINES_PER_AXIS + AHEAD);
    SPX_LOCAL const float *behind = line_of(self, axis * LINES_PER_AXIS + BEHIND);
    SPX_LOCAL const float *root = line_of(self, axis * LINES_PER_AXIS + ROOT_WEIGHT);
    const ring_grid rings = self->setup.fit_rings;
    FOR_LANES(place, BLOCK) {
        real sum = splat(0), weights = splat(TINY), moment = splat(0), inertia = splat(TINY);
        real radius = rings.first + 0.5F * rings.spacing * (indices(place) - (float)GREATEST_LAG);
        for (int i = 0; i < rings.count; i++) {
            const int other = i + place - GREATEST_LAG;
            const real weight = root[i] * zero_from(load(root + other), other, rings.count);
            const real difference = ahead[i] - load(behind + other);
            sum += weight * difference * difference;
            weights += weight;
            moment += weight * radius * difference;
            inertia += weight * radius * radius;
            radius += rings.spacing;
        }
        store(self->exchange + axis * BLOCK + place, (sum - moment * (moment / inertia)) / weights);
    }
}

/* Returns by how many points of the profile the half ahead lies further out than the half
 * behind. */
SPX_INLINE float best_lag(SPX_LOCAL const float *mismatch) {
    int best = GREATEST_LAG;
    for (int place = 1; place < 2 * GREATEST_LAG; place++)
        best = mismatch[place] < mismatch[best] ? place : best;
    const float before = mismatch[best - 1] - mismatch[best];
    const float after = mismatch[best + 1] - mismatch[best];
    const float fraction = 0.5F * (before - after) / greater(before + after, TINY);
    return (float)(GREATEST_LAG - best) - clamp_float(fraction, -1, 1);
}

/* Returns the step to the centre of symmetry. `gain` is the px of step for each px of lag. */
SPX_INLINE point step_to_mirror_centre(const team *self, float gain) {
    team_sync();
    compare_halves(self, 0);
    compare_halves(self, 1);
    team_sync();
    const float scale = gain * self->setup.fit_rings.spacing;
    return point_at(
        clamp_float(scale * best_lag(self->exchange), -LONGEST_STEP, LONGEST_STEP),
        clamp_float(scale * best_lag(self->exchange + BLOCK), -LONGEST_STEP, LONGEST_STEP));
}

/* Quadrant interpolation (van Loenhout and others 2012). A spoke is weighted by its cosine to the
 * axis, which is how much of a shift it sees. A shift d then moves each half of the profile by d pi
 * / 4, and comparing the halves doubles that, so the gain is 2 / pi. A ring is weighted by its
 * length, and the outer fifth fades out. */
SPX_INLINE point qi_step(const team *self, point centre, SPX_GLOBAL const float *spokes) {
    const ring_grid rings = self->setup.fit_rings;
    const float outermost = rings.first + rings.spacing * (float)rings.count;
    FOR_LANES(i, rings.padded_count) {
        const real radius = radii_from(rings, i);
        real right = splat(0), left = splat(0), across = splat(TINY);
        real down = splat(0), up = splat(0), along = splat(TINY);
        for (int spoke = 0; spoke < spoke_count(spokes); spoke++) {
            const float cosine = spokes[1 + 2 * spoke], sine = spokes[2 + 2 * spoke];
            const quadrants at = sample_quadrants(self, centre, radius * cosine, radius * sine);
            const real for_x = at.weight * cosine, for_y = at.weight * sine;
            right += for_x * (at.right_down + at.right_up);
            left += for_x * (at.left_down + at.left_up);
            down += for_y * (at.right_down + at.left_down);
            up += for_y * (at.right_up + at.left_up);
            across += for_x;
            along += for_y;
        }
        const real weight = radius * vmin(5 * (1 - radius / outermost), splat(1));
        store_halves(self, 0, i, right / across, left / across, weight * across);
        store_halves(self, 1, i, down / along, up / along, weight * along);
    }
    return step_to_mirror_centre(self, 0.63661977F);
}

/* Each axis's profile is the mean of a band of rows, or of columns (Gosse and Croquette 2002). */
SPX_INLINE point xcor1d_step(const team *self, point centre) {
    const ring_grid distances = self->setup.fit_rings;
    FOR_LANES(i, distances.padded_count) {
        const real distance = radii_from(distances, i);
        real right = splat(0), left = splat(0), across = splat(TINY);
        real down = splat(0), up = splat(0), along = splat(TINY);
        for (int row = 0; row < self->setup.band_rows; row++) {
            const real aside = splat((float)row + 0.5F);
            const quadrants level = sample_quadrants(self, centre, distance, aside);
            const quadrants upright = sample_quadrants(self, centre, aside, distance);
            right += level.weight * (level.right_down + level.right_up);
            left += level.weight * (level.left_down + level.left_up);
            down += upright.weight * (upright.right_down + upright.left_down);
            up += upright.weight * (upright.right_up + upright.left_up);
            across += level.weight;
            along += upright.weight;
        }
        store_halves(self, 0, i, right / across, left / across, across);
        store_halves(self, 1, i, down / along, up / along, along);
    }
    return step_to_mirror_centre(self, 0.5F);
}

/* Sums over the pixels of a Gaussian g, the pixel p less its mean, and for each axis g's slope s
 * and curvature c, in units of sigma. */
enum { SUM_G, SUM_GG, SUM_GP, FIRST_AXIS_SUM };
enum { SUM_S, SUM_SS, SUM_SG, SUM_SP, SUM_CP, SUMS_PER_AXIS };
enum { GAUSSIAN_SUMS = FIRST_AXIS_SUM + 2 * SUMS_PER_AXIS };

SPX_INLINE void add_axis_sums(real *sums, real g, real offset, real value) {
    const real slope = g * offset;
    sums[SUM_S] += slope;
    sums[SUM_SS] += slope * slope;
    sums[SUM_SG] += slope * g;
    sums[SUM_SP] += slope * value;
    sums[SUM_CP] += (g - slope * offset) * value;
}

/* Returns Newton's step, in units of sigma. The Gauss-Newton curvature would overshoot on a spot
 * that is narrower than the model. */
SPX_INLINE float axis_step(const float *sums, float height, float background) {
    const float pull = (sums[SUM_SP] - background * sums[SUM_S]) / height - sums[SUM_SG];
    return clamp_float(pull / greater(sums[SUM_CP] / height, 0.25F * sums[SUM_SS]), -0.5F, 0.5F);
}

/* Least squares for a bright or dark Gaussian of fixed width on a level background. */
SPX_INLINE point gauss2d_step(const team *self, levels level, point centre) {
    const track_setup setup = self->setup;
    SPX_LOCAL float *across = line_of(self, 0), *down = line_of(self, 1);
    FOR_EACH(i, setup.line_length) {
        const float dx = ((float)i - centre.x) / setup.sigma;
        const float dy = ((float)i - centre.y) / setup.sigma;
        across[i] = i < setup.width && dx * dx < 36 ? exp(-0.5F * dx * dx) : 0;
        down[i] = dy * dy < 36 ? exp(-0.5F * dy * dy) : 0;
    }
    team_sync();
    real sums[GAUSSIAN_SUMS];
    SPX_UNROLL
    for (int k = 0; k < GAUSSIAN_SUMS; k++)
        sums[k] = splat(0);
    FOR_LANES(x, setup.width) {
        const real dx = (indices(x) - centre.x) / setup.sigma;
        for (int y = 0; y < setup.height; y++) {
            const real g = load(across + x) * down[y];
            const real value = zero_from(pixels_at(self, x, y) - level.mean, x, setup.width);
            sums[SUM_G] += g;
            sums[SUM_GG] += g * g;
            sums[SUM_GP] += g * value;
            add_axis_sums(sums + FIRST_AXIS_SUM, g, dx, value);
            add_axis_sums(sums + FIRST_AXIS_SUM + SUMS_PER_AXIS, g,
                          splat(((float)y - centre.y) / setup.sigma), value);
        }
    }
    float totals[GAUSSIAN_SUMS];
    add_up(self, sums, GAUSSIAN_SUMS, totals);
    const float mean_g = totals[SUM_G] / (float)(setup.width * setup.height);
    const float height = totals[SUM_GP] / (totals[SUM_GG] - mean_g * totals[SUM_G]);
    const float *x_sums = totals + FIRST_AXIS_SUM, *y_sums = x_sums + SUMS_PER_AXIS;
    return point_at(setup.sigma * axis_step(x_sums, height, -height * mean_g),
                    setup.sigma * axis_step(y_sums, height, -height * mean_g));
}

#endif
