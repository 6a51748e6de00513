/* Finds a flow that a still texture hides, and that is too fast for the tiles of hidden_motion.cl.
 * The same test is made on the pyramid's levels. Their windows are large, and may hold a jet beside
 * fluid at rest, so each tile must then show that motion in its own difference. */

/* The search's narrow filter gives the correlation a ring, which would be the difference's highest
 * peak. A wider one will do, since uneven light cancels in the difference. */
SPX_INLINE void sharpen_for_change(place at, pyramid_setup setup, INPUT atlas, OUTPUT sharp) {
    sharpen_within(CHANGE_REACH, at, setup, atlas, sharp);
}

/* Lists window (x, y) of level z if the test for hidden motion is made on some of a sample of 4 x 4
 * tiles under it, and gives it their gain. */
SPX_INLINE void list_far_changes(place at, far_change_setup setup, INPUT every_window,
                                 INPUT still_list, OUTPUT list) {
    const pyramid_level level = setup.pyramid.levels[at.z];
    if (at.x >= level.windows[0] || at.y >= level.windows[1])
        return;
    const int index = level.first_window + at.y * level.windows[0] + at.x;
    const int count = vector_count(setup.pyramid.windows);
    const float left = every_window[LIST_X * count + index],
                top = every_window[LIST_Y * count + index];
    float gains = 0, tested = 0;
    for (int i = 0; i < 16; i++) {
        const int column = i % 4, row = i / 4;
        const float x = left - (float)level.left + ((float)column + 0.5F) * (0.25F * LEVEL_WINDOW);
        const float y = top + ((float)row + 0.5F) * (0.25F * LEVEL_WINDOW);
        const int tile = tile_near(setup.tiles, 1, y * (float)level.bin[1]) * setup.tiles.columns +
                         tile_near(setup.tiles, 0, x * (float)level.bin[0]);
        const bool is_tested = !is_window_skipped(setup.tiles, WINDOWS_OF_CHANGE, still_list, tile);
        tested += is_tested ? 1.0F : 0.0F;
        gains += is_tested ? plane_of(still_list, setup.tiles, LIST_GAIN)[tile] : 0;
    }
    list[LIST_X * count + index] = tested > 0 ? left : -1;
    list[LIST_SECOND_X * count + index] = left;
    list[LIST_Y * count + index] = list[LIST_SECOND_Y * count + index] = top;
    list[LIST_GAIN * count + index] = gains / greater(tested, 1);
}

/* Returns the frames' difference in one bin of a level, or 0 if it has none there. */
SPX_INLINE float binned_change(pyramid_setup setup, pyramid_level level, INPUT sharp, float gain,
                               int x, int y) {
    const int column = clamp_int(x, 0, level.size[0] - 1), row = clamp_int(y, 0, level.size[1] - 1);
    const float change = sharp[atlas_index(setup, level.left + column, row, 0)] -
                         gain * sharp[atlas_index(setup, level.left + column, row, 1)];
    const bool counts = (column == x) & (row == y) & (fabs(change) < INFINITY);
    return counts ? change : 0;
}

/* Returns how well the difference in 16 x 16 bins around a tile's centre correlates with its
 * negative at (u, v) px before and after it. A flow that fills those bins gives 0.25 to 0.7, and
 * chance 0.07 to 0.1. */
SPX_INLINE float repetition_of_change(place at, far_change_setup setup, pyramid_level level,
                                      INPUT sharp, float gain, float u, float v) {
    enum { SIDE = 16 };
    const int left = (int)(grid_position(setup.tiles, 0, at.x) + 1) / level.bin[0] - SIDE / 2;
    const int top = (int)(grid_position(setup.tiles, 1, at.y) + 1) / level.bin[1] - SIDE / 2;
    const float lag_x = u / (float)level.bin[0], lag_y = v / (float)level.bin[1];
    const float across = lag_x - floor(lag_x), down = lag_y - floor(lag_y);
    float product = 0, own_squares = 0, copy_squares = 0;
    for (int i = 0; i < SIDE * SIDE; i++) {
        const int x = left + i % SIDE, y = top + i / SIDE;
        const float own = binned_change(setup.pyramid, level, sharp, gain, x, y);
        float copy = 0;
        SPX_UNROLL
        for (int tap = 0; tap < 4; tap++) {
            const int dx = (int)floor(lag_x) + tap % 2, dy = (int)floor(lag_y) + tap / 2;
            copy -= (tap % 2 ? across : 1 - across) * (tap / 2 ? down : 1 - down) *
                    (binned_change(setup.pyramid, level, sharp, gain, x + dx, y + dy) +
                     binned_change(setup.pyramid, level, sharp, gain, x - dx, y - dy));
        }
        product += own * copy;
        own_squares += own * own;
        copy_squares += copy * copy;
    }
    return product > 0 ? product / (sqrt(own_squares) * sqrt(copy_squares)) : 0;
}

/* A level's motion is looked for on the next finer one, which is more local and for which it is
 * still exact enough. Under 5 of its bins, it is left to the finer tests. A tile's evidence is its
 * repetition over three times what chance gives. That is least for level 1, since level 0's peak
 * was picked from the same bins, and the bins of the coarser levels overlap. */
SPX_INLINE void mark_far_changes(place at, far_change_setup setup, INPUT sharp, INPUT list,
                                 INPUT peaks, OUTPUT still_list) {
    const float least_significance = 4;
    const piv_grid windows = setup.pyramid.windows;
    const int tile = at.y * setup.tiles.columns + at.x;
    if (is_window_skipped(setup.tiles, WINDOWS_OF_CHANGE, still_list, tile))
        return;
    const float gain = plane_of(still_list, setup.tiles, LIST_GAIN)[tile];
    float evidence = 0;
    for (int i = 0; i < setup.pyramid.level_count && evidence < 1; i++) {
        const pyramid_level level = setup.pyramid.levels[i],
                            finer = setup.pyramid.levels[i ? i - 1 : 0];
        const int index = window_of_level(level, setup.tiles, at);
        if (is_window_skipped(windows, WINDOWS_OF_CHANGE, list, index))
            continue;
        const piv_measurement peak = load_measurement(peaks, windows, index);
        const float u = peak.vector.u * (float)level.bin[0],
                    v = peak.vector.v * (float)level.bin[1];
        if (peak.significance > least_significance &&
            !is_within(u / (float)finer.bin[0], v / (float)finer.bin[1], 5))
            evidence = greater(repetition_of_change(at, setup, finer, sharp, gain, u, v) /
                                   (i == 1 ? 0.2F : 0.3F),
                               evidence);
    }
    still_list[TILE_FAR_EVIDENCE * vector_count(setup.tiles) + tile] = evidence;
}
