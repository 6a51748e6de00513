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

/* Loads points y to y + 3 of a column. */
SPX_INLINE void load_four(ON_PLANE const float *column, int y, float *values) {
    const float4 four = *(ON_PLANE const float4 *)(column + y);
    values[y] = four.x;
    values[y + 1] = four.y;
    values[y + 2] = four.z;
    values[y + 3] = four.w;
}

SPX_INLINE void store_column(const float *values, ON_PLANE float *column) {
    SPX_UNROLL
    for (int y = 0; y < HEIGHT; y += 4) {
        const float4 four = {values[y], values[y + 1], values[y + 2], values[y + 3]};
        *(ON_PLANE float4 *)(column + y) = four;
    }
}

/* `own` is column x of the plane, from y = -1 on. The keys get their x only once they are ranked.
 */
SPX_INLINE void scan_column(const float *own, ON_PLANE const float *plane, window_shape shape,
                            int x, float *found) {
    ON_PLANE const float *lefts = plane + wrapped(x - 1, WIDTH) * PITCH,
                         *rights = plane + wrapped(x + 1, WIDTH) * PITCH;
    float left[HEIGHT], right[HEIGHT], key = 0;
    load_four(lefts, 0, left);
    load_four(rights, 0, right);
    const float first_row = fmax(fmax(left[0], own[0]), right[0]);
    float above = fmax(fmax(lefts[HEIGHT - 1], own[HEIGHT - 1]), rights[HEIGHT - 1]),
          own_row = first_row;
    SPX_UNROLL
    for (int y = 0; y < HEIGHT; y++) {
        const int next = wrapped(y + 1, HEIGHT);
        if (next && next % 4 == 0) {
            load_four(lefts, next, left);
            load_four(rights, next, right);
        }
        const float below = next ? fmax(fmax(left[next], own[next]), right[next]) : first_row;
        found[FOUND_SQUARES] += own[y] * own[y];
        bool is_peak = own[y] > fmax(above, left[y]) && own[y] >= fmax(below, right[y]);
        above = own_row;
        own_row = below;
        if (IS_LIMITED)
            is_peak &=
                survey_point(shape, distance_at(x, WIDTH),
                             distance_at(wrapped(y - 1, HEIGHT), HEIGHT), own[y], is_peak, found);
        if (is_peak)
            key = spx_bits_float((spx_float_bits(own[y]) & ~place_bits(WIDTH * HEIGHT)) |
                                 wrapped(y - 1, HEIGHT) * WIDTH);
        if (y % 2) { /* two adjacent rows cannot both have a peak */
            rank_key(found + FOUND_KEYS, key);
            key = 0;
        }
    }
    SPX_UNROLL
    for (int i = FOUND_KEYS; i < FOUND_SQUARES; i++)
        found[i] = found[i] > 0 ? spx_bits_float(spx_float_bits(found[i]) + x) : 0;
}

/* Stores the plane that correlate_windows() left in z, and leaves its findings in the entries of
 * line 0. */
SPX_INLINE void scan_plane(const phasor *z, ON_PLANE float *plane, SPX_LOCAL workspace *shared,
                           window_shape shape, int line) {
    const bool has_column = WIDTH == LINES || line < WIDTH;
    const int x = wrapped(line - PLANE_OFFSET, WIDTH);
    float own[HEIGHT], found[FINDINGS] = {0};
    SPX_UNROLL
    for (int y = 0; y < HEIGHT; y++)
        own[y] = UNIT * z[wrapped(y - 1 + PLANE_OFFSET, HEIGHT)].im;
    spx_barrier();
    if (has_column)
        store_column(own, plane + x * PITCH);
    await_plane();
    if (has_column)
        scan_column(own, plane, shape, x, found);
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
        spx_barrier();
        if (line < gap && line + gap < WIDTH) {
            SPX_UNROLL
            for (int i = 0; i < OWN_FINDINGS; i++) {
                const float other = shared->found[i][line + gap];
                if (i < FOUND_SQUARES)
                    rank_key(found + FOUND_KEYS, other);
                else
                    found[i] = i == FOUND_SQUARES || i == FOUND_SQUARES_BEYOND
                                   ? found[i] + other
                                   : fmax(found[i], other);
            }
        }
    }
}

SPX_INLINE void load_findings(SPX_LOCAL const workspace *shared, float *found) {
    SPX_UNROLL
    for (int i = 0; i < OWN_FINDINGS; i++)
        found[i] = shared->found[i][0];
}
