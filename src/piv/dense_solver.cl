/* One Gauss-Newton step, by conjugate gradients. The preconditioner adds up a correction from each
 * level of the pyramid, so it follows a weight and a stiffness that differ from place to place. */

SPX_INLINE void start_solving(place at, dense_setup setup, INPUT equations, INPUT field,
                              INPUT pooled, INPUT divergence, OUTPUT residual, OUTPUT change,
                              OUTPUT direction) {
    SPX_UNROLL
    for (int k = 0; k < 2; k++) {
        const int i = node_index(at, setup, k);
        const float slope = equations[node_index(at, setup, SLOPE_X + k)];
        residual[i] = (setup.ignores_slopes ? 0 : -slope) -
                      penalty_slope(at, setup, k, field, pooled, divergence);
        change[i] = direction[i] = 0;
    }
}

/* Approximates the diagonal of the penalty, for the wavelengths that a level holds. */
SPX_INLINE float level_stiffness(place node, dense_setup setup, INPUT pooled, INPUT totals) {
    return (setup.depth ? 12.0F : 20.0F) * (1 + totals[DIVERGENCE_COST] / 4) *
           pooled[node_index(node, setup, STIFFNESS)] / squared(nodes_at_depth(setup));
}

/* Each level adds only the part of the correction that the next finer one, which is 16 times as
 * stiff, does not give. */
SPX_INLINE void precondition_level(place at, dense_setup setup, INPUT residual, INPUT pooled,
                                   INPUT coarser, INPUT totals, OUTPUT preconditioned) {
    SPX_UNROLL
    for (int twin = 0; twin < 2; twin++) {
        const place node = twin_of(at, twin);
        const float cover = pooled[node_index(node, setup, COVER)];
        const float weight = pooled[node_index(node, setup, WEIGHT)];
        const float stiffness = level_stiffness(node, setup, pooled, totals);
        const float gain =
            share_of(cover, weight + stiffness) - share_of(cover, weight + 16 * stiffness);
        SPX_UNROLL
        for (int k = 0; k < 2; k++)
            store_twin(preconditioned, setup, node, k,
                       gain * residual[node_index(node, setup, k)] +
                           from_above(coarser, setup, k, at, twin, 0));
    }
}

/* Level 0 solves each node's 2 x 2 equations on their own, and adds the coarser levels'
 * correction. */
SPX_INLINE void precondition_nodes(place at, dense_setup setup, INPUT residual, INPUT pooled,
                                   INPUT equations, INPUT coarser, INPUT totals,
                                   OUTPUT preconditioned, float *product) {
    SPX_UNROLL
    for (int twin = 0; twin < 2; twin++) {
        const place node = twin_of(at, twin);
        const float stiffness = level_stiffness(node, setup, pooled, totals);
        const float xx = equations[node_index(node, setup, CURVE_XX)] + stiffness;
        const float xy = equations[node_index(node, setup, CURVE_XY)];
        const float yy = equations[node_index(node, setup, CURVE_YY)] + stiffness;
        const float inverse = share_of(1, xx * yy - xy * xy);
        const float u = residual[node_index(node, setup, 0)];
        const float v = residual[node_index(node, setup, 1)];
        const float step_u =
            inverse * (yy * u - xy * v) + from_coarser(coarser, setup, 0, at, twin);
        const float step_v =
            inverse * (xx * v - xy * u) + from_coarser(coarser, setup, 1, at, twin);
        store_twin(preconditioned, setup, node, 0, step_u);
        store_twin(preconditioned, setup, node, 1, step_v);
        *product += u * step_u + v * step_v;
    }
}

SPX_INLINE void update_direction(place at, dense_setup setup, INPUT preconditioned, INPUT totals,
                                 OUTPUT direction) {
    const int i = node_index(at, setup, at.z);
    const float kept = share_of(totals[setup.new_product], totals[setup.old_product]);
    direction[i] = preconditioned[i] + (setup.is_first ? 0 : kept) * direction[i];
}

SPX_INLINE void apply_operator(place at, dense_setup setup, INPUT equations, INPUT direction,
                               INPUT pooled, INPUT divergence, OUTPUT image, float *curve) {
    SPX_UNROLL
    for (int k = 0; k < 2; k++) {
        const float value =
            equations[node_index(at, setup, CURVE_XX + k)] * direction[node_index(at, setup, 0)] +
            equations[node_index(at, setup, CURVE_XY + k)] * direction[node_index(at, setup, 1)] +
            penalty_slope(at, setup, k, direction, pooled, divergence);
        image[node_index(at, setup, k)] = value;
        *curve += value * direction[node_index(at, setup, k)];
    }
}

SPX_INLINE void advance(place at, dense_setup setup, INPUT totals, INPUT direction, INPUT image,
                        OUTPUT change, OUTPUT residual) {
    const int i = node_index(at, setup, at.z);
    const float length = share_of(totals[setup.new_product], totals[PRODUCT_CURVE]);
    change[i] += length * direction[i];
    residual[i] -= length * image[i];
}

/* Applies the change, limited to 1.5 px because the linearised equations hold for only about a
 * pixel. */
SPX_INLINE void move_nodes(place at, dense_setup setup, INPUT change, OUTPUT field,
                           OUTPUT predictor) {
    const int i = node_index(at, setup, at.z);
    field[i] += clamp_float(or_zero(change[i]), -1.5F, 1.5F);
    predictor[predictor_index(at, setup)] = field[i];
}
