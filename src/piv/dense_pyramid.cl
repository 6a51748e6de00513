/* Indexes planes of nodes, and moves them between the levels of a pyramid. Node j of a coarser
 * level is a quadratic B-spline on the nodes 2j - 3 to 2j of the finer one. The coarser level has
 * half as many nodes and two more, which lie outside, so that it can represent a uniform shear
 * right up to the edge. */

SPX_INLINE float squared(float value) {
    return value * value;
}

/* A division that gives 0 if the divisor is not positive. */
SPX_INLINE float share_of(float part, float whole) {
    return part / greater(whole, 1e-30F) * (whole > 1e-30F ? 1.0F : 0.0F);
}

SPX_INLINE float exponential(float value) {
    const float root = decay(fabs(value) / 2);
    return value < 0 ? root * root : 1 / (root * root);
}

SPX_INLINE int index_on(node_level level, int plane, int x, int y) {
    return (plane * (level.rows + 2 * HALO) + y + HALO) * (level.columns + 2 * HALO) + x + HALO;
}

SPX_INLINE int node_index(place at, dense_setup setup, int plane) {
    return index_on(setup.level, plane, at.x, at.y);
}

/* The warp reads the field as a predictor, which has no halo. */
SPX_INLINE int predictor_index(place at, dense_setup setup) {
    return (at.z * setup.nodes.rows + at.y) * setup.nodes.columns + at.x;
}

/* Pixel k of a cell, in the warped frames. */
SPX_INLINE int cell_pixel(place at, dense_setup setup, int k) {
    return (at.y * CELL + k / CELL) * setup.pitch + at.x * CELL + k % CELL;
}

SPX_INLINE place moved(place at, int across, int down) {
    const place near = {at.x + across, at.y + down, at.z};
    return near;
}

SPX_INLINE float node_near(INPUT planes, dense_setup setup, place at, int plane, int across,
                           int down) {
    return planes[index_on(setup.level, plane, at.x + across, at.y + down)];
}

/* Of the vector in the first two planes. */
SPX_INLINE float squared_length(INPUT field, dense_setup setup, place at) {
    return squared(field[node_index(at, setup, 0)]) + squared(field[node_index(at, setup, 1)]);
}

/* How many nodes of level 0 there are for each of this level. */
SPX_INLINE float nodes_at_depth(dense_setup setup) {
    return (float)(1 << 2 * setup.depth);
}

/* Writes the mean of the fine nodes under a coarse node's spline. The halo counts as zeros. */
SPX_INLINE void coarsen(place at, dense_setup setup, INPUT fine, OUTPUT coarse) {
    float sum = 0;
    SPX_UNROLL
    for (int row = 0; row < 4; row++) {
        const int i = index_on(setup.other, at.z, 2 * at.x - 3, 2 * at.y - 3 + row);
        sum += (row % 3 ? 3.0F : 1.0F) * (fine[i] + fine[i + 3] + 3 * (fine[i + 1] + fine[i + 2]));
    }
    coarse[node_index(at, setup, at.z)] = sum * (1.0F / 64);
}

/* A stage that reads a coarser level works on two nodes at once, the twins 2 at.x and 2 at.x + 1.
 * The host can then load whole rows of coarse nodes, without gathers. */
SPX_INLINE place twin_of(place at, int twin) {
    const place node = {2 * at.x + twin, at.y, at.z};
    return node;
}

/* In a row of odd length, the last twin lies in the halo, which must stay 0. */
SPX_INLINE void store_twin(OUTPUT planes, dense_setup setup, place node, int plane, float value) {
    planes[node_index(node, setup, plane)] = node.x < setup.level.columns ? value : 0;
}

SPX_INLINE float from_coarser(INPUT coarse, dense_setup setup, int plane, place at, int twin) {
    const int near = index_on(setup.other, plane, at.x + 1, at.y / 2 + 1);
    const int far = index_on(setup.other, plane, at.x + 1, at.y / 2 + 2 * (at.y & 1));
    const int side = 2 * twin - 1;
    return (9 * coarse[near] + 3 * (coarse[near + side] + coarse[far]) + coarse[far + side]) *
           (1.0F / 16);
}

/* The same, for a stage that also runs on the top level. There it returns `at_top`. */
SPX_INLINE float from_above(INPUT coarse, dense_setup setup, int plane, place at, int twin,
                            float at_top) {
    const float value = from_coarser(coarse, setup, plane, at, twin);
    return setup.depth == TOP_DEPTH ? at_top : value;
}

SPX_INLINE void spread(place at, dense_setup setup, INPUT coarse, OUTPUT fine) {
    SPX_UNROLL
    for (int twin = 0; twin < 2; twin++)
        store_twin(fine, setup, twin_of(at, twin), at.z,
                   from_coarser(coarse, setup, at.z, at, twin));
}

/* A plane of any level, interpolated at a node of level 0. */
SPX_INLINE float pooled_at(INPUT planes, dense_setup setup, place at, int depth, int plane) {
    node_level level = setup.level;
    float x = (float)at.x, y = (float)at.y;
    SPX_UNROLL
    for (int k = 0; k < depth; k++) {
        level = coarser_level(level);
        x = (x + 1.5F) / 2;
        y = (y + 1.5F) / 2;
    }
    const float across = x - (float)(int)x, down = y - (float)(int)y;
    const int upper = index_on(level, plane, (int)x, (int)y);
    const int lower = upper + level.columns + 2 * HALO;
    return (1 - down) * (planes[upper] + across * (planes[upper + 1] - planes[upper])) +
           down * (planes[lower] + across * (planes[lower + 1] - planes[lower]));
}
