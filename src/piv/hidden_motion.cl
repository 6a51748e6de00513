/* Tells fluid at rest from a flow that a still texture hides. Still things cancel in the difference
 * of the frames. Whatever moves appears in it twice, with opposite signs, so the difference
 * correlates with its own negative at the displacement. This is tried on tiles in which the vectors
 * read about 0. */

/* Two levels for the share of a frame's energy that is left in the difference. In frames without
 * noise, less than the first may be only the warp's error, and less than the second only
 * rounding. */
#define SLIGHT_CHANGE 0.01F
#define ROUNDING_CHANGE 1e-9F

/* Returns the tile whose centre is nearest to a position. Here and below, the odd digits keep ties
 * from depending on a device's rounding. */
SPX_INLINE int tile_near(piv_grid tiles, int axis, float position) {
    const float among = (position - tiles.start[axis]) / tiles.step[axis];
    return clamp_int((int)floor(among + 0.50731F), 0, (axis ? tiles.rows : tiles.columns) - 1);
}

SPX_INLINE int tile_at(vector_setup setup, int axis, int index) {
    return tile_near(setup.tiles, axis, grid_position(setup.grid, axis, index));
}

/* The window that is nearest to the middle of one quarter of a tile, along one axis. */
SPX_INLINE int window_in_tile(vector_setup setup, int axis, int tile, int quarter) {
    const float position = grid_position(setup.tiles, axis, tile) +
                           0.25F * ((float)quarter - 1.5F) * (float)setup.tiles.window[axis];
    const float among = (position - setup.grid.start[axis]) / setup.grid.step[axis];
    return clamp_int((int)floor(among + 0.49269F), 0,
                     (axis ? setup.grid.rows : setup.grid.columns) - 1);
}

/* Whether a vector may be that of something still. A smooth texture has a broad peak of low
 * significance, which can read up to 2 px. */
SPX_INLINE bool reads_zero(piv_measurement own) {
    return is_still(own.vector.u, own.vector.v) |
           ((own.significance < CERTAIN_SIGNIFICANCE) & is_within(own.vector.u, own.vector.v, 2));
}

/* Lists a tile for the test, from a sample of 4 x 4 of its windows. Either most must read about 0,
 * or some must read 0 almost exactly or with a faint peak. A flow that merely passes through 0 does
 * neither. The two pulses of a laser differ in energy, so the list also gets the gain that scales
 * the second frame to the first. */
SPX_INLINE void list_still_tiles(place at, vector_setup setup, INPUT peaks, OUTPUT list) {
    const float exactly = 0.25F; /* px */
    float gains = 0, energies = 0, measured = 0, still = 0, exact_or_faint = 0;
    SPX_UNROLL
    for (int i = 0; i < 16; i++) {
        const piv_measurement own =
            load_measurement(peaks, setup.grid,
                             window_in_tile(setup, 1, at.y, i / 4) * setup.grid.columns +
                                 window_in_tile(setup, 0, at.x, i % 4));
        const bool is_measured = own.significance > CHANCE_SIGNIFICANCE;
        const bool counts = is_measured & reads_zero(own);
        measured += is_measured ? 1.0F : 0.0F;
        still += counts ? 1.0F : 0.0F;
        exact_or_faint += counts & (is_within(own.vector.u, own.vector.v, exactly) |
                                    (own.significance < CERTAIN_SIGNIFICANCE))
                              ? 1.0F
                              : 0.0F;
        gains += counts ? own.gain : 0;
        energies += counts ? own.energy * own.gain : 0; /* of the first frame */
    }
    const bool is_tested = still > 0.6F * measured || exact_or_faint > 0.1F * measured;
    const int index = at.y * setup.tiles.columns + at.x, count = vector_count(setup.tiles);
    const float left = (float)window_corner(setup.tiles, 0, at.x);
    const float top = (float)window_corner(setup.tiles, 1, at.y);
    list[LIST_X * count + index] = is_tested ? left : -1;
    list[LIST_SECOND_X * count + index] = left;
    list[LIST_Y * count + index] = list[LIST_SECOND_Y * count + index] = top;
    list[LIST_GAIN * count + index] = gains / greater(still, 1);
    list[TILE_FAR_EVIDENCE * count + index] = 0; /* until hidden_far.cl finds otherwise */
    list[TILE_STILL_SHARE * count + index] = still / greater(measured, 1);
    list[TILE_ENERGY * count + index] = energies / greater(still, 1) *
                                        (float)(setup.tiles.window[0] * setup.tiles.window[1]) /
                                        (float)(setup.grid.window[0] * setup.grid.window[1]);
}

/* In the difference, any slow flow gives a peak at 2 to 2.7 px, but so do particles that the warp
 * has left slightly apart. Such a peak therefore counts only in warped frames, and only if nearly
 * all the tile's vectors read 0, or if most do and yet an eighth of the energy is left in the
 * difference. If a quarter is left, the warp has also moved the still things apart. They then fill
 * the plane, and make the peak seem less significant than it is. */
SPX_INLINE bool is_slow_flow(piv_measurement own, float change, float still_share) {
    const bool is_crowded = change > 0.25F && is_within(own.vector.u, own.vector.v, 3.5F);
    return own.vector.correlation > 0.25F && own.vector.ratio < 0.7F &&
           own.significance > (is_crowded ? 2.5F : 2 * CHANCE_SIGNIFICANCE) &&
           !is_within(own.vector.u, own.vector.v, 2) &&
           change > (still_share > 0.9F   ? SLIGHT_CHANGE
                     : still_share > 0.5F ? 0.125F
                                          : INFINITY);
}

/* Returns the motion in a tile's difference, whose sign is unknown, or a vector with
 * FLAG_NO_SIGNAL. Particles that have moved clear of themselves give a peak of 0.5. The ring around
 * their own correlation also gives a peak, but it stays under 0.2 and has a deep trough inside it.
 * `ratio` holds that depth here; see store_change() in peak.h. */
SPX_INLINE piv_vector hidden_motion(vector_setup setup, INPUT list, INPUT peaks, int tile) {
    if (is_window_skipped(setup.tiles, WINDOWS_OF_CHANGE, list, tile))
        return no_measurement().vector;
    const piv_measurement own = load_measurement(peaks, setup.tiles, tile);
    const piv_vector peak = own.vector;
    const float change = own.energy / plane_of(list, setup.tiles, TILE_ENERGY)[tile];
    const float still_share = plane_of(list, setup.tiles, TILE_STILL_SHARE)[tile];
    const bool is_copy =
        peak.ratio < 0.5F && change > ROUNDING_CHANGE &&
        own.significance > (change < SLIGHT_CHANGE ? CERTAIN_SIGNIFICANCE : CHANCE_SIGNIFICANCE) &&
        (peak.correlation > 0.2F || own.significance > 2 * CHANCE_SIGNIFICANCE) &&
        !is_within(peak.u, peak.v, still_share > 0.5F ? 2.7F : 3.5F);
    return is_copy || (!setup.is_first && is_slow_flow(own, change, still_share))
               ? peak
               : no_measurement().vector;
}

SPX_INLINE bool is_same_motion(piv_vector own, piv_vector other) {
    const float tolerance = 1.5F + 0.25F * sqrt(own.u * own.u + own.v * own.v);
    return is_within(own.u - other.u, own.v - other.v, tolerance) ||
           is_within(own.u + other.u, own.v + other.v, tolerance);
}

/* Whether a window leaves under a third of the difference that its tile does, for its area. */
SPX_INLINE bool is_quiet(vector_setup setup, piv_measurement own, float tile_difference) {
    const float share = (float)(setup.grid.window[0] * setup.grid.window[1]) /
                        (float)(setup.tiles.window[0] * setup.tiles.window[1]);
    return 3 * 2 * (1 - own.vector.correlation) * own.energy * own.gain < share * tile_difference;
}

/* Whether a tile's difference lies mostly in a small part of it. A flow that is hidden fills the
 * tile, but the edge of a jet only reaches into the fluid at rest beside it. */
SPX_INLINE bool is_mostly_quiet(vector_setup setup, INPUT raw, int tile, float difference) {
    const int column = tile % setup.tiles.columns, row = tile / setup.tiles.columns;
    int quiet = 0;
    for (int i = 0; i < 16; i++)
        quiet +=
            is_quiet(setup,
                     load_measurement(raw, setup.grid,
                                      window_in_tile(setup, 1, row, i / 4) * setup.grid.columns +
                                          window_in_tile(setup, 0, column, i % 4)),
                     difference);
    return quiet >= 8;
}

/* Whether hidden_far.cl has found a fast flow in a tested tile. If it has in a quarter of the
 * tested tiles around, half the evidence will do, and if in most of them, none. */
SPX_INLINE bool hides_far_motion(vector_setup setup, INPUT list, int column, int row) {
    INPUT evidence = plane_of(list, setup.tiles, TILE_FAR_EVIDENCE);
    const int own = row * setup.tiles.columns + column;
    if (is_window_skipped(setup.tiles, WINDOWS_OF_CHANGE, list, own))
        return false;
    int tested = 0, marked = 0;
    for (int i = 0; i < 8; i++) {
        const int tile = neighbour_of(setup.tiles, column, row, i, 1, 1);
        tested += tile >= 0 && !is_window_skipped(setup.tiles, WINDOWS_OF_CHANGE, list, tile);
        marked += tile >= 0 && evidence[tile] >= 1;
    }
    return evidence[own] >= 1 || (marked >= 2 && 2 * marked > tested) ||
           (evidence[own] >= 0.5F && marked > 0 && 4 * marked >= tested);
}

/* Whether a vector that reads about 0 lies where something else moves. A particle that leaves the
 * light and another that enters it look like one that moves, so the tiles around must support the
 * motion. The first pass is more cautious, because its unwarped frames also show motion at the edge
 * of fluid at rest. */
SPX_INLINE bool hides_motion(place at, vector_setup setup, INPUT raw, INPUT list, INPUT peaks,
                             piv_measurement measured) {
    const piv_vector vector = measured.vector;
    if (!setup.tiles.columns || !is_within(vector.u, vector.v, 2))
        return false;
    const int column = tile_at(setup, 0, at.x), row = tile_at(setup, 1, at.y);
    const int own_tile = row * setup.tiles.columns + column;
    const piv_vector own = hidden_motion(setup, list, peaks, own_tile);
    const bool is_suspect =
        reads_zero(measured) || plane_of(list, setup.tiles, TILE_STILL_SHARE)[own_tile] > 0.5F;
    if (!is_suspect)
        return false;
    int agreeing = 0, hiding = 0, at_rest = 0;
    INPUT differences = plane_of(peaks, setup.tiles, PLANE_ENERGY);
    if (hides_far_motion(setup, list, column, row) &&
        !is_quiet(setup, measured, differences[own_tile]))
        return true;
    const bool is_tested = !is_window_skipped(setup.tiles, WINDOWS_OF_CHANGE, list, own_tile);
    for (int i = 0; i < 8; i++) {
        const int tile = neighbour_of(setup.tiles, column, row, i, 1, 1);
        if (tile < 0 || is_window_skipped(setup.tiles, WINDOWS_OF_CHANGE, list, tile))
            continue;
        const piv_vector other = hidden_motion(setup, list, peaks, tile);
        agreeing += is_same_motion(own, other);
        const bool is_edge = other.flag != FLAG_NO_SIGNAL && is_tested &&
                             3 * differences[own_tile] < differences[tile] &&
                             is_mostly_quiet(setup, raw, tile, differences[tile]);
        hiding += other.flag != FLAG_NO_SIGNAL && !is_edge;
        at_rest += other.flag == FLAG_NO_SIGNAL &&
                   plane_of(list, setup.tiles, TILE_STILL_SHARE)[tile] > 0.5F;
    }
    if (own.flag ==
        FLAG_NO_SIGNAL) /* steep shear can smear a tile's peak away, but not its energy */
        return hiding >= 2 && 2 * hiding > at_rest && setup.limits.is_last &&
               plane_of(list, setup.tiles, TILE_STILL_SHARE)[own_tile] > 0.5F;
    const bool may_be_eddy = is_within(own.u, own.v, 2.7F) &&
                             plane_of(list, setup.tiles, TILE_STILL_SHARE)[own_tile] <= 0.9F;
    return (at_rest < 2 && !may_be_eddy) || (agreeing >= 2 && setup.limits.is_last);
}

/* Large particles that move by less than their size also leave a difference with a peak, in frames
 * that are not warped. But then the difference is the frames' gradient along the vector, which it
 * is not where a still texture has most of that gradient. This compares the share of the difference
 * that the gradient explains with the share that is not noise, which gives a peak of 0.45. */
SPX_INLINE bool explains_difference(place at, vector_setup setup, INPUT list, INPUT peaks,
                                    PIXELS first, PIXELS second, piv_measurement own) {
    const int left = window_corner(setup.grid, 0, at.x), top = window_corner(setup.grid, 1, at.y);
    float product = 0, differences = 0, slopes = 0;
    for (int y = top + 1; y < top + setup.grid.window[1] - 1; y += 2) {
        for (int x = left + 1; x < left + setup.grid.window[0] - 1; x += 2) {
            float slope = 0;
            SPX_UNROLL
            for (int i = 0; i < 4; i++) {
                const int side = i % 2 ? 1 : -1, near_x = x + (i < 2 ? side : 0),
                          near_y = y + (i < 2 ? 0 : side);
                slope += (float)side * (i < 2 ? own.vector.u : own.vector.v) *
                         (read_pixel(first, setup.frames[0], near_x, near_y) +
                          own.gain * read_pixel(second, setup.frames[1], near_x, near_y));
            }
            const float difference = read_pixel(first, setup.frames[0], x, y) -
                                     own.gain * read_pixel(second, setup.frames[1], x, y);
            if (!(fabs(slope + difference) < INFINITY))
                continue;
            product += slope * difference;
            differences += difference * difference;
            slopes += slope * slope;
        }
    }
    const int tile = tile_at(setup, 1, at.y) * setup.tiles.columns + tile_at(setup, 0, at.x);
    const piv_vector peak = hidden_motion(setup, list, peaks, tile);
    const float signal =
        peak.flag == FLAG_NO_SIGNAL ? 1 : clamp_float(peak.correlation / 0.45F, 0.5F, 1);
    return product > sqrt(0.7F * signal * differences) * sqrt(slopes);
}
