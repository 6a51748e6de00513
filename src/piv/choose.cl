/* Chooses each window's peak from up to three: its highest, a moving one under a highest that
 * stands still, and the one from the search for large motion (pyramid.cl). */

/* Returns the highest peak if that moves, and otherwise the lower, moving one, which may be
 * missing. */
SPX_INLINE piv_measurement moving_peak(INPUT peaks, piv_grid grid, int index) {
    const bool is_highest_still =
        is_still(plane_of(peaks, grid, PLANE_U)[index], plane_of(peaks, grid, PLANE_V)[index]);
    return load_measurement(plane_of(peaks, grid, is_highest_still ? RAW_PLANES : 0), grid, index);
}

/* Returns the more significant moving peak: that of the window in its place, or that of its two
 * copies moved apart. */
SPX_INLINE piv_measurement best_motion(vector_setup setup, INPUT peaks, INPUT far_list,
                                       INPUT far_peaks, int index) {
    const piv_measurement near = moving_peak(peaks, setup.grid, index);
    if (!setup.has_far_peaks || is_window_skipped(setup.grid, WINDOWS_LISTED, far_list, index))
        return near;
    const piv_measurement far = moving_peak(far_peaks, setup.grid, index);
    return far.significance > near.significance ? far : near;
}

/* Whether to prefer a moving peak to a higher one that stands still. Under dirt or a still texture,
 * the windows around show the same flow. At the edge of fluid at rest a window holds two motions
 * too, but there the neighbours on one side show only rest, and the higher peak is the better
 * guess. */
SPX_INLINE bool is_motion_shared(place at, vector_setup setup, INPUT peaks, INPUT far_list,
                                 INPUT far_peaks, piv_vector own) {
    const int fewest_agreeing = 3, most_at_rest = 1;
    int agreeing = 0, at_rest = 0;
    for (int i = 0; i < 8; i++) {
        const int neighbour = neighbour_of(setup.grid, at.x, at.y, i, 1, 1);
        if (neighbour < 0)
            continue;
        const piv_vector other = best_motion(setup, peaks, far_list, far_peaks, neighbour).vector;
        agreeing += is_within(other.u - own.u, other.v - own.v, setup.limits.outlier_distance);
        at_rest += other.flag == FLAG_NO_SIGNAL && flags_of(peaks, setup.grid)[neighbour] == 0;
    }
    return agreeing >= fewest_agreeing && at_rest <= most_at_rest;
}

SPX_INLINE void choose_peak(place at, vector_setup setup, INPUT peaks, INPUT far_list,
                            INPUT far_peaks, OUTPUT raw) {
    const int index = at.y * setup.grid.columns + at.x;
    const piv_measurement highest = load_measurement(peaks, setup.grid, index);
    const piv_measurement moving = best_motion(setup, peaks, far_list, far_peaks, index);
    const bool moves = moving.significance >= highest.significance ||
                       (moving.vector.flag == 0 &&
                        is_motion_shared(at, setup, peaks, far_list, far_peaks, moving.vector));
    store_measurement(raw, setup.grid, index, moves ? moving : highest);
}
