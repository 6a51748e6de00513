/* Finds motion that is too large for the first pass, on frames binned by 4, 8, 16 and so on. */

SPX_INLINE int atlas_index(pyramid_setup setup, int x, int y, int side) {
    return (side * setup.rows + y) * setup.pitch + x;
}

SPX_INLINE void blank_atlas(place at, pyramid_setup setup, OUTPUT atlas) {
    atlas[atlas_index(setup, at.x, at.y, at.z)] = NAN;
}

/* Halves the level before along the axes whose bins grow. The weights 1 2 1 overlap, so that a
 * shift of half a bin still correlates. Pixels that are NaN are left out. */
SPX_INLINE void shrink_level(place at, pyramid_setup setup, OUTPUT atlas) {
    const pyramid_level from = setup.levels[setup.level - 1], to = setup.levels[setup.level];
    const int across = to.bin[0] > from.bin[0], down = to.bin[1] > from.bin[1];
    float sum = 0, total = 0;
    SPX_UNROLL
    for (int tap = 0; tap < 9; tap++) {
        const int x = clamp_int((at.x << across) + (tap % 3 - 1) * across, 0, from.size[0] - 1);
        const int y = clamp_int((at.y << down) + (tap / 3 - 1) * down, 0, from.size[1] - 1);
        const float value = atlas[atlas_index(setup, from.left + x, y, at.z)];
        const float weight = (tap % 3 == 1 ? 2.0F : 1.0F) * (tap / 3 == 1 ? 2.0F : 1.0F);
        sum += fabs(value) < INFINITY ? weight * value : 0;
        total += fabs(value) < INFINITY ? weight : 0;
    }
    atlas[atlas_index(setup, to.left + at.x, at.y, at.z)] = sum / total;
}

/* A high-pass: the sum of a pixel's differences from those within `reach`. Binning weakens the
 * particles but not uneven light, which would otherwise dominate. The atlas's border is left as it
 * is. */
SPX_INLINE void sharpen_within(int reach, place at, pyramid_setup setup, INPUT atlas,
                               OUTPUT sharp) {
    const int own = atlas_index(setup, at.x + reach, at.y + reach, at.z), side = 2 * reach + 1;
    float sum = 0;
    SPX_UNROLL
    for (int tap = 0; tap < side * side; tap++)
        sum += atlas[own] - atlas[own + (tap / side - reach) * setup.pitch + tap % side - reach];
    sharp[own] = sum;
}

SPX_INLINE void sharpen_atlas(place at, pyramid_setup setup, INPUT atlas, OUTPUT sharp) {
    sharpen_within(SEARCH_REACH, at, setup, atlas, sharp);
}

SPX_INLINE int nearest_window(pyramid_level level, int axis, float position) {
    const float corner = position / (float)level.bin[axis] - 0.5F * LEVEL_WINDOW;
    return clamp_int((int)(corner / LEVEL_STEP + 0.5F), 0, level.windows[axis] - 1);
}

/* Returns the index of a level's window that is nearest to a place on `grid`. */
SPX_INLINE int window_of_level(pyramid_level level, piv_grid grid, place at) {
    return level.first_window + nearest_window(level, 0, grid_position(grid, 0, at.x)) +
           nearest_window(level, 1, grid_position(grid, 1, at.y)) * level.windows[0];
}

/* Finds the most significant motion, in px, that any level shows at a window, of those beyond a
 * quarter of the window's size. A coarser level is less exact and less local, so it must be more
 * significant to win. Returns false if no level shows any. */
SPX_INLINE bool find_far_motion(place at, pyramid_setup setup, INPUT peaks, float *motion) {
    const float coarser_penalty = 1.25F;
    float needed = 4.5F; /* which chance reaches in 1 window of 300 */
    bool is_found = false;
    for (int i = 0; i < setup.level_count; i++) {
        const pyramid_level level = setup.levels[i];
        const piv_measurement own =
            moving_peak(peaks, setup.windows, window_of_level(level, setup.grid, at));
        const float u = own.vector.u * (float)level.bin[0], v = own.vector.v * (float)level.bin[1];
        const bool is_far =
            4 * fabs(u) > (float)setup.grid.window[0] || 4 * fabs(v) > (float)setup.grid.window[1];
        if (is_far && own.significance > needed) {
            motion[0] = u;
            motion[1] = v;
            needed = own.significance;
            is_found = true;
        }
        needed *= is_found ? coarser_penalty : 1;
    }
    return is_found;
}

/* Lists each window with its two copies moved apart by that motion. At the border, both are moved
 * inwards to stay on the frame. */
SPX_INLINE void list_far_windows(place at, pyramid_setup setup, INPUT peaks, OUTPUT list) {
    const int index = at.y * setup.grid.columns + at.x, count = vector_count(setup.grid);
    float motion[2] = {0, 0};
    const bool is_found = find_far_motion(at, setup, peaks, motion);
    SPX_UNROLL
    for (int axis = 0; axis < 2; axis++) {
        const int room = setup.frame[axis] - setup.grid.window[axis];
        const int shift = clamp_int((int)rint(motion[axis]), -room, room);
        const int first = clamp_int(window_corner(setup.grid, axis, axis ? at.y : at.x) - shift / 2,
                                    shift < 0 ? -shift : 0, shift < 0 ? room : room - shift);
        list[(LIST_X + axis) * count + index] = is_found ? (float)first : -1;
        list[(LIST_SECOND_X + axis) * count + index] = (float)(first + shift);
    }
}

/* A still pattern that repeats matches itself far away too, and as well with the frames exchanged.
 * Motion does not, so this takes such windows off the list. An exchanged peak that is low and
 * insignificant is chance, and does not count against a faint motion. A pattern's own peaks can be
 * insignificant too, since they fill the plane. */
SPX_INLINE void drop_far_echoes(place at, pyramid_setup setup, INPUT peaks, INPUT reversed_peaks,
                                OUTPUT list) {
    const float least_share = 0.7F, highest_chance = 0.15F;
    const int index = at.y * setup.grid.columns + at.x;
    if (is_window_skipped(setup.grid, WINDOWS_LISTED, list, index))
        return;
    const piv_measurement reversed = load_measurement(reversed_peaks, setup.grid, index);
    const float height = reversed.vector.correlation;
    if (height > least_share * plane_of(peaks, setup.grid, PLANE_CORRELATION)[index] &&
        (height > highest_chance || reversed.significance > 1.5F * CHANCE_SIGNIFICANCE))
        list[LIST_X * vector_count(setup.grid) + index] = -1;
}
