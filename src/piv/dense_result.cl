/* Flags each node, and samples the field on the output's grid. */

/* A node's result holds its flag and these bits. Where the windows are in doubt, something still
 * may be holding the field, so a vector near 0 is flagged. If the cells also correlate only in
 * part, a slow one is too. A still pattern that repeats draws the field towards its period, so
 * where the frames are PARTLY_STILL, a motion needs the windows' backing. is_unbacked() has the
 * speeds. */
enum {
    FITS_BADLY = 256,
    DOUBTED_AT_REST = 512,
    DOUBTED_IF_SLOW = 1024,
    PARTLY_STILL = 2048,
    PARTLY_STILL_IF_FAST = 4096
};

/* Rates how well each cell matches. The prior that a cell amid flow must move is weak here, because
 * a cell at rest may be the centre of a vortex. */
SPX_INLINE void rate_cells(place at, dense_setup setup, INPUT light, INPUT field,
                           OUTPUT equations) {
    equations[node_index(at, setup, MATCH)] =
        equations[node_index(at, setup, SEEDING)] * (1 - stillness(at, setup, light, field, 0.3F)) *
        correlation_of(equations[node_index(at, setup, POWER)],
                       equations[node_index(at, setup, MISFIT)]);
}

/* Means over the cells around a node. Every cell that stands out from the noise counts equally in
 * the correlation, so that one bright speck cannot decide it. */
typedef struct cell_survey {
    float seeding, match, correlation;
} cell_survey;

SPX_INLINE cell_survey survey_at(INPUT planes, dense_setup setup, place at, int depth) {
    const float seeding = pooled_at(planes, setup, at, depth, SEEDING);
    const float match = pooled_at(planes, setup, at, depth, MATCH);
    const cell_survey survey = {seeding, match, share_of(match, seeding)};
    return survey;
}

/* Returns the square of the px by which the cells near a node would still move it, beyond what
 * noise explains. */
SPX_INLINE float squared_pull(INPUT planes, dense_setup setup, place at, INPUT totals) {
    const float weight = (pooled_at(planes, setup, at, NEAR_DEPTH, CURVE_XX) +
                          pooled_at(planes, setup, at, NEAR_DEPTH, CURVE_YY)) /
                         2;
    const float slope = squared(pooled_at(planes, setup, at, NEAR_DEPTH, SLOPE_X)) +
                        squared(pooled_at(planes, setup, at, NEAR_DEPTH, SLOPE_Y));
    return share_of(slope - totals[SCATTER] * weight / 6, weight * weight);
}

/* Returns the flag of the window that lies (across, down) half windows from the one at `at`. */
SPX_INLINE unsigned window_flag(INPUT windows, dense_setup setup, place at, int across, int down) {
    const piv_grid grid = setup.windows;
    const int column = clamp_int(at.x + across * half_window(setup, 0), 0, grid.columns - 1);
    const int row = clamp_int(at.y + down * half_window(setup, 1), 0, grid.rows - 1);
    return flags_of(windows, grid)[row * grid.columns + column];
}

/* Whether a quarter of the 5 x 5 windows around have failed. One without signal counts only if the
 * window opposite it has failed too, because at the rim of a seeded region one side is empty. */
SPX_INLINE bool is_amid_doubt(INPUT windows, dense_setup setup, place window) {
    int doubts = 0;
    for (int k = 0; k < 25; k++) {
        const unsigned flag = window_flag(windows, setup, window, k % 5 - 2, k / 5 - 2);
        const unsigned opposite = window_flag(windows, setup, window, 2 - k % 5, 2 - k / 5);
        doubts += (flag & FLAG_OUTLIER) ||
                  ((flag & FLAG_NO_SIGNAL) && (opposite & (FLAG_OUTLIER | FLAG_NO_SIGNAL)));
    }
    return doubts >= 6;
}

/* The misfit of the unwarped frames, over about the same cells as a node at NEAR_DEPTH. */
SPX_INLINE float misfit_at_rest(INPUT light, dense_setup setup, place at) {
    float sum = 0;
    for (int down = -HALO; down <= HALO; down++) {
        SPX_UNROLL
        for (int across = -HALO; across <= HALO; across++)
            sum += (HALO + 1 - fabs((float)across)) * (HALO + 1 - fabs((float)down)) *
                   node_near(light, setup, at, REST_MISFIT, across, down);
    }
    return sum / squared(squared(HALO + 1));
}

/* Returns the bits for frames that correlate without any warp, and whose warp leaves much of their
 * misfit. Noise does the same to a slow flow, of which more must therefore be left. A few bright
 * specks spoil the correlation of the pixels but not that of most cells. They do not count, unless
 * the warp has gained hardly anything. */
SPX_INLINE int stillness_bits(float power, float misfit, float at_rest, cell_survey near) {
    const bool correlates_at_rest = 1 - 2 * share_of(at_rest, 4 * power + misfit) > 0.15F;
    const bool has_dirt = correlation_of(power, misfit) < near.correlation - 0.1F;
    if (!correlates_at_rest || (has_dirt && misfit < 0.85F * at_rest))
        return 0;
    return misfit > 0.4F * at_rest   ? PARTLY_STILL
           : misfit > 0.1F * at_rest ? PARTLY_STILL_IF_FAST
                                     : 0;
}

/* docs/dense.md lists these rules. Most compare a node with its wide surroundings, because good
 * pairs differ too much in seeding and correlation for fixed limits. */
SPX_INLINE void flag_nodes(place at, dense_setup setup, INPUT close_planes, INPUT near_planes,
                           INPUT wide_planes, INPUT variances, INPUT change, INPUT windows,
                           INPUT totals, OUTPUT results) {
    const cell_survey close = survey_at(close_planes, setup, at, CLOSE_DEPTH);
    const cell_survey near = survey_at(near_planes, setup, at, NEAR_DEPTH);
    const cell_survey wide = survey_at(wide_planes, setup, at, WIDE_DEPTH);
    const place window = nearest_on(setup.windows, setup.nodes, at);
    const unsigned own_flag = window_flag(windows, setup, window, 0, 0);
    const float noise = variances[node_index(at, setup, NOISE_VARIANCE)];
    const float gap = variances[node_index(at, setup, GAP_VARIANCE)];
    const float error = sqrt(noise + variances[node_index(at, setup, DETAIL_VARIANCE)] +
                             squared_length(change, setup, at) / 2); /* px */

    const bool is_unmatched = !(near.correlation > 0.15F) || near.match < 0.15F * wide.match;
    const bool is_blank = near.seeding < 0.3F * wide.seeding || (own_flag & FLAG_NO_SIGNAL);
    const bool misfits =
        squared_pull(near_planes, setup, at, totals) > squared(0.2F) ||
        (0.6F * wide.correlation - close.correlation) * sqrt(close.seeding) > 0.15F;
    const bool is_beyond_seeding =
        close.match < 0.4F * (wide.match - 0.2F) && close.seeding < 0.5F * wide.seeding;
    /* Beside an empty area, or where many particles are lost, their spacing is overestimated. So
     * the variance from gaps counts only where the wide surroundings correlate. */
    const bool is_sparse = near.seeding < 0.4F && wide.correlation > 0.45F;
    const bool is_unresolved = !(error < 0.5F) || (is_sparse && gap > 0.03F);
    /* A still texture over the particles gives a partial correlation, and pulls some windows to
     * 0. */
    const bool is_mixed =
        near.seeding > 0.3F && near.correlation < 0.85F && is_amid_doubt(windows, setup, window);
    const bool is_doubted = is_mixed || (own_flag & ~(unsigned)FLAG_MASKED);
    const bool is_unproven = lesser(near.correlation, close.correlation) < 0.5F &&
                             (near.correlation < 0.7F * wide.correlation ||
                              wide.correlation < 0.3F || error > (is_mixed ? 0.15F : 0.25F));

    int result = 0;
    if (is_unmatched || misfits || is_beyond_seeding || is_unresolved ||
        (is_doubted && is_unproven))
        result = is_unmatched && is_blank ? FLAG_NO_SIGNAL : FLAG_NOT_CONVERGED;
    result |= (is_unmatched || misfits ? FITS_BADLY : 0) | (is_doubted ? DOUBTED_AT_REST : 0);
    result |= is_doubted && near.correlation < 0.7F ? DOUBTED_IF_SLOW : 0;
    const float misfit = pooled_at(near_planes, setup, at, NEAR_DEPTH, MISFIT);
    const float power = pooled_at(near_planes, setup, at, NEAR_DEPTH, POWER);
    const float at_rest = misfit_at_rest(results, setup, at); /* they share the light's memory */
    result |= stillness_bits(power, misfit, at_rest, near);
    results[node_index(at, setup, NODE_FLAGS)] = (float)result;
    results[node_index(at, setup, NODE_CORRELATION)] = correlation_of(power, misfit);
    results[node_index(at, setup, NODE_VARIANCE)] = 0.62F * noise + gap;
}

/* The warp interpolates the nodes linearly, which cuts the corners of a curved flow, so the nodes
 * that fit best overshoot it. This corrects them by their second difference. The mean over a cell
 * holds 1/8 of that under linear interpolation and 5/128 for a smooth flow, and the difference is
 * 11/128. */
SPX_INLINE void finish_nodes(place at, dense_setup setup, INPUT field, OUTPUT nodes) {
    nodes[predictor_index(at, setup)] =
        field[node_index(at, setup, at.z)] + 11.0F / 128 *
                                                 (second_difference(field, setup, at, at.z, 0) +
                                                  second_difference(field, setup, at, at.z, 1));
}

/* Whether a vector is not backed by the frames. Either an end of its path lies in the outermost
 * cells, which have no equations, or it lies in a margin too far from the windows to have had a
 * start. */
SPX_INLINE bool is_extrapolated(dense_setup setup, int axis, int index, float displacement) {
    const float position = grid_position(setup.output, axis, index), reach = fabs(displacement) / 2;
    const int cells = axis ? setup.nodes.rows : setup.nodes.columns;
    const int last = (axis ? setup.windows.rows : setup.windows.columns) - 1;
    const float window = (float)setup.windows.window[axis];
    return position - reach < CELL || position + reach > (float)((cells - 1) * CELL - 1) ||
           position < grid_position(setup.windows, axis, 0) - window / 2 ||
           position > grid_position(setup.windows, axis, last) + window;
}

/* Whether a vector lies further from the windows' field than the windows around `window` vary,
 * beyond `least` px. */
SPX_INLINE bool departs_from_windows(INPUT start, dense_setup setup, place at, place window,
                                     piv_vector vector, float least) {
    const int across = half_window(setup, 0), down = half_window(setup, 1) * setup.start.columns;
    const int own = window.y * setup.start.columns + 2 * down + window.x + 2 * across;
    float departure = 0, variation = 0;
    for (int axis = 0; axis < 2; axis++) {
        INPUT values = plane_of(start, setup.start, PLANE_U + axis);
        departure += squared((axis ? vector.v : vector.u) -
                             interpolated(values, setup.start, setup.output, at.x, at.y));
        for (int k = 0; k < 4; k++)
            variation +=
                squared(values[own + (k % 2 ? 1 : -1) * (k / 2 ? down : across)] - values[own]);
    }
    return departure > squared(least) + variation / 2;
}

/* Whether a vector needs the windows' backing, by its node's `result` and its speed, and lacks it.
 */
SPX_INLINE bool is_unbacked(place at, dense_setup setup, INPUT windows, INPUT start,
                            unsigned result, piv_vector vector) {
    const place own = nearest_on(setup.windows, setup.output, at);
    const piv_vector window =
        load_vector(windows, setup.windows, own.y * setup.windows.columns + own.x);
    const float speed = sqrt(squared(vector.u) + squared(vector.v));
    if (speed < (result & DOUBTED_IF_SLOW ? 1 : result & DOUBTED_AT_REST ? 0.4F : 0))
        return true;
    if (speed > (result & PARTLY_STILL ? 0.4F : result & PARTLY_STILL_IF_FAST ? 3 : INFINITY))
        return ((window.flag & ~(unsigned)FLAG_MASKED) && is_amid_doubt(windows, setup, own)) ||
               departs_from_windows(start, setup, at, own, vector, 0.3F);
    /* Detail that the windows have missed makes the frames match better than they did there. */
    return !window.flag && vector.correlation < lesser(window.correlation + 0.1F, 0.75F) &&
           departs_from_windows(start, setup, at, own, vector, 0.8F);
}

/* Writes one vector of the output. A smoothness that the user gave may be too high for the flow, so
 * where the field then fits badly, the windows' field is reported in its place. */
SPX_INLINE void sample_field(place at, dense_setup setup, INPUT nodes, INPUT results, INPUT totals,
                             INPUT windows, INPUT start, PIXELS mask, OUTPUT field) {
    const place node = nearest_on(setup.nodes, setup.output, at);
    const place own = nearest_on(setup.windows, setup.output, at);
    const int index = at.y * setup.output.columns + at.x;
    const piv_vector window =
        load_vector(windows, setup.windows, own.y * setup.windows.columns + own.x);
    const unsigned result = (unsigned)results[node_index(node, setup, NODE_FLAGS)];
    piv_vector vector = {
        interpolated(plane_of(nodes, setup.nodes, PLANE_U), setup.nodes, setup.output, at.x, at.y),
        interpolated(plane_of(nodes, setup.nodes, PLANE_V), setup.nodes, setup.output, at.x, at.y),
        result & (FLAG_NO_SIGNAL | FLAG_NOT_CONVERGED),
        results[node_index(node, setup, NODE_CORRELATION)], window.ratio};
    const bool lacks_backing =
        !vector.flag && is_unbacked(at, setup, windows, start, result, vector);
    if (lacks_backing)
        vector.flag = FLAG_NOT_CONVERGED;
    if (setup.given_stiffness > 0 && (lacks_backing || (result & FITS_BADLY)) && !window.flag) {
        vector.u = interpolated(plane_of(start, setup.start, PLANE_U), setup.start, setup.output,
                                at.x, at.y);
        vector.v = interpolated(plane_of(start, setup.start, PLANE_V), setup.start, setup.output,
                                at.x, at.y);
    }
    if (is_beyond(setup.limits, vector) && vector.flag != FLAG_NO_SIGNAL)
        vector.flag = FLAG_OUTLIER;
    if (is_extrapolated(setup, 0, at.x, vector.u) || is_extrapolated(setup, 1, at.y, vector.v))
        vector.flag |= FLAG_EDGE;
    for (int k = 0; k < 4 && setup.has_mask; k++)
        if (is_masked(mask, setup.mask,
                      (int)(grid_position(setup.output, 0, at.x) + 0.5F * (float)(k & 1)),
                      (int)(grid_position(setup.output, 1, at.y) + 0.25F * (float)(k & 2))))
            vector.flag = FLAG_MASKED;
    if (vector.flag & (FLAG_NO_SIGNAL | FLAG_MASKED | FLAG_OUTLIER))
        vector.u = vector.v = NAN;
    store_vector(field, setup.output, index, vector);
    field[PLANE_SMOOTHNESS * (spx_u64)vector_count(setup.output) + (spx_u64)index] =
        totals[MEAN_STIFFNESS] * SMOOTHNESS_PER_STIFFNESS;
}
