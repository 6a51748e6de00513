/* Samples a bead's region. This header and those that build on it are written once for a team,
 * whose members work in step: the threads of a work group in locate.cl, or the lanes of a SIMD
 * vector in locate_simd.c. Positions are in px from the centre of the region's first pixel, with y
 * down. Each of those two files defines:
 *
 * - `real`, which has a value for each member, whereas a float is the same for all;
 * - FOR_LANES(i, n), a loop in which the members take successive indices from i on, and which on
 *   the host runs past n to a whole vector;
 * - FOR_EACH(i, n), a loop of scalar work that is shared among the members;
 * - indices(i), load(p), store(p, v), first_lane(v), and the operations of base/simd.h;
 * - team_sync(), after which the other members can read what one has stored;
 * - add_up(self, v, n, t), which sets t[k] to v[k] summed over the members, for k below n;
 * - pixels_at(self, x, y), a row's pixels from x on;
 * - stored_pixels_at(self, x, y), the same before correction and downsampling, in the order of
 *   stored_columns(self, x), and -INFINITY for a member that has none;
 * - stored_pixel(self, x, y), just one of those;
 * - interpolate(self, x, y), bilinear, for 0 <= x < width - 1 and 0 <= y < height - 1;
 * - a `team` that has `setup`, `lines` and `exchange`.
 *
 * The region's first pixel is subtracted from all, so that a high level costs no precision. */
#ifndef SUBPIX_TRACK_REGION_H
#define SUBPIX_TRACK_REGION_H

#include "dsp/scalar.h"

typedef struct point {
    float x, y;
} point;

typedef struct levels {
    float mean, deviation;
    point slope; /* of the light, a px; the deviation is then about the plane that it gives */
    float noise; /* a pixel's variance, from third differences, which wide fringes hardly show in */
} levels;

/* Samples at the four mirror images of an offset from the centre, and their common weight. */
typedef struct quadrants {
    real right_down, left_down, right_up, left_up;
    real weight;
} quadrants;

/* Keeps a quotient finite where its divisor is an empty sum. */
#define TINY 1e-30F

SPX_INLINE point point_at(float x, float y) {
    const point result = {x, y};
    return result;
}

SPX_INLINE SPX_LOCAL float *line_of(const team *self, int number) {
    return self->lines + BLOCK + number * (self->setup.line_length + 2 * BLOCK);
}

/* Clamps a position to where it can be sampled. That also replaces NaN. */
SPX_INLINE point kept_inside(const team *self, point place) {
    return point_at(clamp_float(place.x, 1, (float)self->setup.width - 2),
                    clamp_float(place.y, 1, (float)self->setup.height - 2));
}

/* How far the nearer edge is along each axis. */
SPX_INLINE point room_around(const team *self, point centre) {
    const float margin = 1e-3F; /* leaves a pixel beyond the last sample */
    return point_at(lesser(centre.x, (float)self->setup.width - 1 - centre.x) - margin,
                    lesser(centre.y, (float)self->setup.height - 1 - centre.y) - margin);
}

/* The four samples count only while all are inside the region, so an edge never makes a bead look
 * lopsided. Their weight fades over the last half pixel, so the result does not jump as the centre
 * moves. */
SPX_INLINE quadrants sample_quadrants(const team *self, point centre, real dx, real dy) {
    const point room = room_around(self, centre);
    dx = vmin(dx, splat(room.x));
    dy = vmin(dy, splat(room.y));
    quadrants result;
    result.weight = 4 * vmin(room.x - dx, splat(0.5F)) * vmin(room.y - dy, splat(0.5F));
    result.right_down = interpolate(self, centre.x + dx, centre.y + dy);
    result.left_down = interpolate(self, centre.x - dx, centre.y + dy);
    result.right_up = interpolate(self, centre.x + dx, centre.y - dy);
    result.left_up = interpolate(self, centre.x - dx, centre.y - dy);
    return result;
}

SPX_INLINE real radii_from(ring_grid rings, int i) {
    return rings.first + rings.spacing * indices(i);
}

SPX_INLINE real zero_from(real value, int i, int count) {
    return choose(indices(i) < (float)count, value, splat(0));
}

SPX_INLINE float greatest_of(const team *self, real value) {
    FOR_LANES(member, TEAM_SIZE)
    store(self->exchange + member, value);
    team_sync();
    float greatest = self->exchange[0];
    for (int member = 1; member < TEAM_SIZE; member++)
        greatest = greater(greatest, self->exchange[member]);
    team_sync();
    return greatest;
}

/* A table of spokes has their number, and then the cosine and sine of each in one quadrant. */
SPX_INLINE int spoke_count(SPX_GLOBAL const float *spokes) {
    return (int)spokes[0];
}

SPX_INLINE SPX_GLOBAL const float *spokes_after(SPX_GLOBAL const float *spokes) {
    return spokes + 1 + 2 * spoke_count(spokes);
}

SPX_INLINE point middle_of(const team *self) {
    return point_at(0.5F * (float)(self->setup.width - 1), 0.5F * (float)(self->setup.height - 1));
}

/* Fits a plane to the pixels by least squares, or a level if the light is not to slope. */
SPX_INLINE levels measure_levels(const team *self, bool may_slope) {
    const track_setup setup = self->setup;
    const point middle = middle_of(self);
    real sums[5] = {splat(0), splat(0), splat(0), splat(0), splat(0)};
    FOR_LANES(x, setup.width) {
        real column = splat(0), above[3] = {splat(0), splat(0), splat(0)};
        for (int y = 0; y < setup.height; y++) {
            const real value = zero_from(pixels_at(self, x, y), x, setup.width);
            column += value;
            sums[1] += value * value;
            sums[3] += value * ((float)y - middle.y);
            const real difference = value - above[2] + 3 * (above[1] - above[0]);
            sums[4] += y < 3 ? splat(0) : difference * difference;
            above[2] = above[1];
            above[1] = above[0];
            above[0] = value;
        }
        sums[0] += column;
        sums[2] += column * (indices(x) - middle.x);
    }
    float totals[5];
    add_up(self, sums, 5, totals);
    const float count = (float)(setup.width * setup.height), mean = totals[0] / count;
    const float scale = may_slope ? 12 / count : 0;
    const point slope = point_at(scale * totals[2] / (float)(setup.width * setup.width - 1),
                                 scale * totals[3] / (float)(setup.height * setup.height - 1));
    const float squares = totals[1] - slope.x * totals[2] - slope.y * totals[3];
    const levels result = {mean, sqrt(greater(squares / count - mean * mean, 0)), slope,
                           totals[4] / (20 * count)};
    return result;
}

/* A pixel's mass is its distance from the light, less the cut. It is tapered to 0 at 1 /
 * `narrowness` px from `around`. If there is no mass, the result is `around`. */
SPX_INLINE point centre_of_mass(const team *self, levels level, point around, float narrowness) {
    const track_setup setup = self->setup;
    const point middle = middle_of(self);
    real sums[3] = {splat(0), splat(0), splat(0)};
    FOR_LANES(x, setup.width) {
        real light =
            level.mean + level.slope.x * (indices(x) - middle.x) - level.slope.y * middle.y;
        const real dx = indices(x) - around.x;
        const real taper_x = 1 - dx * dx * narrowness * narrowness;
        real column = splat(0), moment = splat(0);
        for (int y = 0; y < setup.height; y++) {
            const float dy = (float)y - around.y;
            const real taper = vmax(taper_x - dy * dy * narrowness * narrowness, splat(0));
            const real excess =
                vabs(pixels_at(self, x, y) - light) - setup.mass_cut * level.deviation;
            const real mass = vmax(excess, splat(0)) * taper;
            column += mass;
            moment += mass * dy;
            light += level.slope.y;
        }
        sums[0] += zero_from(column, x, setup.width);
        sums[1] += zero_from(column * dx, x, setup.width);
        sums[2] += zero_from(moment, x, setup.width);
    }
    float totals[3];
    add_up(self, sums, 3, totals);
    return kept_inside(self, point_at(around.x + totals[1] / (totals[0] + TINY),
                                      around.y + totals[2] / (totals[0] + TINY)));
}

#endif
