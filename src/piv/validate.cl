/* Validates each vector, and replaces the outliers. docs/piv-methods.md tabulates the rules.
 *
 * A peak's significance is its height in standard deviations of chance, and its ratio is its height
 * over that of the next highest. `far` is the user's outlier distance, in px. */

/* Returns how many steps of the grid separate two windows that hardly overlap, if at all. */
SPX_INLINE int windows_apart(piv_grid grid, int axis) {
    return (int)greater((float)grid.window[axis] / grid.step[axis] + 0.9F, 1);
}

SPX_INLINE float correction_of(vector_setup setup, INPUT raw, INPUT predictor, int plane,
                               int index) {
    return plane_of(raw, setup.grid, plane)[index] -
           (setup.is_first ? 0 : plane_of(predictor, setup.grid, plane)[index]);
}

/* Returns the index of independent neighbour `i` of 8, or -1 if it is off the grid. Such a
 * neighbour lies a whole window away, because windows that overlap share their particles and so
 * their errors. */
SPX_INLINE int independent_neighbour(place at, piv_grid grid, int i) {
    return neighbour_of(grid, at.x, at.y, i, windows_apart(grid, 0), windows_apart(grid, 1));
}

SPX_INLINE int independent_count(place at, piv_grid grid) {
    const int across = windows_apart(grid, 0), down = windows_apart(grid, 1);
    return (1 + (at.x >= across) + (at.x + across < grid.columns)) *
               (1 + (at.y >= down) + (at.y + down < grid.rows)) -
           1;
}

/* Counts the independent windows that found the same displacement, or the same correction to the
 * predictor. They must agree to a sixteenth of the window, which by chance happens 1 time in 80. */
SPX_INLINE int count_support(place at, vector_setup setup, INPUT raw, INPUT predictor,
                             piv_vector own) {
    const piv_grid grid = setup.grid;
    const int index = at.y * grid.columns + at.x;
    const float tolerance = greater(sqrt((float)(grid.window[0] * grid.window[1])) / 16, 1.5F);
    const float du = correction_of(setup, raw, predictor, PLANE_U, index);
    const float dv = correction_of(setup, raw, predictor, PLANE_V, index);
    int count = 0;
    SPX_UNROLL
    for (int i = 0; i < 8; i++) {
        const int found = independent_neighbour(at, grid, i), other = found < 0 ? index : found;
        const bool has_same_displacement =
            is_within(plane_of(raw, grid, PLANE_U)[other] - own.u,
                      plane_of(raw, grid, PLANE_V)[other] - own.v, tolerance);
        const bool has_same_correction =
            is_within(correction_of(setup, raw, predictor, PLANE_U, other) - du,
                      correction_of(setup, raw, predictor, PLANE_V, other) - dv, tolerance);
        count += (found >= 0) & (has_same_displacement | has_same_correction);
    }
    return count;
}

/* Whether a peak is unlikely to be chance. A chance peak is supported by one independent window 1
 * time in 10, by two 1 time in 250 and by three 1 time in 10,000, so each one lowers the
 * significance needed. A peak at 0 needs more, since what is left of a glow gives the same peak in
 * every window. Earlier passes need less, because a faint peak is still a useful predictor. */
SPX_INLINE bool is_significant(place at, vector_setup setup, INPUT raw, INPUT predictor,
                               piv_measurement own) {
    if (own.significance >= CERTAIN_SIGNIFICANCE)
        return true;
    const int support = count_support(at, setup, raw, predictor, own.vector) +
                        (independent_count(at, setup.grid) < 3);
    const float needed = support == 0   ? CERTAIN_SIGNIFICANCE
                         : support == 1 ? 7
                         : support == 2 ? 5.5F
                         : support == 3 ? CHANCE_SIGNIFICANCE
                                        : 0;
    const float least = is_still(own.vector.u, own.vector.v) ? CHANCE_SIGNIFICANCE : 2.5F;
    return own.significance >= greater(needed - (setup.limits.is_last ? 0 : 2.5F), least);
}

/* Whether the windows around an insignificant one have signal, so that it is worth filling in.
 * Their mean significance must be above that of chance. Each counts up to 6, so that one strong
 * window cannot decide. */
SPX_INLINE bool is_amid_signal(place at, vector_setup setup, INPUT raw) {
    const float least_mean = 4.5F;
    float sum = 0, count = 0;
    SPX_UNROLL
    for (int i = 0; i < 8; i++) {
        const int other = neighbour_of(setup.grid, at.x, at.y, i, 1, 1);
        sum += other < 0 ? 0 : lesser(plane_of(raw, setup.grid, PLANE_SIGNIFICANCE)[other], 6);
        count += other < 0 ? 0.0F : 1.0F;
    }
    return sum > least_mean * count;
}

/* The median test alone rejects good vectors in turbulence, and passes noise that lies among noise.
 * So it is combined with the peak ratio: the clearer a peak, the further its vector may lie from
 * the median. The test's noise floor is the usual 0.1 px (Westerweel and Scarano 2005). */
SPX_INLINE bool fails_median_test(place at, vector_setup setup, INPUT raw, piv_measurement own) {
    const float tied_ratio = 1.02F, weak_ratio = 1.3F, clear_ratio = 2;
    const float far = setup.limits.outlier_distance, threshold = setup.limits.median_threshold;
    const piv_vector vector = own.vector;
    const neighbourhood around =
        gather_neighbours(raw, flags_of(raw, setup.grid), setup.grid, at.x, at.y, 1, 1);
    if (!around.present)
        return vector.ratio < weak_ratio;
    const float distance = distance_from_median(&around, vector.u, vector.v);
    if (vector.ratio < tied_ratio || (vector.ratio < weak_ratio && distance > far / 3) ||
        (vector.ratio < clear_ratio && distance > far))
        return true;
    const bool is_faint = own.significance < CERTAIN_SIGNIFICANCE;
    if (distance <= (is_faint ? far / 6 : far))
        return false;
    return normalised_residual(&around, vector.u, vector.v, 0.1F) >
           (distance > far ? threshold : 2 * threshold);
}

/* The median test against the independent windows, a third of which may be outliers themselves. A
 * vector passes if two of them are `alike`, as they are along a narrow jet. Where the jet meets the
 * border, one is enough for a very clear peak. Otherwise, the more of them lie near their median,
 * the less the vector may differ from it. */
SPX_INLINE bool fails_wide_median_test(place at, vector_setup setup, INPUT raw, INPUT predictor,
                                       piv_vector own, neighbourhood around) {
    const float far = setup.limits.outlier_distance;
    if (!around.present)
        return false;
    const float distance = distance_from_median(&around, own.u, own.v);
    if (distance <= far / 2)
        return false;
    const float median_u = median_of_8(around.u, around.present);
    const float median_v = median_of_8(around.v, around.present);
    int alike = 0, near_median = 0;
    SPX_UNROLL
    for (int i = 0; i < 8; i++) {
        const bool counts = around.present >> i & 1;
        alike += counts &&
                 is_within(around.u[i] - own.u, around.v[i] - own.v, lesser(distance / 2, far));
        near_median +=
            counts && is_within(around.u[i] - median_u, around.v[i] - median_v, distance / 6);
    }
    if (alike >= 2 - (own.ratio > 3 && independent_count(at, setup.grid) < 8))
        return false;
    if (distance <= far)
        return alike == 0 && near_median >= 4;
    if (distance > 2 * far && (alike == 0 || near_median >= 2))
        return true;
    return near_median >= 3 ||
           (count_support(at, setup, raw, predictor, own) < 3 &&
            normalised_residual(&around, own.u, own.v, 0.1F) > 2 * setup.limits.median_threshold);
}

/* Whether dirt has biased a vector. In a slow flow, the peak of the dirt merges with that of the
 * particles and pulls it towards 0. Such a window has over twice the energy of at least 3/8 of the
 * independent ones, and is significantly slower than those, by over `least_lag` px. */
SPX_INLINE bool is_held_back(place at, vector_setup setup, INPUT raw, piv_measurement own,
                             neighbourhood around) {
    const float energy_ratio = 2, least_lag = 0.4F, least_residual = 4;
    unsigned dimmer = 0;
    int count = 0;
    SPX_UNROLL
    for (int i = 0; i < 8; i++) {
        const int found = independent_neighbour(at, setup.grid, i), other = found < 0 ? 0 : found;
        const bool counts =
            (around.present >> i & 1) &
            (plane_of(raw, setup.grid, PLANE_SIGNIFICANCE)[other] > 2 * CHANCE_SIGNIFICANCE) &
            (energy_ratio * plane_of(raw, setup.grid, PLANE_ENERGY)[other] < own.energy);
        dimmer |= (unsigned)counts << i;
        count += counts;
    }
    if (count < 2 || 8 * count < 3 * independent_count(at, setup.grid))
        return false;
    around.present = dimmer;
    const float speed = sqrt(own.vector.u * own.vector.u + own.vector.v * own.vector.v);
    return distance_from_median(&around, 0, 0) - speed > least_lag &&
           normalised_residual(&around, own.vector.u, own.vector.v, 0.05F) > least_residual;
}

/* A circular correlation cannot tell the lag (dx, dy) from one a whole period further. This tells
 * them apart by whether the peak comes mostly from pixels that meet directly, or from those that
 * meet only by wrapping around. */
SPX_INLINE bool is_alias(place at, vector_setup setup, PIXELS first, PIXELS second, int dx,
                         int dy) {
    const int left = window_corner(setup.grid, 0, at.x), top = window_corner(setup.grid, 1, at.y);
    const int width = setup.grid.window[0], height = setup.grid.window[1];
    float direct = 0, wrapped = 0;
    for (int y = 0; y < height; y++) {
        const int turns_y = (y + dy < 0) - (y + dy >= setup.period[1]);
        const int row = y + dy + turns_y * setup.period[1];
        for (int x = 0; x < width && row < height; x++) {
            const int turns_x = (x + dx < 0) - (x + dx >= setup.period[0]);
            const int column = x + dx + turns_x * setup.period[0];
            if (column >= width) /* in the padding */
                continue;
            const float product = read_pixel(first, setup.frames[0], left + x, top + y) *
                                  read_pixel(second, setup.frames[1], left + column, top + row);
            const float counted = fabs(product) < INFINITY ? product : 0;
            direct += turns_x || turns_y ? 0 : counted;
            wrapped += turns_x || turns_y ? counted : 0;
        }
    }
    return wrapped > direct;
}

/* The check for an alias is slow. An alias is only about as high as the share of the window that
 * wraps around, so a peak well above that is not checked. */
SPX_INLINE bool is_out_of_range(place at, vector_setup setup, INPUT raw, INPUT predictor,
                                PIXELS first, PIXELS second, piv_vector own) {
    const int index = at.y * setup.grid.columns + at.x;
    const float dx = rint(correction_of(setup, raw, predictor, PLANE_U, index));
    const float dy = rint(correction_of(setup, raw, predictor, PLANE_V, index));
    const float wrapping =
        fabs(dx) / (float)setup.grid.window[0] + fabs(dy) / (float)setup.grid.window[1];
    return setup.period[0] && own.correlation < 2.5F * wrapping &&
           is_alias(at, setup, first, second, (int)dx, (int)dy);
}

SPX_INLINE unsigned test_vector(place at, vector_setup setup, INPUT raw, INPUT predictor,
                                INPUT still_list, INPUT still_peaks, PIXELS first, PIXELS second) {
    const piv_measurement own = load_measurement(raw, setup.grid, at.y * setup.grid.columns + at.x);
    const piv_vector vector = own.vector;
    if (vector.flag == FLAG_NO_SIGNAL)
        return FLAG_NO_SIGNAL;
    const neighbourhood independent =
        gather_neighbours(raw, flags_of(raw, setup.grid), setup.grid, at.x, at.y,
                          windows_apart(setup.grid, 0), windows_apart(setup.grid, 1));
    if (!is_significant(at, setup, raw, predictor, own))
        return is_amid_signal(at, setup, raw) ? vector.flag | FLAG_OUTLIER : FLAG_NO_SIGNAL;
    if (vector.flag || fails_median_test(at, setup, raw, own) ||
        fails_wide_median_test(at, setup, raw, predictor, vector, independent) ||
        is_held_back(at, setup, raw, own, independent) ||
        (hides_motion(at, setup, raw, still_list, still_peaks, own) &&
         !(setup.is_first &&
           explains_difference(at, setup, still_list, still_peaks, first, second, own))))
        return vector.flag | FLAG_OUTLIER;
    return is_out_of_range(at, setup, raw, predictor, first, second, vector)
               ? FLAG_OUT_OF_RANGE | FLAG_OUTLIER
               : 0;
}

SPX_INLINE void validate_vector(place at, vector_setup setup, INPUT raw, INPUT predictor,
                                INPUT still_list, INPUT still_peaks, PIXELS first, PIXELS second,
                                OUTPUT test_flags) {
    ((SPX_GLOBAL unsigned *)test_flags)[at.y * setup.grid.columns + at.x] =
        test_vector(at, setup, raw, predictor, still_list, still_peaks, first, second);
}

/* Whether a vector that passed should fail with its surroundings. If under a quarter of the
 * independent windows are trusted, a faint peak has probably passed by chance. If three quarters
 * are outliers, the predictor there was bad, however strong the peak. */
SPX_INLINE bool is_amid_failures(place at, vector_setup setup, INPUT raw,
                                 SPX_GLOBAL const unsigned *test_flags) {
    const piv_grid grid = setup.grid;
    const int index = at.y * grid.columns + at.x, count = independent_count(at, grid);
    int trusted = 0, outliers = 0;
    SPX_UNROLL
    for (int i = 0; i < 8; i++) {
        const int other = independent_neighbour(at, grid, i);
        const unsigned flag = test_flags[other < 0 ? index : other];
        trusted += (other >= 0) & (flag == 0 || flag == FLAG_BEYOND_LIMITS);
        outliers += (flag & FLAG_OUTLIER) != 0;
    }
    const bool is_faint = plane_of(raw, grid, PLANE_SIGNIFICANCE)[index] < CERTAIN_SIGNIFICANCE;
    return count >= 3 && ((is_faint && 4 * trusted < count) || 4 * outliers >= 3 * count);
}

/* How many windows away the next pass's predictor may be taken from. */
enum { FARTHEST_FILL = 4 };

/* Writes the vector to `field` as it is reported, and to `carried` for the next pass. An outlier is
 * replaced by the median of its trusted neighbours. A window without signal is reported as NaN, but
 * `carried` always gets a finite value. */
SPX_INLINE void replace_outlier(place at, vector_setup setup, INPUT raw, INPUT flag_words,
                                INPUT predictor, OUTPUT field, OUTPUT carried) {
    SPX_GLOBAL const unsigned *test_flags = (SPX_GLOBAL const unsigned *)flag_words;
    const piv_grid grid = setup.grid;
    const int index = at.y * grid.columns + at.x;
    piv_vector vector = load_vector(raw, grid, index);
    float u = vector.u, v = vector.v;
    vector.flag = test_flags[index];
    if (vector.flag == FLAG_BEYOND_LIMITS ||
        (!vector.flag && is_amid_failures(at, setup, raw, test_flags)))
        vector.flag = FLAG_OUTLIER;
    if (vector.flag) {
        const neighbourhood around = gather_neighbours(raw, test_flags, grid, at.x, at.y, 1, 1);
        neighbourhood nearest = around;
        for (int far = 2; far <= FARTHEST_FILL && !nearest.present; far++)
            nearest = gather_neighbours(raw, test_flags, grid, at.x, at.y, far, far);
        if (nearest.present) {
            u = median_of_8(nearest.u, nearest.present);
            v = median_of_8(nearest.v, nearest.present);
        } else {
            u = setup.is_first ? 0 : plane_of(predictor, grid, PLANE_U)[index];
            v = setup.is_first ? 0 : plane_of(predictor, grid, PLANE_V)[index];
        }
        const bool replaced = around.present && (vector.flag & FLAG_OUTLIER);
        vector.flag |= replaced ? FLAG_REPLACED : 0;
        vector.u = replaced ? u : NAN;
        vector.v = replaced ? v : NAN;
    }
    store_vector(field, grid, index, vector);
    carried[index] = u;
    carried[vector_count(grid) + index] = v;
}
