/* Tells the peak of two copies from those of a specimen that repeats, such as an array of wells or
 * the walls of a channel.
 *
 * The logarithm of two copies' spectrum, log|1 + r z|, has the terms r, -r^2 / 2, r^3 / 3 and so
 * on. So their peak has a trough at twice its distance. Three or more repeats have a peak there
 * instead. The limits were chosen by trial on drawn lattices and channels. */

/* A peak is the specimen's if, relative to its height, there is this much at twice its place, */
#define HIGHEST_DOUBLE 0.2F
/* this much at a half or a third of its place, which makes it a multiple of a period, */
#define HIGHEST_FRACTION 0.5F
/* or this much in both of the outermost rows. That is the ridge which parallel walls give. */
#define HIGHEST_RIDGE 0.6F
/* The px on each side in which those are looked for. A ridge may be tilted. */
enum { DOUBLE_REACH = 2, FRACTION_REACH = 1, RIDGE_REACH = 3 };

SPX_INLINE float highest_near(focus_setup setup, INPUT excess, int u, int v, int reach) {
    float highest = -INFINITY;
    SPX_UNROLL
    for (int k = -RIDGE_REACH; k <= RIDGE_REACH; k++)
        highest = greater(highest, excess_at(setup, excess, u + clamp_int(k, -reach, reach), v));
    return highest;
}

/* Distances within the central peak tell nothing. */
SPX_INLINE float highest_at_fraction(focus_setup setup, INPUT excess, int u, int v, float share) {
    const int near_u = (int)nearest_whole(share * (float)u);
    const int near_v = (int)nearest_whole(share * (float)v);
    const float highest = highest_near(setup, excess, near_u, near_v, FRACTION_REACH);
    return near_u > LEAST_NEAREST ? highest : 0;
}

SPX_INLINE bool is_repeat(focus_setup setup, INPUT excess, int u, int v) {
    const float height = excess_at(setup, excess, u, v);
    const float fraction = greater(highest_at_fraction(setup, excess, u, v, 1 / 2.0F),
                                   highest_at_fraction(setup, excess, u, v, 1 / 3.0F));
    const float ridge = lesser(highest_near(setup, excess, u, -TILT, RIDGE_REACH),
                               highest_near(setup, excess, u, TILT, RIDGE_REACH));
    return highest_near(setup, excess, 2 * u, 2 * v, DOUBLE_REACH) > HIGHEST_DOUBLE * height ||
           fraction > HIGHEST_FRACTION * height || ridge > HIGHEST_RIDGE * height;
}

/* Gives the height of each local maximum in the searched range, negated if it is the specimen's,
 * and 0 elsewhere. The flank of a peak that lies outside counts as a maximum at the range's edge.
 */
SPX_INLINE void sort_peaks(place at, focus_setup setup, INPUT excess, OUTPUT peaks) {
    const int u = at.x, v = at.y - SEARCHED_TILT;
    const int first = (int)floor(setup.range[0]), last = (int)ceil(setup.range[1]);
    const float height = excess_at(setup, excess, u, v);
    bool is_peak = u >= first && u <= last && height > 0;
    SPX_UNROLL
    for (int k = 0; k < 9; k++)
        is_peak =
            is_peak && height >= excess_at(setup, excess, clamp_int(u + k % 3 - 1, first, last),
                                           clamp_int(v + k / 3 - 1, -SEARCHED_TILT, SEARCHED_TILT));
    peaks[at.y * setup.span + u] = !is_peak                                              ? 0
                                   : setup.is_cepstrum && is_repeat(setup, excess, u, v) ? -height
                                                                                         : height;
}
