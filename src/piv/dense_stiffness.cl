/* Chooses the field's stiffness at each node, by the evidence method of MacKay (1992). The flow's
 * compliance, which is the variance of its bending, is estimated as the field's roughness over the
 * degrees of freedom that the frames determine. The stiffness is the noise over the compliance.
 * Each Gauss-Newton step updates it once. */

/* The limits and the first value of the stiffness, relative to the mean weight of a cell. */
#define LEAST_STIFFNESS 0.005F
#define FIRST_STIFFNESS 30.0F
#define MOST_STIFFNESS 2e4F

/* Fills level 0 of the pooled planes. The roughness is pooled as its root, so that one rough spot
 * does not soften all around it. */
SPX_INLINE void find_roughness(place at, dense_setup setup, INPUT field, INPUT equations,
                               INPUT totals, OUTPUT pooled, float *sums) {
    float bending = 0, divergence = 0;
    SPX_UNROLL
    for (int k = 0; k < 2; k++) {
        bending += squared(second_difference(field, setup, at, k, 0)) +
                   squared(second_difference(field, setup, at, k, 1)) +
                   squared(twist(field, setup, at, k)) +
                   squared(twist(field, setup, moved(at, -1, -1), k));
        divergence += squared(divergence_gradient(field, setup, at, k));
        sums[SUM_COVARIANCE] += equations[node_index(at, setup, SLOPE_X + k)] *
                                (node_near(equations, setup, at, SLOPE_X + k, 1, 0) +
                                 node_near(equations, setup, at, SLOPE_X + k, 0, 1));
    }
    INPUT weights = totals + WEIGHT_TOTALS;
    const float first = FIRST_STIFFNESS * share_of(weights[SUM_WEIGHT], weights[SUM_CELLS]);
    const float before = pooled[node_index(at, setup, STIFFNESS)];
    const float stiffness = setup.is_first ? first : before;
    const float weight =
        (equations[node_index(at, setup, CURVE_XX)] + equations[node_index(at, setup, CURVE_YY)]) /
        2;
    pooled[node_index(at, setup, COVER)] = 1;
    pooled[node_index(at, setup, WEIGHT)] = weight;
    pooled[node_index(at, setup, SOFTNESS)] = share_of(1, sqrt(stiffness));
    pooled[node_index(at, setup, ROUGHNESS)] = sqrt(bending + totals[DIVERGENCE_COST] * divergence);
    pooled[node_index(at, setup, SQUARED_WEIGHT)] = squared(weight);
    sums[SUM_BENDING] += stiffness * bending;
    sums[SUM_DIVERGENCE] += stiffness * divergence;
}

/* Returns the degrees of freedom for each node that the frames determine, in waves whose penalty is
 * 1 + `cost` times their bending. For a stiff plate that is sqrt(weight / stiffness) / 8. */
SPX_INLINE float wave_freedom(place at, dense_setup setup, INPUT pooled, float cost) {
    const float cover = pooled[node_index(at, setup, COVER)];
    const float softness = share_of(pooled[node_index(at, setup, WEIGHT)], cover) *
                           squared(share_of(pooled[node_index(at, setup, SOFTNESS)], cover));
    return cover * sqrt(softness / (softness + 64 * (1 + cost)));
}

/* Half of a field's waves are rotational, and half are divergent. */
SPX_INLINE float pooled_freedom(place at, dense_setup setup, INPUT pooled, float divergence_cost) {
    return wave_freedom(at, setup, pooled, 0) + wave_freedom(at, setup, pooled, divergence_cost);
}

SPX_INLINE float pooled_roughness(place at, dense_setup setup, INPUT pooled) {
    return share_of(squared(pooled[node_index(at, setup, ROUGHNESS)]),
                    pooled[node_index(at, setup, COVER)]);
}

SPX_INLINE void sum_freedom(place at, dense_setup setup, INPUT pooled, INPUT totals, float *sums) {
    const float cost = totals[DIVERGENCE_COST], freedom = pooled_freedom(at, setup, pooled, cost);
    const float compliance = share_of(pooled_roughness(at, setup, pooled), freedom);
    const float evidence =
        sqrt(pooled[node_index(at, setup, COVER)] * pooled[node_index(at, setup, WEIGHT)]);
    sums[SUM_FREEDOM] += nodes_at_depth(setup) * freedom;
    sums[SUM_DIVERGENT_FREEDOM] += nodes_at_depth(setup) * wave_freedom(at, setup, pooled, cost);
    sums[SUM_LOG_COMPLIANCE] += evidence * logarithm(compliance + 1e-20F);
    sums[SUM_EVIDENCE] += evidence;
}

SPX_INLINE float stiffness_for(dense_setup setup, INPUT totals, float compliance) {
    const float chosen = totals[NOISE] / (compliance + 1e-20F) / totals[MEAN_WEIGHT];
    return setup.given_stiffness > 0 ? setup.given_stiffness
                                     : clamp_float(chosen, LEAST_STIFFNESS, MOST_STIFFNESS);
}

/* Derives the frame's overall values from the sums. It runs on a single place.
 *
 * The errors of cells that share a particle covary, and the fit hides part of every error, so the
 * noise is taken as larger than the scatter that is seen. The divergence's cost is set so that
 * divergent waves are as rough, under the penalty, as rotational ones. It is high in a plane,
 * incompressible flow, and 0 where the two kinds are alike. */
SPX_INLINE void conclude_totals(place at, dense_setup setup, OUTPUT totals) {
    INPUT weights = totals + WEIGHT_TOTALS;
    INPUT roughness = totals + ROUGHNESS_TOTALS;
    INPUT freedom = totals + FREEDOM_TOTALS;
    (void)at;
    totals[MEAN_WEIGHT] = weights[SUM_WEIGHT] > 0 ? weights[SUM_WEIGHT] / weights[SUM_CELLS] : 1;
    totals[SCATTER] = share_of(weights[SUM_SCATTER] + 1.5F * greater(roughness[SUM_COVARIANCE], 0),
                               weights[SUM_WEIGHT]);
    totals[NOISE] = greater(1.5F * totals[SCATTER], 2.5F);
    totals[PARTICLE_VARIANCE] = clamp_float(
        totals[PARTICLE_VARIANCE] - share_of(weights[SUM_SHAPE_MISFIT], weights[SUM_SHAPE_POWER]),
        0, 8);
    totals[MEAN_COMPLIANCE] =
        exponential(share_of(freedom[SUM_LOG_COMPLIANCE], freedom[SUM_EVIDENCE]));
    totals[MEAN_STIFFNESS] = stiffness_for(setup, totals, totals[MEAN_COMPLIANCE]);
    const float diverging = share_of(roughness[SUM_DIVERGENCE], freedom[SUM_DIVERGENT_FREEDOM]);
    const float turning = share_of(roughness[SUM_BENDING] - roughness[SUM_DIVERGENCE],
                                   freedom[SUM_FREEDOM] - freedom[SUM_DIVERGENT_FREEDOM]);
    totals[OLD_DIVERGENCE_COST] = totals[DIVERGENCE_COST];
    totals[DIVERGENCE_COST] =
        setup.given_stiffness > 0 ? 0 : clamp_float(share_of(turning, diverging) - 1, 0, 15);
}

/* Estimates the particles in a cell: the share of the cells that carry the weight, over the number
 * of cells that one particle covers. */
SPX_INLINE float density_at(place at, dense_setup setup, INPUT pooled, INPUT totals) {
    INPUT weights = totals + WEIGHT_TOTALS;
    const float covered = 1 + share_of(weights[SUM_POWER], weights[SUM_CURVE]);
    return share_of(squared(pooled[node_index(at, setup, WEIGHT)]),
                    covered * pooled[node_index(at, setup, SQUARED_WEIGHT)] *
                        pooled[node_index(at, setup, COVER)]);
}

/* A node's compliance has that of its surroundings as a prior, worth five degrees of freedom. Among
 * few particles, one that is paired wrongly looks like an eddy. So a node becomes softer than its
 * surroundings only as far as it holds many particles that lie close together. */
SPX_INLINE void pool_compliance(place at, dense_setup setup, INPUT coarser, INPUT totals,
                                OUTPUT pooled) {
    const float nodes = 3.3F * nodes_at_depth(setup); /* under one spline */
    SPX_UNROLL
    for (int twin = 0; twin < 2; twin++) {
        const place node = twin_of(at, twin);
        const float around =
            from_above(coarser, setup, COMPLIANCE, at, twin, totals[MEAN_COMPLIANCE]);
        const float freedom = pooled_freedom(node, setup, pooled, totals[OLD_DIVERGENCE_COST]);
        const float own =
            (5 * around + nodes * pooled_roughness(node, setup, pooled)) / (5 + nodes * freedom);
        const float own_density = density_at(node, setup, pooled, totals);
        const float wide_density = from_coarser(coarser, setup, DENSITY, at, twin);
        const float density = setup.depth >= WIDE_DEPTH ? own_density : wide_density;
        const float support = squared(nodes * density * density);
        const float belief = support / (support + 0.05F);
        const float believed =
            around * exponential(belief * logarithm(own / (around + 1e-20F) + 1e-20F));
        store_twin(pooled, setup, node, DENSITY, density);
        store_twin(pooled, setup, node, COMPLIANCE, own < around ? own : believed);
    }
}

SPX_INLINE void set_stiffness(place at, dense_setup setup, INPUT coarser, INPUT totals,
                              OUTPUT pooled) {
    SPX_UNROLL
    for (int twin = 0; twin < 2; twin++) {
        const float compliance = from_coarser(coarser, setup, COMPLIANCE, at, twin);
        store_twin(pooled, setup, twin_of(at, twin), STIFFNESS,
                   totals[MEAN_WEIGHT] * stiffness_for(setup, totals, compliance));
    }
}
