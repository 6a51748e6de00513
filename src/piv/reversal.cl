/* Tells a motion from a still pattern that repeats, or that runs along the vector. Still things
 * match as well against a displacement as along it, and particles that move do not. The plane of a
 * warped window cannot show this once the reversed motion lies beyond its range, so this reads the
 * unwarped frames. */

/* Sums of the two frames' products over a window. */
typedef struct window_matches {
    float forwards, reversed, at_rest;
    float change; /* half the squared difference, without the noise that no two pixels share */
} window_matches;

SPX_INLINE INPUT row_of(INPUT frame, pixel_layout layout, int y) {
    return frame + offset_of(layout) + (spx_u64)y * (spx_u64)layout.pitch;
}

/* Adds every fourth row of a window, from `first_row`, for a motion of (dx, dy) whole px. It reads
 * runs of pixels without a branch, so that a GPU's thread waits only once for each run. */
SPX_INLINE void add_matches(place at, reversal_setup setup, INPUT first, INPUT second, int dx,
                            int dy, float gain, int first_row, window_matches *sums) {
    enum { RUN = 8 };
    const int left = window_corner(setup.grid, 0, at.x) - dx / 2;
    const int top = window_corner(setup.grid, 1, at.y) - dy / 2;
    const int first_x = clamp_int(left, dx < 0 ? -dx : 0, setup.size[0]);
    const int end_x = clamp_int(left + setup.grid.window[0], 0, setup.size[0] - (dx > 0 ? dx : 0));
    for (int y = top + first_row; y < top + setup.grid.window[1]; y += 4) {
        if (y < 0 || y + dy < 0 || y >= setup.size[1] || y + dy >= setup.size[1])
            continue;
        float difference_before = 0;
        for (int run = first_x; run + RUN <= end_x; run += RUN) {
            SPX_UNROLL
            for (int i = 0; i < RUN; i++) {
                const int x = run + i;
                const float first_start = row_of(first, setup.frames[0], y)[x];
                const float first_end = row_of(first, setup.frames[0], y + dy)[x + dx];
                const float second_start = gain * row_of(second, setup.frames[1], y)[x];
                const float second_end = gain * row_of(second, setup.frames[1], y + dy)[x + dx];
                const bool counts =
                    fabs(first_start + first_end + second_start + second_end) < INFINITY;
                const float difference = counts ? first_start - second_start : 0;
                sums->forwards += counts ? first_start * second_end : 0;
                sums->reversed += counts ? first_end * second_start : 0;
                sums->at_rest +=
                    counts ? 0.5F * (first_start * second_start + first_end * second_end) : 0;
                sums->change += 0.5F * difference * difference_before;
                difference_before = difference;
            }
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

SPX_INLINE bool matches_in_reverse(place at, reversal_setup setup, INPUT first, INPUT second,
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
                                INPUT first, INPUT second, OUTPUT flag_words) {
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
