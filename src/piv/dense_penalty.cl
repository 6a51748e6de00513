/* The penalty on the field: a thin plate's bending, dxx^2 + 2 dxy^2 + dyy^2 of each component, plus
 * the squared gradient of the divergence. The edges are free, so a difference that would reach
 * beyond them is 0. */

SPX_INLINE float has_sides(int position, int length) {
    return ((position > 0) & (position < length - 1)) ? 1.0F : 0.0F;
}

SPX_INLINE float difference_along(INPUT planes, dense_setup setup, place at, int plane, int axis) {
    const float own = planes[node_index(at, setup, plane)];
    return (node_near(planes, setup, at, plane, axis - 1, -axis) - own) +
           (node_near(planes, setup, at, plane, 1 - axis, axis) - own);
}

SPX_INLINE float second_difference(INPUT field, dense_setup setup, place at, int plane, int axis) {
    return (axis ? has_sides(at.y, setup.level.rows) : has_sides(at.x, setup.level.columns)) *
           difference_along(field, setup, at, plane, axis);
}

/* The mixed difference over the square whose top left corner is the node. */
SPX_INLINE float twist(INPUT field, dense_setup setup, place at, int plane) {
    const bool is_inside = (at.x >= 0) & (at.x < setup.level.columns - 1) & (at.y >= 0) &
                           (at.y < setup.level.rows - 1);
    return (is_inside ? 1.0F : 0.0F) *
           ((node_near(field, setup, at, plane, 1, 1) - node_near(field, setup, at, plane, 1, 0)) -
            (node_near(field, setup, at, plane, 0, 1) - node_near(field, setup, at, plane, 0, 0)));
}

/* The gradient of the divergence along an axis, without regard to edges. As an operator on the two
 * planes, it is its own transpose. */
SPX_INLINE float divergence_stencil(INPUT planes, dense_setup setup, place at, int axis) {
    float sum = 0;
    SPX_UNROLL
    for (int side = -1; side <= 1; side++) {
        const place near = moved(at, axis * side, (1 - axis) * side);
        sum += (side ? 0.25F : 0.5F) * difference_along(planes, setup, near, axis, axis);
    }
    const int other = 1 - axis;
    return sum + 0.25F * ((node_near(planes, setup, at, other, 1, 1) -
                           node_near(planes, setup, at, other, 1, -1)) -
                          (node_near(planes, setup, at, other, -1, 1) -
                           node_near(planes, setup, at, other, -1, -1)));
}

SPX_INLINE float divergence_gradient(INPUT field, dense_setup setup, place at, int axis) {
    return has_sides(at.x, setup.level.columns) * has_sides(at.y, setup.level.rows) *
           divergence_stencil(field, setup, at, axis);
}

/* Writes the gradient of the divergence, times its weight in the penalty. */
SPX_INLINE void find_divergence(place at, dense_setup setup, INPUT field, INPUT pooled,
                                INPUT totals, OUTPUT divergence) {
    const float cost = totals[DIVERGENCE_COST] * pooled[node_index(at, setup, STIFFNESS)];
    SPX_UNROLL
    for (int axis = 0; axis < 2; axis++)
        divergence[node_index(at, setup, axis)] =
            cost * divergence_gradient(field, setup, at, axis);
}

/* Half the gradient of the penalty, for one component. */
SPX_INLINE float penalty_slope(place at, dense_setup setup, int plane, INPUT field, INPUT pooled,
                               INPUT divergence) {
    float sum = divergence_stencil(divergence, setup, at, plane);
    SPX_UNROLL
    for (int k = 0; k < 6; k++) {
        const int axis = k / 3, side = k % 3 - 1;
        const place near = moved(at, (1 - axis) * side, axis * side);
        sum += (side ? 1.0F : -2.0F) * pooled[node_index(near, setup, STIFFNESS)] *
               second_difference(field, setup, near, plane, axis);
    }
    SPX_UNROLL
    for (int k = 0; k < 4; k++) {
        const place corner = moved(at, -(k % 2), -(k / 2));
        sum += (k % 3 ? -1.0F : 1.0F) * twist(field, setup, corner, plane) *
               (pooled[node_index(corner, setup, STIFFNESS)] +
                node_near(pooled, setup, corner, STIFFNESS, 1, 1));
    }
    return sum;
}
