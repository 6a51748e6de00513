/* Applies the user's mask and limits to each vector. */

/* A window is masked if its centre is, or at least half of an 8 x 8 sample of its pixels. */
SPX_INLINE bool is_window_masked(place at, screen_setup setup, PIXELS mask) {
    const int left = window_corner(setup.grid, 0, at.x), top = window_corner(setup.grid, 1, at.y);
    const int width = setup.grid.window[0], height = setup.grid.window[1];
    int count = 0;
    for (int i = 0; i < 64; i++)
        count += is_masked(mask, setup.mask, left + (2 * (i % 8) + 1) * width / 16,
                           top + (2 * (i / 8) + 1) * height / 16);
    for (int i = 0; i < 4; i++)
        count += 32 * is_masked(mask, setup.mask, left + (width - i % 2) / 2,
                                top + (height - i / 2) / 2);
    return count >= 32;
}

SPX_INLINE bool is_beyond(vector_limits limits, piv_vector own) {
    return own.ratio < limits.least_ratio || own.u < limits.u[0] || own.u > limits.u[1] ||
           own.v < limits.v[0] || own.v > limits.v[1];
}

/* A limit that is NaN passes everything. */
SPX_INLINE bool breaks_limits(place at, screen_setup setup, INPUT raw) {
    const piv_vector own = load_vector(raw, setup.grid, at.y * setup.grid.columns + at.x);
    if (is_beyond(setup.limits, own))
        return true;
    const neighbourhood around =
        gather_neighbours(raw, flags_of(raw, setup.grid), setup.grid, at.x, at.y, 1, 1);
    if (!around.present)
        return false;
    const float median_length = distance_from_median(&around, 0, 0);
    return distance_from_median(&around, own.u, own.v) > setup.median_limit * median_length ||
           normalised_residual(&around, own.u, own.v, setup.strict_median[1]) >
               setup.strict_median[0];
}

SPX_INLINE void screen_vector(place at, screen_setup setup, INPUT raw, PIXELS mask,
                              OUTPUT flag_words) {
    SPX_GLOBAL unsigned *test_flags = (SPX_GLOBAL unsigned *)flag_words;
    const int index = at.y * setup.grid.columns + at.x;
    if (setup.has_mask && is_window_masked(at, setup, mask))
        test_flags[index] = FLAG_MASKED;
    else if (!test_flags[index] && breaks_limits(at, setup, raw))
        test_flags[index] = FLAG_BEYOND_LIMITS;
}
