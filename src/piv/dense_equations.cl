/* Forms each cell's linear equations for a change to the field, and weighs them. */

SPX_INLINE float gradient_of(INPUT field, dense_setup setup, place at, int plane, int axis) {
    return (node_near(field, setup, at, plane, 1 - axis, axis) -
            node_near(field, setup, at, plane, axis - 1, -axis)) *
           (0.5F / CELL);
}

/* The cells along the border have no equations, so this runs on the inner ones only.
 *
 * A particle keeps its shape in a flow, but the warp strains its two images in opposite ways. They
 * then differ by the particle's variance times the strain times the image's second derivatives.
 * That term is taken off the misfit, which it would otherwise swamp in a vortex. */
SPX_INLINE void cell_equations(place inner, dense_setup setup, INPUT first, INPUT second,
                               INPUT light, INPUT field, INPUT totals, OUTPUT equations) {
    const place at = moved(inner, 1, 1);
    const cell_light own = light_at(at, setup, light);
    const float strain_xx = gradient_of(field, setup, at, 0, 0);
    const float strain_yy = gradient_of(field, setup, at, 1, 1);
    const float shear = gradient_of(field, setup, at, 0, 1) + gradient_of(field, setup, at, 1, 0);
    enum { SIDE = CELL + 4 };
    float means[SIDE * SIDE], sums[EQUATION_PLANES] = {0}, count = 0;
    SPX_UNROLL
    for (int k = 0; k < SIDE * SIDE; k++) {
        const int i = cell_pixel(at, setup, 0) + (k / SIDE - 2) * setup.pitch + k % SIDE - 2;
        means[k] = matched(own, first[i], second[i]).mean;
    }
    SPX_UNROLL
    for (int k = 0; k < CELL * CELL; k++) {
        const int i = cell_pixel(at, setup, k), m = (k / CELL + 2) * SIDE + k % CELL + 2;
        const int up = m - SIDE, down = m + SIDE;
        const float along_x = 8 * (means[m + 1] - means[m - 1]) - (means[m + 2] - means[m - 2]);
        const float along_y =
            8 * (means[down] - means[up]) - (means[down + SIDE] - means[up - SIDE]);
        const float reshaping =
            strain_xx * (means[m + 1] + means[m - 1] - 2 * means[m]) +
            strain_yy * (means[down] + means[up] - 2 * means[m]) +
            shear / 4 * (means[down + 1] + means[up - 1] - means[up + 1] - means[down - 1]);
        const float change = matched(own, first[i], second[i]).change;
        const bool present = is_present(along_x + along_y + reshaping);
        const float gx = present ? along_x * (1.0F / 12) : 0;
        const float gy = present ? along_y * (1.0F / 12) : 0, shape = present ? reshaping : 0;
        const float misfit = present ? change + totals[PARTICLE_VARIANCE] * shape : 0;
        sums[CURVE_XX] += gx * gx;
        sums[CURVE_XY] += gx * gy;
        sums[CURVE_YY] += gy * gy;
        sums[SLOPE_X] += gx * misfit;
        sums[SLOPE_Y] += gy * misfit;
        sums[MISFIT] += misfit * misfit;
        sums[POWER] += present ? squared(means[m]) : 0;
        sums[SHAPE_MISFIT] += shape * misfit;
        sums[SHAPE_POWER] += shape * shape;
        count += present ? 1.0F : 0.0F;
    }
    sums[MISFIT] = share_of(sums[MISFIT], count);
    sums[POWER] = share_of(sums[POWER], count);
    SPX_UNROLL
    for (int k = 0; k < EQUATION_PLANES; k++)
        equations[node_index(at, setup, k)] = or_zero(sums[k]);
}

/* Returns a weighted mean of a cell and its four neighbours, since a particle may lie across
 * several. */
SPX_INLINE float with_neighbours(place at, dense_setup setup, INPUT equations, int plane) {
    const float around = node_near(equations, setup, at, plane, -1, 0) +
                         node_near(equations, setup, at, plane, 1, 0) +
                         node_near(equations, setup, at, plane, 0, -1) +
                         node_near(equations, setup, at, plane, 0, 1);
    return (8 * equations[node_index(at, setup, plane)] + around) * (1.0F / 12);
}

/* Returns the correlation of two frames from the mean squares of their mean and of their
 * difference. */
SPX_INLINE float correlation_of(float power, float misfit) {
    return share_of(4 * power - misfit, 4 * power + misfit);
}

/* Adds up the logarithms of the misfits of the cells that correlate. Their geometric mean is the
 * typical misfit, which a few bad cells hardly move. */
SPX_INLINE void sum_misfits(place at, dense_setup setup, INPUT equations, float *sums) {
    const float power = with_neighbours(at, setup, equations, POWER);
    const float misfit = with_neighbours(at, setup, equations, MISFIT);
    const float counts = smooth_step(2 * correlation_of(power, misfit));
    sums[SUM_LOG_MISFIT] += counts * logarithm(misfit + 1e-5F * power + 1e-30F);
    sums[SUM_CORRELATING] += counts;
}

/* A cell's weight is one over its misfit, so a cell whose particle has left the light sheet counts
 * little. To keep any cell from counting too much, the typical misfit is added, and so is that of a
 * particle which is 0.08 px off.
 *
 * Noise has a gradient too, but says nothing about the motion. So cells whose squared gradient is
 * under about 20 typical misfits fade out, and neither move the field nor hold it back. */
SPX_INLINE void weigh_cells(place at, dense_setup setup, INPUT totals, INPUT light, INPUT field,
                            OUTPUT equations, float *sums) {
    INPUT misfits = totals + MISFIT_TOTALS;
    const float typical = exponential(share_of(misfits[SUM_LOG_MISFIT], misfits[SUM_CORRELATING]));
    float own[EQUATION_PLANES]; /* loaded first, or each load would wait for the store before it */
    SPX_UNROLL
    for (int k = 0; k < EQUATION_PLANES; k++)
        own[k] = equations[node_index(at, setup, k)];
    const float curve = own[CURVE_XX] + own[CURVE_YY];
    const float contrast = squared(lesser(curve / (20 * typical), 1e6F));
    const float seeding = contrast / (contrast + 1);
    const float misfit = with_neighbours(at, setup, equations, MISFIT);
    const float weight = or_zero((1 - stillness(at, setup, light, field, 1)) * seeding /
                                 (misfit + typical + squared(0.08F) * curve / (CELL * CELL)));
    SPX_UNROLL
    for (int k = CURVE_XX; k <= SLOPE_Y; k++)
        equations[node_index(at, setup, k)] = own[k] *= k < SLOPE_X ? weight * seeding : weight;
    sums[SUM_CELLS] += curve > 0 ? 1.0F : 0.0F;
    sums[SUM_WEIGHT] += weight * seeding * curve / 2;
    sums[SUM_SCATTER] += (squared(own[SLOPE_X]) + squared(own[SLOPE_Y])) / 2;
    sums[SUM_SHAPE_MISFIT] += weight * own[SHAPE_MISFIT];
    sums[SUM_SHAPE_POWER] += weight * own[SHAPE_POWER];
    sums[SUM_POWER] += weight * own[POWER] * (CELL * CELL);
    sums[SUM_CURVE] += weight * curve;
    equations[node_index(at, setup, SEEDING)] = seeding;
}
