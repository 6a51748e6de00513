/* Tells a motion from a still pattern that repeats, or that runs along the vector. Still things
 * match as well against a displacement as along it, and particles that move do not. The plane of a
 * warped window cannot show this once the reversed motion lies beyond its range, so this reads the
 * unwarped frames. */

/* Sums of the two frames' products over a window. */
typedef struct window_matches {
    float forwards, reversed, at_rest;
    float change; /* half the squared difference, without the noise that no two pixels share */
} window_matches;

/* Adds every fourth row of a window, from `first_row`, for a motion of (dx, dy) whole px. */
SPX_INLINE void add_matches(place at, reversal_setup setup, PIXELS first, PIXELS second, int dx,
                            int dy, float gain, int first_row, window_matches *sums) {
    const int left = window_corner(setup.grid, 0, at.x) - dx / 2;
    const int top = window_corner(setup.grid, 1, at.y) - dy / 2;
    const int first_x = clamp_int(left, dx < 0 ? -dx : 0, setup.size[0]);
    const int end_x = clamp_int(left + setup.grid.window[0], 0, setup.size[0] - (dx > 0 ? dx : 0));
    for (int y = top + first_row; y < top + setup.grid.window[1]; y += 4) {
        if (y < 0 || y + dy < 0 || y >= setup.size[1] || y + dy >= setup.size[1])
            continue;
        float difference_before = 0;
        for (int x = first_x; x < end_x; x++) {
            const float first_start = read_pixel(first, setup.frames[0], x, y);
            const float first_end = read_pixel(first, setup.frames[0], x + dx, y + dy);
            const float second_start = gain * read_pixel(second, setup.frames[1], x, y);
            const float second_end = gain * read_pixel(second, setup.frames[1], x + dx, y + dy);
            if (!(fabs(first_start + first_end + second_start + second_end) < INFINITY))
                continue;
            sums->forwards += first_start * second_end;
            sums->reversed += first_end * second_start;
            sums->at_rest += 0.5F * (first_start * second_start + first_end * second_end);
            sums->change += 0.5F * (first_start - second_start) * difference_before;
            difference_before = first_start - second_start;
        }
    }
}

/* A smooth texture that moves by less than its grain matches well in reverse too. But it matches
 * best along the motion. Its lead over the reverse is up to four times all that changes, and its
 * lead over the match at rest is about a quarter of that. A slow texture that changes
 * between the frames shows this less clearly, or not at all, and is given the benefit of the doubt.
 */
SPX_INLINE bool is_broad_motion(window_matches sums, bool is_slow) {
    const float lead = sums.forwards - sums.reversed;
    const float lead_over_rest = sums.forwards - sums.at_rest;
    if (is_slow && sums.at_rest < 2 * sums.change)
        return true;
    const float most = lead > sums.change ? 0.55F : is_slow ? 0.45F : 0;
    return lead_over_rest > 0.08F * lead && lead_over_rest < most * lead;
}

SPX_INLINE bool matches_in_reverse(place at, reversal_setup setup, PIXELS first, PIXELS second,
                                   piv_measurement own) {
    const int dx = (int)rint(own.vector.u), dy = (int)rint(own.vector.v);
    window_matches sums = {0, 0, 0, 0};
    for (int quarter = 0; quarter < 4; quarter++) {
        add_matches(at, setup, first, second, dx, dy, own.gain, quarter, &sums);
        if (sums.reversed < 0.2F * sums.forwards) /* which the other rows will not make up */
            return false;
    }
    return sums.reversed > 0.5F * sums.forwards && sums.at_rest > 0.6F * sums.forwards &&
           !is_broad_motion(sums, is_within(own.vector.u, own.vector.v, 2));
}

/* Reading a window is slow. Still things match best at rest, so it is read only where the first
 * pass found a good match there. */
SPX_INLINE void flag_reversible(place at, reversal_setup setup, INPUT raw, INPUT first_peaks,
                                PIXELS first, PIXELS second, OUTPUT flag_words) {
    SPX_GLOBAL unsigned *test_flags = (SPX_GLOBAL unsigned *)flag_words;
    const int index = at.y * setup.grid.columns + at.x;
    const place nearest = nearest_on(setup.first_grid, setup.grid, at);
    const float at_rest =
        plane_of(first_peaks, setup.first_grid,
                 PLANE_AT_LAG_ZERO)[nearest.y * setup.first_grid.columns + nearest.x];
    const piv_measurement own = load_measurement(raw, setup.grid, index);
    if (!test_flags[index] && !is_within(own.vector.u, own.vector.v, 1) &&
        at_rest > 0.55F * own.vector.correlation &&
        matches_in_reverse(at, setup, first, second, own))
        test_flags[index] = FLAG_OUTLIER;
}
