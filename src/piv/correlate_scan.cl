/* The part of correlate.cl that looks through a finished plane, with a thread for each column. */

/* Keeps the three highest of `keys` and `key`, in order. A key is a peak's height with its position
 * in the low bits; see place_bits() in peak.h. */
SPX_INLINE void rank_key(float *keys, float key) {
    keys[2] = fmax(keys[2], fmin(keys[1], key));
    keys[1] = fmax(keys[1], fmin(keys[0], key));
    keys[0] = fmax(keys[0], key);
}

SPX_INLINE int distance_at(int index, int period) {
    return 2 * index < period ? index : period - index;
}

/* Notes a point that lies on or beyond the rim of a limited search. Returns whether it is within.
 */
SPX_INLINE bool survey_point(window_shape shape, int across, int down, float height, bool is_peak,
                             float *found) {
    const bool is_within = (across <= shape.reach[0]) & (down <= shape.reach[1]);
    if (is_within & ((across == shape.reach[0]) | (down == shape.reach[1])))
        found[FOUND_RIM] = fmax(found[FOUND_RIM], height);
    if (!is_within & (across <= full_reach_of(WINDOW_WIDTH)) &
        (down <= full_reach_of(WINDOW_HEIGHT))) {
        found[FOUND_BEYOND] = fmax(found[FOUND_BEYOND], is_peak ? height : 0);
        found[FOUND_SQUARES_BEYOND] += height * height;
    }
    return is_within;
}

SPX_INLINE void scan_column(IN_WORKSPACE const float *tile, window_shape shape, int x,
                            float *found) {
    IN_WORKSPACE const float *lefts = tile + wrapped(x - 1, WIDTH), *middles = tile + x,
                             *rights = tile + wrapped(x + 1, WIDTH);
    const int last = (HEIGHT - 1) * PITCH;
    float above = fmax(fmax(lefts[last], middles[last]), rights[last]);
    float left = lefts[0], middle = middles[0], right = rights[0];
    float own_row = fmax(fmax(left, middle), right), key = 0;
    SPX_UNROLL
    for (int y = 0; y < HEIGHT; y++) {
        const int next = wrapped(y + 1, HEIGHT) * PITCH;
        const float next_left = lefts[next], next_middle = middles[next], next_right = rights[next];
        const float below = fmax(fmax(next_left, next_middle), next_right);
        found[FOUND_SQUARES] += middle * middle;
        bool is_peak = middle > above && middle > left && middle >= right && middle >= below;
        if (IS_LIMITED)
            is_peak &= survey_point(shape, distance_at(x, WIDTH), distance_at(y, HEIGHT), middle,
                                    is_peak, found);
        if (is_peak)
            key = spx_bits_float((spx_float_bits(middle) & ~place_bits(WIDTH * HEIGHT)) |
                                 (y * WIDTH + x));
        if (y % 2) { /* two adjacent rows cannot both have a peak */
            rank_key(found + FOUND_KEYS, key);
            key = 0;
        }
        above = own_row;
        own_row = below;
        left = next_left;
        middle = next_middle;
        right = next_right;
    }
}

SPX_INLINE bool is_sum_of_squares(int finding) {
    return finding == FOUND_SQUARES || finding == FOUND_SQUARES_BEYOND;
}

/* Leaves the findings of the whole plane in the entries of column 0. */
SPX_INLINE void scan_plane(IN_WORKSPACE workspace *shared, window_shape shape, int line) {
    float found[FINDINGS] = {0};
    if (WIDTH == LINES || line < WIDTH)
        scan_column(shared->tile, shape, line, found);
    SPX_UNROLL
    for (int gap = WIDTH > 64   ? 64
                   : WIDTH > 32 ? 32
                   : WIDTH > 16 ? 16
                   : WIDTH > 8  ? 8
                                : 4;
         gap >= 0; gap = gap ? gap / 2 : -1) {
        if (line >= gap && line < max(2 * gap, 1)) {
            SPX_UNROLL
            for (int i = 0; i < OWN_FINDINGS; i++)
                shared->found[i][line] = found[i];
        }
        await_window();
        if (line < gap && line + gap < WIDTH) {
            SPX_UNROLL
            for (int i = 0; i < OWN_FINDINGS; i++) {
                const float other = shared->found[i][line + gap];
                if (i < FOUND_SQUARES)
                    rank_key(found + FOUND_KEYS, other);
                else
                    found[i] = is_sum_of_squares(i) ? found[i] + other : fmax(found[i], other);
            }
        }
    }
}

SPX_INLINE void load_findings(IN_WORKSPACE const workspace *shared, float *found) {
    SPX_UNROLL
    for (int i = 0; i < OWN_FINDINGS; i++)
        found[i] = shared->found[i][0] * (i < FOUND_SQUARES      ? 1
                                          : is_sum_of_squares(i) ? UNIT * UNIT
                                                                 : UNIT);
}
