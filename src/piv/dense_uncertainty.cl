/* Estimates the variance of the dense field's errors, in px^2. The factors here were chosen on
 * generated pairs, so that about two thirds of the errors lie within one standard deviation. */

/* The variance of what the flow does between particles, which grows with the field's roughness and
 * with the fourth power of their spacing. Below about 0.2 px it is faded out, because the term for
 * smoothing already covers most of it. */
SPX_INLINE float gap_variance(place at, dense_setup setup, INPUT pooled, INPUT totals) {
    const float roughness = pooled[node_index(at, setup, COMPLIANCE)] *
                            share_of(pooled_freedom(at, setup, pooled, totals[DIVERGENCE_COST]),
                                     pooled[node_index(at, setup, COVER)]);
    const float variance =
        0.0037F * share_of(roughness, squared(pooled[node_index(at, setup, DENSITY)]));
    return variance * (variance / (variance + 0.05F));
}

/* Each level holds an octave of the field's waves, and adds their variance to the coarser ones'. A
 * wave with weight w and stiffness s passes w / (w + s) of the flow and of the noise. */
SPX_INLINE void add_variances(place at, dense_setup setup, INPUT pooled, INPUT coarser_pooled,
                              INPUT coarser, INPUT totals, OUTPUT variances) {
    /* The level's share of all waves, and the bending of a typical one. The top level also has
     * the longer waves, and the tilts that free edges allow. */
    const float share = (setup.depth == TOP_DEPTH ? 1.7F : 0.75F) / nodes_at_depth(setup);
    const float bending = (setup.depth ? 39.0F : 20.0F) / squared(nodes_at_depth(setup));
    SPX_UNROLL
    for (int twin = 0; twin < 2; twin++) {
        const place node = twin_of(at, twin);
        const float cover = pooled[node_index(node, setup, COVER)];
        const float weight = pooled[node_index(node, setup, WEIGHT)],
                    mean = share_of(weight, cover);
        const float stiffness =
            bending * share_of(pooled[node_index(node, setup, STIFFNESS)], cover);
        const float own = pooled[node_index(node, setup, COMPLIANCE)];
        const float around = from_coarser(coarser_pooled, setup, COMPLIANCE, at, twin);
        float noise = 0, detail = 0;
        SPX_UNROLL
        for (int diverges = 0; diverges < 2; diverges++) {
            const float cost = diverges ? 1 + totals[DIVERGENCE_COST] : 1;
            noise += totals[SCATTER] * mean * squared(share_of(1, mean + cost * stiffness)) /
                     greater(cover, 0.2F);
            detail += (setup.depth ? own : around) / (cost * bending) *
                      squared(share_of(cost * stiffness, weight + cost * stiffness));
        }
        const float own_gap = gap_variance(node, setup, pooled, totals);
        const float wide_gap = from_above(coarser, setup, GAP_VARIANCE, at, twin, 0);
        store_twin(variances, setup, node, NOISE_VARIANCE,
                   share * noise / 2 + from_above(coarser, setup, NOISE_VARIANCE, at, twin, 0));
        store_twin(variances, setup, node, DETAIL_VARIANCE,
                   share * detail / 2 + from_above(coarser, setup, DETAIL_VARIANCE, at, twin, 0));
        store_twin(variances, setup, node, GAP_VARIANCE,
                   setup.depth == WIDE_DEPTH ? own_gap : wide_gap);
    }
}

SPX_INLINE void square_changes(place at, dense_setup setup, INPUT change, OUTPUT squares) {
    squares[node_index(at, setup, at.z)] = squared(change[node_index(at, setup, at.z)]);
}

/* `squares` holds the square of what the field would lose if it were smoothed once more, which is a
 * measure of what smoothing has already taken from the flow. The last term is for the finest
 * particles, which the warp misplaces by a few thousandths of a pixel. */
SPX_INLINE void sample_uncertainty(place at, dense_setup setup, INPUT results, INPUT squares,
                                   INPUT totals, OUTPUT field) {
    const place node = nearest_on(setup.nodes, setup.output, at);
    const spx_u64 count = (spx_u64)vector_count(setup.output);
    const float smooth = greater(smooth_share(totals), 0.15F);
    const float variance = results[node_index(node, setup, NODE_VARIANCE)] +
                           2.7F * squares[node_index(node, setup, at.z)] +
                           squared(5e-7F / (squared(squared(smooth)) * smooth));
    field += at.y * setup.output.columns + at.x;
    const bool is_trusted = ((SPX_GLOBAL const unsigned *)field)[PLANE_FLAG * count] == 0;
    field[(spx_u64)(PLANE_DENSE_U_UNCERTAINTY + at.z) * count] = is_trusted ? sqrt(variance) : NAN;
}
