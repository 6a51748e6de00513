/* Measures the light in each cell of the two frames: its level and gain, how fine its texture is,
 * and whether it moves. */

/* The sums of the two warped frames, and the number of pixels that both have. */
SPX_INLINE void cell_levels(place at, dense_setup setup, INPUT first, INPUT second, OUTPUT sums) {
    float sum_a = 0, sum_b = 0, count = 0;
    SPX_UNROLL
    for (int k = 0; k < CELL * CELL; k++) {
        const float a = first[cell_pixel(at, setup, k)], b = second[cell_pixel(at, setup, k)];
        const bool present = is_present(a + b);
        sum_a += present ? a : 0;
        sum_b += present ? b : 0;
        count += present ? 1.0F : 0.0F;
    }
    sums[node_index(at, setup, LEVEL_A)] = sum_a;
    sums[node_index(at, setup, LEVEL_B)] = sum_b;
    sums[node_index(at, setup, PIXEL_COUNT)] = count;
}

SPX_INLINE void keep_levels(place at, dense_setup setup, INPUT sums, OUTPUT light) {
    const int i = node_index(at, setup, LEVEL_A + at.z);
    light[i] = share_of(sums[i], sums[node_index(at, setup, PIXEL_COUNT)]);
}

/* Gives each cell's power in both frames, and whether it moves, which it fully does from 0.7 px
 * on. */
SPX_INLINE void cell_powers(place at, dense_setup setup, INPUT first, INPUT second, INPUT light,
                            INPUT field, OUTPUT sums) {
    float power_a = 0, power_b = 0;
    SPX_UNROLL
    for (int k = 0; k < CELL * CELL; k++) {
        const float a = first[cell_pixel(at, setup, k)] - light[node_index(at, setup, LEVEL_A)];
        const float b = second[cell_pixel(at, setup, k)] - light[node_index(at, setup, LEVEL_B)];
        power_a += is_present(a + b) ? a * a : 0;
        power_b += is_present(a + b) ? b * b : 0;
    }
    const float present = power_a > 0 ? 1.0F : 0.0F;
    sums[node_index(at, setup, POWER_A)] = power_a;
    sums[node_index(at, setup, POWER_B)] = power_b;
    sums[node_index(at, setup, MOVING_CELLS)] =
        present * smooth_step(2 * squared_length(field, setup, at));
    sums[node_index(at, setup, PRESENT_CELLS)] = present;
}

/* The gain between the frames is taken over a wide area. Over a small one it would make noise as
 * strong as particles, and would change with each particle that leaves the light sheet. */
SPX_INLINE void keep_gain(place at, dense_setup setup, INPUT sums, OUTPUT light) {
    const float root_a = sqrt(sums[node_index(at, setup, POWER_A)]);
    const float root_b = sqrt(sums[node_index(at, setup, POWER_B)]);
    const float ratio = share_of(root_b, root_a),
                cells = sums[node_index(at, setup, PRESENT_CELLS)];
    light[node_index(at, setup, GAIN)] = ratio > 0 ? sqrt(ratio) : 1;
    light[node_index(at, setup, WIDE_POWER)] = share_of(root_a * root_b, CELL * CELL * cells);
    light[node_index(at, setup, MOVING_SHARE)] =
        share_of(sums[node_index(at, setup, MOVING_CELLS)], cells);
}

typedef struct cell_light {
    float level_a, level_b, gain_a, gain_b;
} cell_light;

SPX_INLINE cell_light light_at(place at, dense_setup setup, INPUT light) {
    const float gain = light[node_index(at, setup, GAIN)];
    const cell_light own = {light[node_index(at, setup, LEVEL_A)],
                            light[node_index(at, setup, LEVEL_B)], gain, 1 / gain};
    return own;
}

/* A pixel of both frames, after matching level and gain: the mean, and the second less the
 * first. */
typedef struct pixel_pair {
    float mean, change;
} pixel_pair;

SPX_INLINE pixel_pair matched(cell_light light, float first, float second) {
    const float a = light.gain_a * (first - light.level_a);
    const float b = light.gain_b * (second - light.level_b);
    const pixel_pair pair = {(a + b) / 2, b - a};
    return pair;
}

/* A parabola across a cell, whose mean is 0. */
SPX_INLINE float parabola(int position) {
    return position % (CELL - 1) ? -1.0F : 1.0F;
}

/* Adds up how much of the frames' power and misfit lies in the cells' means, which is the smooth
 * part. It also adds up how well their curvatures within each cell correlate, which only fine
 * detail has. */
SPX_INLINE void sum_texture(place at, dense_setup setup, INPUT first, INPUT second, INPUT light,
                            float *sums) {
    const cell_light own = light_at(at, setup, light);
    float mean = 0, change = 0, power = 0, misfit = 0, fine_mean = 0, fine_change = 0;
    SPX_UNROLL
    for (int k = 0; k < CELL * CELL; k++) {
        const int i = cell_pixel(at, setup, k);
        const pixel_pair pair = matched(own, first[i], second[i]);
        mean += pair.mean;
        change += pair.change;
        power += squared(pair.mean);
        misfit += squared(pair.change);
        fine_mean += (parabola(k % CELL) + parabola(k / CELL)) * pair.mean;
        fine_change += (parabola(k % CELL) + parabola(k / CELL)) * pair.change;
    }
    sums[SMOOTH_POWER] += or_zero(squared(mean) / (CELL * CELL));
    sums[ALL_POWER] += or_zero(power);
    sums[SMOOTH_MISFIT] += or_zero(squared(change) / (CELL * CELL));
    sums[ALL_MISFIT] += or_zero(misfit);
    sums[FINE_PRODUCT] += or_zero(4 * squared(fine_mean) - squared(fine_change));
    sums[FINE_POWER] += or_zero(4 * squared(fine_mean) + squared(fine_change));
}

/* Compares the filtered frames without any warp. The misfit over the squared gradient is the square
 * of how far the cell's content seems to move. */
SPX_INLINE void compare_at_rest(place at, dense_setup setup, INPUT first, INPUT second,
                                OUTPUT light) {
    const cell_light own = light_at(at, setup, light);
    float mean[CELL * CELL], misfit = 0, curve = 0;
    SPX_UNROLL
    for (int k = 0; k < CELL * CELL; k++) {
        const int x = at.x * CELL + k % CELL, y = at.y * CELL + k / CELL;
        const pixel_pair pair = matched(own, (first + filtered_row(setup, 0, y))[x],
                                        (second + filtered_row(setup, 1, y))[x]);
        mean[k] = pair.mean;
        misfit += squared(pair.change);
    }
    SPX_UNROLL
    for (int k = 0; k < CELL * (CELL - 1); k++) {
        const int i = k / (CELL - 1) * CELL + k % (CELL - 1);
        curve += squared(mean[i + 1] - mean[i]) + squared(mean[k + CELL] - mean[k]);
    }
    light[node_index(at, setup, REST_MISFIT)] = or_zero(misfit / (CELL * CELL));
    light[node_index(at, setup, REST_CURVE)] = or_zero(curve / (2 * CELL * (CELL - 1)));
}

/* Returns how surely, from 0 to 1, a cell shows something that stands still in a flow, as dirt
 * does. Its content then moves by under half of what the field does there.
 *
 * Dirt can also hold the field itself at 0. So a cell with flow on all sides is expected to move,
 * and all the more if it is brighter than the particles. `prior` weighs that expectation. Fluid at
 * rest beside a jet has flow on one side only, and is not affected. */
SPX_INLINE float stillness(place at, dense_setup setup, INPUT light, INPUT field, float prior) {
    float misfit = 0, curve = 0;
    SPX_UNROLL
    for (int k = 0; k < 9; k++) {
        const float weight = k == 4 ? 0.25F : k % 2 ? 0.125F : 0.0625F;
        misfit += weight * node_near(light, setup, at, REST_MISFIT, k % 3 - 1, k / 3 - 1);
        curve += weight * node_near(light, setup, at, REST_CURVE, k % 3 - 1, k / 3 - 1);
    }
    const float bright =
        smooth_step(2 * share_of(curve, light[node_index(at, setup, WIDE_POWER)]) - 1);
    const float amid_flow = smooth_step(4 * light[node_index(at, setup, MOVING_SHARE)] - 2);
    /* These are in px^2. The misfit stops growing once particles have moved by their own width. */
    const float least = prior * amid_flow * (0.3F + 1.5F * bright), most = 2;
    const float expected =
        curve * clamp_float(squared_length(field, setup, at) - 0.05F, least, most);
    return smooth_step(share_of(0.4F * expected - misfit, 0.2F * expected));
}
