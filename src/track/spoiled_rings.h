/* Deals with the rings of a profile that would mislead the look-up of z: those that saturate the
 * camera, and those that another object crosses. */
#ifndef SUBPIX_TRACK_SPOILED_RINGS_H
#define SUBPIX_TRACK_SPOILED_RINGS_H

#include "track/profile.h"

/* The region is saturated if so many pixels share its highest value. The camera's own limit is not
 * known, as 12 bits are often stored in 16. A tie by chance only costs a ring or two. */
enum { LEAST_SATURATED = 3 };

/* A ring keeps half of its weight if this share of it is saturated. A hot pixel is less. */
#define HALVING_SHARE 0.03F

/* Two departures explain under this share of a misfit that has another cause. */
#define EXPLAINED_BY_CHANCE 0.25F

/* Ridge regression's penalty, as a share of the misfit. A neighbour's coefficients are near 1, and
 * this keeps noise from being fitted with much larger ones. */
#define RIDGE 0.03F

typedef struct saturation {
    float level; /* as it is stored */
    float reach; /* px from the centre beyond which no ring is touched; 0 if none is */
} saturation;

SPX_INLINE saturation find_saturation(const team *self, point centre) {
    const track_setup setup = self->setup;
    const float binning = (float)setup.binning;
    const point stored =
        point_at((centre.x + 0.5F) * binning - 0.5F, (centre.y + 0.5F) * binning - 0.5F);
    real highest = splat(-INFINITY), ties = splat(0), furthest = splat(0);
    FOR_LANES(x, setup.width * setup.binning) {
        const real dx = stored_columns(self, x) - stored.x;
        for (int y = 0; y < setup.height * setup.binning; y++) {
            const real value = stored_pixels_at(self, x, y);
            const real squared = dx * dx + ((float)y - stored.y) * ((float)y - stored.y);
            ties = choose(value > highest, splat(1), choose(value == highest, ties + 1, ties));
            furthest = choose(value > highest, squared,
                              choose(value == highest, vmax(furthest, squared), furthest));
            highest = vmax(highest, value);
        }
    }
    const float level = greatest_of(self, highest);
    const float reach = sqrt(greatest_of(self, choose(highest == level, furthest, splat(0))));
    const real own_ties = choose(highest == level, ties, splat(0));
    float count;
    add_up(self, &own_ties, 1, &count);
    const saturation result = {level, count >= LEAST_SATURATED ? reach / binning + 1 : 0};
    return result;
}

/* Whether the stored pixel nearest to a place has the value `level`. */
SPX_INLINE int is_saturated(const team *self, float level, float x, float y) {
    const point place = kept_inside(self, point_at(x, y));
    const float binning = (float)self->setup.binning;
    return stored_pixel(self, (int)((place.x + 0.5F) * binning),
                        (int)((place.y + 0.5F) * binning)) == level;
}

SPX_INLINE void discount_saturated_rings(const team *self, point centre,
                                         SPX_GLOBAL const float *spokes) {
    const ring_grid rings = self->setup.rings;
    const saturation found = find_saturation(self, centre);
    const float level = found.level;
    FOR_EACH(i, clamp_int((int)ceil((found.reach - rings.first) / rings.spacing), 0, rings.count)) {
        const float radius = rings.first + rings.spacing * (float)i;
        int count = 0;
        for (int spoke = 0; spoke < spoke_count(spokes); spoke++) {
            const float dx = radius * spokes[1 + 2 * spoke], dy = radius * spokes[2 + 2 * spoke];
            count += is_saturated(self, level, centre.x + dx, centre.y + dy) +
                     is_saturated(self, level, centre.x - dx, centre.y + dy) +
                     is_saturated(self, level, centre.x + dx, centre.y - dy) +
                     is_saturated(self, level, centre.x - dx, centre.y - dy);
        }
        const float excess = (float)count / (4 * HALVING_SHARE * (float)spoke_count(spokes));
        line_of(self, RING_WEIGHT)[i] /= 1 + excess * excess;
    }
    team_sync();
}

/* A neighbour touches a ring on one side, so it adds the same fringes to the ring's mean as to its
 * ovalness. This takes from the means as much of the two oval departures as explains the misfit.
 * A bead that is oval itself leaves no misfit, and loses nothing. Returns the variance removed. */
SPX_INLINE float remove_neighbour(const team *self, height_match match) {
    const int count = self->setup.rings.padded_count;
    SPX_LOCAL float *means = line_of(self, RING_MEAN);
    SPX_LOCAL const float *firsts = line_of(self, DIAGONAL), *seconds = line_of(self, OVAL);
    real products[5] = {splat(0), splat(0), splat(0), splat(0), splat(0)};
    FOR_LANES(i, count) {
        const real weight = load(line_of(self, RING_WEIGHT) + i);
        const real first = load(firsts + i), second = load(seconds + i);
        const real left = zero_from(load(line_of(self, RESIDUAL) + i), i, self->setup.rings.count);
        products[0] += weight * first * first;
        products[1] += weight * first * second;
        products[2] += weight * second * second;
        products[3] += weight * first * left;
        products[4] += weight * second * left;
    }
    float totals[5];
    add_up(self, products, 5, totals);
    const float scale = 1 / greater(match.misfit, TINY);
    const float a = totals[0] * scale + RIDGE, b = totals[1] * scale, c = totals[2] * scale + RIDGE;
    const float p = totals[3] * scale, q = totals[4] * scale;
    const float of_first = (c * p - b * q) / (a * c - b * b);
    const float of_second = (a * q - b * p) / (a * c - b * b);
    const float explained = of_first * p + of_second * q;
    if (!(explained > EXPLAINED_BY_CHANCE))
        return 0;
    const float trust = lesser(explained / EXPLAINED_BY_CHANCE - 1, 1);
    FOR_LANES(i, count) {
        const real fringes = of_first * load(firsts + i) + of_second * load(seconds + i);
        store(means + i, load(means + i) - trust * fringes);
    }
    return trust * explained * match.misfit;
}

#endif
