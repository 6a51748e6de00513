/* What is found for each vector beyond its peak: the user's limits and masks, and its uncertainty.
 */

/* Its centre is, or half of an 8 x 8 sample of it. */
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

SPX_INLINE void screen_vector(place at, screen_setup setup, INPUT raw, PIXELS mask, OUTPUT words) {
    SPX_GLOBAL unsigned *verdicts = (SPX_GLOBAL unsigned *)words;
    const int index = at.y * setup.grid.columns + at.x;
    if (setup.has_mask && is_window_masked(at, setup, mask))
        verdicts[index] = FLAG_MASKED;
    else if (!verdicts[index] && breaks_limits(at, setup, raw))
        verdicts[index] = FLAG_OUTLIER;
}

/* Each pixel's part in the difference between the correlation one step forwards and one back, along
 * x for z = 0 and along y for 1. */
SPX_INLINE void find_asymmetry(place at, plane_setup setup, INPUT frames, OUTPUT parts) {
    const place own = {at.x, at.y, 0};
    const place next = {clamp_int(at.x + 1 - at.z, 0, setup.width - 1),
                        clamp_int(at.y + at.z, 0, setup.height - 1), 0};
    const int i = plane_index(own, setup), j = plane_index(next, setup);
    INPUT second = frames + setup.width * setup.height;
    parts[plane_index(at, setup)] = or_zero(frames[i] * second[j] - frames[j] * second[i]);
}

/* Wieneke 2015: the scatter of those parts is the noise of the peak's asymmetry, which the peak fit
 * turns into a distance. The parts are blurred, so that their squares hold the covariances too. */
SPX_INLINE void find_uncertainty(place at, screen_setup setup, INPUT frames, INPUT parts,
                                 OUTPUT field) {
    const int left = window_corner(setup.grid, 0, at.x), top = window_corner(setup.grid, 1, at.y);
    const int pixels = setup.pixels, step = at.z ? setup.width : 1;
    INPUT second = frames + pixels;
    float middle = 0, flank = 0, scatter = 0;
    for (int y = top; y < top + setup.grid.window[1] - at.z; y++) {
        for (int x = left; x < left + setup.grid.window[0] - 1 + at.z; x++) {
            const int i = y * setup.width + x, j = i + step;
            const float both = frames[i] * second[i] + frames[j] * second[j];
            middle += or_zero(both);
            flank += or_zero(frames[i] * second[j] + frames[j] * second[i]);
            scatter += parts[at.z * pixels + i] * parts[at.z * pixels + i];
        }
    }
    const float swing = sqrt(scatter / setup.smoothing_gain), least = 1e-3F * middle;
    const int index = at.y * setup.grid.columns + at.x;
    const bool measured = flags_of(field, setup.grid)[index] == 0 && middle > greater(flank, 0);
    const float lift = greater(swing + 0.2F * middle - flank, 0);
    field[(PLANE_U_UNCERTAINTY + at.z) * vector_count(setup.grid) + index] =
        measured ? gaussian_summit(greater(flank - swing + lift, least), middle + lift,
                                   flank + swing + lift)
                 : NAN;
}
