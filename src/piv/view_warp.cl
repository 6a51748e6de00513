/* Samples both frames of a camera at the places that its nodes give. A thread makes one column of
 * one cell. */

/* The place must be on the sensor. `start` is the index of the first tap of the place (0, 0), and
 * `taps` should be a constant. */
SPX_INLINE float sample_sensor(INPUT frame, int start, int pitch, int taps, float x, float y) {
    const int whole_x = (int)x, whole_y = (int)y;
    const float fraction_x = x - (float)whole_x, fraction_y = y - (float)whole_y;
    float across[WEIGHT_ROOM], down[WEIGHT_ROOM], lines[WEIGHT_ROOM];
    SAMPLING_WEIGHTS(across, fraction_x, taps);
    SAMPLING_WEIGHTS(down, fraction_y, taps);
    INPUT pixels = frame + (start + whole_y * pitch + whole_x);
    SPX_UNROLL
    for (int row = 0; row < taps; row++, pixels += pitch) {
        lines[row] = across[0] * pixels[0];
        SPX_UNROLL
        for (int tap = 1; tap < taps; tap++)
            lines[row] += across[tap] * pixels[tap];
    }
    return dot_product(down, lines, taps);
}

/* Where a column of a cell is sampled, as a node's floats. */
typedef struct column_places {
    float top[NODE_FLOATS], rise[NODE_FLOATS];
} column_places;

SPX_INLINE float place_at(column_places column, int k, int row) {
    return column.top[k] + ((float)row + 0.5F) / VIEW_CELL * column.rise[k];
}

SPX_INLINE bool is_row_seen(sampling job, column_places column, int row) {
    return is_on_sensor(job.shape, place_at(column, 0, row), place_at(column, 1, row), job.margin) &
           is_on_sensor(job.shape, place_at(column, 2, row), place_at(column, 3, row), job.margin);
}

SPX_INLINE float sample_side(sampling job, int taps, column_places column, int row, int side,
                             INPUT frame) {
    const int pitch = job.from[side].pitch;
    return sample_sensor(frame, (int)job.from[side].low_offset - TAPS_BEFORE(taps) * (pitch + 1),
                         pitch, taps, place_at(column, 2 * side, row),
                         place_at(column, 2 * side + 1, row));
}

/* A column is straight, so if both its ends are on the sensor, its rows need no test. */
SPX_INLINE void sample_column(sampling job, int taps, INPUT places, INPUT first, INPUT second,
                              OUTPUT plane_first, OUTPUT plane_second) {
    const int x = spx_global_id(0), cell_row = spx_global_id(1);
    if (x >= job.shape.plane[0])
        return;
    INPUT above = places + NODE_FLOATS * (cell_row * job.shape.nodes[0] + x / VIEW_CELL);
    INPUT below = above + NODE_FLOATS * job.shape.nodes[0];
    const float right = ((float)(x % VIEW_CELL) + 0.5F) / VIEW_CELL;
    column_places column;
    SPX_UNROLL
    for (int k = 0; k < NODE_FLOATS; k++) {
        column.top[k] = above[k] + right * (above[NODE_FLOATS + k] - above[k]);
        column.rise[k] = below[k] + right * (below[NODE_FLOATS + k] - below[k]) - column.top[k];
    }
    const bool is_all_seen = is_row_seen(job, column, 0) & is_row_seen(job, column, VIEW_CELL - 1);
    plane_first += (int)job.to[0].low_offset + cell_row * VIEW_CELL * job.to[0].pitch + x;
    plane_second += (int)job.to[1].low_offset + cell_row * VIEW_CELL * job.to[1].pitch + x;
    if (is_all_seen) { /* without branches, the loads of several rows are under way at once */
        _Pragma("unroll 4") for (int row = 0; row < VIEW_CELL; row++)
            store_both(sample_side(job, taps, column, row, 0, first),
                       sample_side(job, taps, column, row, 1, second),
                       plane_first + row * job.to[0].pitch, plane_second + row * job.to[1].pitch);
        return;
    }
    SPX_NO_UNROLL
    for (int row = 0; row < VIEW_CELL; row++) {
        const bool is_seen = is_row_seen(job, column, row);
        store_both(is_seen ? sample_side(job, taps, column, row, 0, first) : NAN,
                   is_seen ? sample_side(job, taps, column, row, 1, second) : NAN,
                   plane_first + row * job.to[0].pitch, plane_second + row * job.to[1].pitch);
    }
}

#define SAMPLING_KERNEL(taps)                                                                      \
    SPX_KERNEL void sample_##taps(sampling job, INPUT SPX_RESTRICT places,                         \
                                  INPUT SPX_RESTRICT first, INPUT SPX_RESTRICT second,             \
                                  OUTPUT SPX_RESTRICT plane_first,                                 \
                                  OUTPUT SPX_RESTRICT plane_second AND_BATCH) {                    \
        TO_OWN_JOB(places, 0);                                                                     \
        TO_OWN_JOB(first, 1);                                                                      \
        TO_OWN_JOB(second, 2);                                                                     \
        TO_OWN_JOB(plane_first, 3);                                                                \
        TO_OWN_JOB(plane_second, 4);                                                               \
        sample_column(job, taps, places, first, second, plane_first, plane_second);                \
    }
SAMPLING_KERNEL(2)
SAMPLING_KERNEL(4)
SAMPLING_KERNEL(8)
