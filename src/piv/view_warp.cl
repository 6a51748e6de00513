/* Samples both frames of a camera at the places that its nodes give. A thread makes one column of
 * one cell. */

/* `taps` should be a constant. A place off the sensor reads its first pixels, and gives NaN. */
SPX_INLINE float sample_sensor(INPUT frame, int pitch, sampling job, int taps, float x, float y) {
    const bool is_seen = is_on_sensor(job.shape, x, y, job.margin);
    const float whole_x = floor(x), whole_y = floor(y);
    float across[WEIGHT_ROOM], down[WEIGHT_ROOM], sum = 0;
    SAMPLING_WEIGHTS(across, x - whole_x, taps);
    SAMPLING_WEIGHTS(down, y - whole_y, taps);
    const int corner =
        is_seen ? ((int)whole_y - TAPS_BEFORE(taps)) * pitch + (int)whole_x - TAPS_BEFORE(taps) : 0;
    SPX_UNROLL
    for (int row = 0; row < taps; row++) {
        INPUT pixels = frame + (unsigned)(corner + row * pitch);
        float line = across[0] * pixels[0];
        SPX_UNROLL
        for (int tap = 1; tap < taps; tap++)
            line += across[tap] * pixels[tap];
        sum += down[row] * line;
    }
    return is_seen ? sum : NAN;
}

SPX_INLINE void sample_column(sampling job, int taps, INPUT places, INPUT first, INPUT second,
                              OUTPUT plane_first, OUTPUT plane_second) {
    const int x = spx_global_id(0), cell_row = spx_global_id(1);
    if (x >= job.shape.plane[0])
        return;
    INPUT above = places + NODE_FLOATS * (cell_row * job.shape.nodes[0] + x / VIEW_CELL);
    INPUT below = above + NODE_FLOATS * job.shape.nodes[0];
    const float right = ((float)(x % VIEW_CELL) + 0.5F) / VIEW_CELL;
    float top[NODE_FLOATS], rise[NODE_FLOATS];
    SPX_UNROLL
    for (int k = 0; k < NODE_FLOATS; k++) {
        top[k] = above[k] + right * (above[NODE_FLOATS + k] - above[k]);
        rise[k] = below[k] + right * (below[NODE_FLOATS + k] - below[k]) - top[k];
    }
    first += offset_of(job.from[0]);
    second += offset_of(job.from[1]);
    plane_first += offset_of(job.to[0]) + cell_row * VIEW_CELL * job.to[0].pitch + x;
    plane_second += offset_of(job.to[1]) + cell_row * VIEW_CELL * job.to[1].pitch + x;
    _Pragma("unroll 2") for (int row = 0; row < VIEW_CELL; row++) {
        const float lower = ((float)row + 0.5F) / VIEW_CELL;
        const float a = sample_sensor(first, job.from[0].pitch, job, taps, top[0] + lower * rise[0],
                                      top[1] + lower * rise[1]);
        const float b = sample_sensor(second, job.from[1].pitch, job, taps,
                                      top[2] + lower * rise[2], top[3] + lower * rise[3]);
        const bool has_both = fabs(a + b) < INFINITY;
        plane_first[row * job.to[0].pitch] = has_both ? a : NAN;
        plane_second[row * job.to[1].pitch] = has_both ? b : NAN;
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
