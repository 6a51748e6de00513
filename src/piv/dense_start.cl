/* The field that the refinement starts from. */

/* The weighted sums for a least-squares plane through values at (x, y). */
typedef struct plane_sums {
    float weight, x, y, xx, xy, yy, value, value_x, value_y;
} plane_sums;

/* Returns the plane's height at (0, 0). A slope that the points do not determine is taken as 0. */
SPX_INLINE float plane_height(plane_sums sums) {
    const float ridge = 0.01F; /* a small ridge, in squared spacings of the points */
    const float x = sums.x / sums.weight, y = sums.y / sums.weight, mean = sums.value / sums.weight;
    const float xx = sums.xx / sums.weight - x * x + ridge, xy = sums.xy / sums.weight - x * y;
    const float yy = sums.yy / sums.weight - y * y + ridge;
    const float along_x = sums.value_x / sums.weight - mean * x;
    const float along_y = sums.value_y / sums.weight - mean * y;
    return mean - (x * (yy * along_x - xy * along_y) + y * (xx * along_y - xy * along_x)) /
                      (xx * yy - xy * xy);
}

/* Returns how many steps of the windows' grid make half a window. The start's grid extends the
 * windows' by twice that on each side. */
SPX_INLINE int half_window(dense_setup setup, int axis) {
    return (axis ? setup.start.rows - setup.windows.rows
                 : setup.start.columns - setup.windows.columns) /
           4;
}

/* Where there is no trusted window, the start is extrapolated by a plane through the trusted ones
 * nearby, so that shear continues up to a wall. */
SPX_INLINE void extend_windows(place at, dense_setup setup, INPUT field, INPUT carried,
                               OUTPUT start) {
    const piv_grid grid = setup.windows;
    const int stride_x = half_window(setup, 0), stride_y = half_window(setup, 1);
    const int column = at.x - 2 * stride_x, row = at.y - 2 * stride_y;
    const int own_x = clamp_int(column, 0, grid.columns - 1);
    const int own_y = clamp_int(row, 0, grid.rows - 1), own = own_y * grid.columns + own_x;
    const bool is_trusted = own_x == column && own_y == row && !flags_of(field, grid)[own];
    INPUT values = plane_of(carried, grid, at.z);
    plane_sums sums = {0};
    for (int k = 0; k < 49 && !is_trusted; k++) {
        const int near_x = own_x + (k % 7 - 3) * stride_x, near_y = own_y + (k / 7 - 3) * stride_y;
        const int near = near_y * grid.columns + near_x;
        if (near_x < 0 || near_x >= grid.columns || near_y < 0 || near_y >= grid.rows ||
            flags_of(field, grid)[near])
            continue;
        const float x = (float)(near_x - column) / (float)stride_x;
        const float y = (float)(near_y - row) / (float)stride_y;
        const float weight = decay((x * x + y * y) / 4);
        sums.weight += weight;
        sums.x += weight * x;
        sums.y += weight * y;
        sums.xx += weight * x * x;
        sums.xy += weight * x * y;
        sums.yy += weight * y * y;
        sums.value += weight * values[near];
        sums.value_x += weight * values[near] * x;
        sums.value_y += weight * values[near] * y;
    }
    start[(at.z * setup.start.rows + at.y) * setup.start.columns + at.x] =
        sums.weight > 0 ? plane_height(sums) : values[own];
}

SPX_INLINE void start_nodes(place at, dense_setup setup, INPUT predictor, OUTPUT field) {
    field[node_index(at, setup, at.z)] = predictor[predictor_index(at, setup)];
}
