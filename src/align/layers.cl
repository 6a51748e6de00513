/* The stages that fit a movie as two layers, one that moves and one that stands still.
 *
 * At each frequency, frame i with its drift undone by the phase ramp e_i is S + e_i F + noise,
 * where S is the moving layer and F the still one. Both layers and the noise are taken to be
 * Gaussian, with powers that are constant over a tile of the band. The likelihood of the drifts
 * then has a closed form. Least squares would need to tell the layers apart at every frequency,
 * which is impossible where the ramps hardly differ. The likelihood does not. */

/* Adds frames to the SUM_PLANES, which must have been cleared. A scale of 0 leaves one out. */
SPX_INLINE void add_to_layers(place at, layer_setup setup, INPUT members, INPUT bands,
                              OUTPUT sums) {
    const band_setup band = setup.band;
    phasor aligned_sum = {0, 0}, ramp_sum = {0, 0}, unaligned_sum = {0, 0}, power_sum = {0, 0};
    SPX_UNROLL
    for (int k = 0; k < SLOTS_AT_ONCE; k++) {
        int slot;
        const member own = member_in_group(at, band, members, k, &slot);
        const phasor back = undo_ramp(at, band, own);
        const phasor term = scaled(load_plane(bands, slot, at, band), own.scale);
        const phasor moved = times(term, back);
        const float stands = setup.second_layer_fades ? 0 : own.share;
        const phasor ramp = plus(scaled(back, stands), phasor_of(own.share - stands, 0));
        aligned_sum = plus(aligned_sum, moved);
        ramp_sum = plus(ramp_sum, ramp);
        unaligned_sum = plus(unaligned_sum, against(moved, ramp));
        power_sum.re += power_of(term);
    }
    add_to_plane(sums, ALIGNED_SUM, at, band, aligned_sum);
    add_to_plane(sums, RAMP_SUM, at, band, ramp_sum);
    add_to_plane(sums, UNALIGNED_SUM, at, band, unaligned_sum);
    add_to_plane(sums, POWER_SUM, at, band, power_sum);
}

/* The N frames' terms at one frequency, rotated into parts whose noises are independent and equal:
 * `moving`, `mean`, and N - 2 more that hold only noise. */
typedef struct term_parts {
    place at;
    float presence;    /* 0 for a place of a tile that lies beyond the band, and else 1 */
    phasor moving;     /* root(mobility) S + noise: what only motion can explain */
    float mobility;    /* from 0 if all ramps are equal, to the number of frames */
    phasor mean;       /* conj(smear) S + root(frames) F + noise */
    phasor smear;      /* the sum of the ramps over root(frames) */
    float rest;        /* the power of the N - 2 parts that are noise alone */
    float all, shared; /* the frames' total power, and the part that one layer explains */
} term_parts;

/* `at.z` is the tile, and `at.x` and `at.y` are the position within it. */
SPX_INLINE term_parts parts_of(place at, layer_setup setup, INPUT sums) {
    const band_setup band = setup.band;
    const int x = at.z % setup.tiles_across * setup.tile[0] + at.x;
    const int y = at.z / setup.tiles_across * setup.tile[1] + at.y;
    const bool is_inside = (x < band.columns) & (y < band.rows);
    const place term = {is_inside ? x : 0, is_inside ? y : 0, 0};
    const float root = 1 / sqrt(setup.frames);
    const phasor aligned_sum = load_plane(sums, ALIGNED_SUM, term, band);
    term_parts own;
    own.at = term;
    own.presence = is_inside ? 1.0F : 0.0F;
    own.mean = scaled(load_plane(sums, UNALIGNED_SUM, term, band), root);
    own.smear = scaled(load_plane(sums, RAMP_SUM, term, band), root);
    /* Below this floor, rounding errors would pass for motion. */
    own.mobility = greater(setup.frames - power_of(own.smear), 1e-5F * setup.frames);
    own.moving = scaled(minus(aligned_sum, times(own.smear, own.mean)), 1 / sqrt(own.mobility));
    own.all = load_plane(sums, POWER_SUM, term, band).re;
    own.shared = power_of(aligned_sum) / setup.frames;
    own.rest = own.all - power_of(own.mean) - power_of(own.moving);
    return own;
}

SPX_INLINE void measure_tiles(place at, layer_setup setup, INPUT sums, INPUT weights,
                              float *totals) {
    const term_parts own = parts_of(at, setup, sums);
    const float weight = own.presence * weights[band_index(own.at, setup.band)];
    const float fx = frequency_x(own.at, setup.band), fy = frequency_y(own.at, setup.band);
    totals[TERMS] += own.presence;
    totals[ALL_POWER] += own.presence * own.all;
    totals[SHARED_POWER] += own.presence * own.shared;
    totals[REST_POWER] += own.presence * own.rest;
    totals[MOVING_POWER] += own.presence * own.mobility * power_of(own.moving);
    totals[MOBILITY] += own.presence * own.mobility;
    totals[SQUARED_MOBILITY] += own.presence * own.mobility * own.mobility;
    totals[WEIGHT_XX] += weight * fx * fx;
    totals[WEIGHT_YY] += weight * fy * fy;
}

/* An estimate of the moving layer from the `moving` part alone. The surplus is what that estimate
 * leaves unexplained in the `mean` part, and is the evidence for a still layer. */
typedef struct first_guess {
    float noise;
    float moving_variance; /* expected of the moving part */
    phasor layer;
    float layer_variance;
    phasor surplus;
    float surplus_variance; /* expected if nothing stands still */
} first_guess;

SPX_INLINE first_guess guess_from(term_parts own, layer_setup setup, INPUT tile) {
    const float noise = tile_noise(tile, setup.frames);
    const float power = tile_moving_power(tile, setup.frames);
    first_guess guess;
    guess.noise = noise;
    guess.moving_variance = own.mobility * power + noise;
    guess.layer = scaled(own.moving, sqrt(own.mobility) * power / guess.moving_variance);
    guess.layer_variance = power * (noise / guess.moving_variance);
    guess.surplus = minus(own.mean, against(guess.layer, own.smear));
    guess.surplus_variance = power_of(own.smear) * guess.layer_variance + noise;
    return guess;
}

/* Fixed offsets of whole rows or columns lie on the spectrum's axes, where they would dominate the
 * power of their tile. */
SPX_INLINE bool is_on_axis(place at, band_setup band) {
    return (at.x == 0) | (at.y == band.rows / 2);
}

/* The still layer's power times the frames, as a weighted sum and the sum of its weights. */
SPX_INLINE void measure_still(place at, layer_setup setup, INPUT sums, INPUT tiles, float *totals) {
    const term_parts own = parts_of(at, setup, sums);
    const first_guess guess = guess_from(own, setup, tiles + at.z * TILE_SUMS);
    const float weight =
        is_on_axis(own.at, setup.band) ? 0 : own.presence * guess.noise / guess.surplus_variance;
    totals[0] += weight * (power_of(guess.surplus) - guess.surplus_variance);
    totals[1] += weight;
}

/* Finds the layers' expected values, and adds up minus the log-likelihood. A term whose surplus is
 * over 8 times its variance, as chance makes one in 3000 (exp(-8)), gets a still power of its own
 * in place of its tile's. */
SPX_INLINE void solve_layers(place at, layer_setup setup, INPUT sums, INPUT tiles,
                             INPUT still_tiles, OUTPUT layers, float *misfit) {
    const term_parts own = parts_of(at, setup, sums);
    const first_guess guess = guess_from(own, setup, tiles + at.z * TILE_SUMS);
    const float margin = setup.still_margin * guess.noise;
    const float usual =
        guess.surplus_variance + greater(tile_still_power(still_tiles + 2 * at.z) - margin, 0);
    const float surplus = power_of(guess.surplus);
    const float variance = greater(usual, surplus - 7 * (usual + margin));
    const float still_share = (variance - guess.surplus_variance) / variance / sqrt(setup.frames);
    const phasor still = scaled(guess.surplus, still_share);
    const phasor moving =
        plus(guess.layer, scaled(times(own.smear, guess.surplus), guess.layer_variance / variance));
    const phasor covariance =
        scaled(phasor_of(-own.smear.re, own.smear.im), guess.layer_variance * still_share);
    if (own.presence > 0) {
        store_plane(layers, MOVING_LAYER, own.at, setup.band, moving);
        store_plane(layers, STILL_LAYER, own.at, setup.band, still);
        store_plane(layers, MOVING_PULL, own.at, setup.band, scaled(moving, 1 / guess.noise));
        store_plane(layers, STILL_PULL, own.at, setup.band,
                    scaled(plus(against(still, moving), covariance), 1 / guess.noise));
    }
    const float squares =
        own.rest / guess.noise + power_of(own.moving) / guess.moving_variance + surplus / variance;
    const float logs = (setup.frames - 2) * logarithm(guess.noise) +
                       logarithm(guess.moving_variance) + logarithm(variance);
    *misfit += own.presence * (own.at.x == 0 ? 0.5F : 1.0F) * (squares + logs);
}

/* Gives for each frame the misfit's gradient along x and y, divided by 4 pi. Then it gives the
 * curvature (xx, xy, yy) that the misfit would have if the layers were known, divided by 8 pi^2. */
SPX_INLINE void misfit_gradient(place at, layer_setup setup, INPUT members, INPUT bands,
                                INPUT layers, float *totals) {
    const band_setup band = setup.band;
    const member own = member_at(members, at.z);
    const phasor term = scaled(load_plane(bands, at.z, at, band), own.scale);
    const phasor pull = load_plane(layers, MOVING_PULL, at, band);
    const phasor cross =
        times(undo_ramp(at, band, own),
              minus(against(term, pull), load_plane(layers, STILL_PULL, at, band)));
    const float weight = at.x == 0 ? 0.5F : 1.0F;
    const float power = weight * against(load_plane(layers, MOVING_LAYER, at, band), pull).re;
    const float fx = frequency_x(at, band), fy = frequency_y(at, band);
    totals[0] += weight * fx * cross.im;
    totals[1] += weight * fy * cross.im;
    totals[2] += fx * fx * power;
    totals[3] += fx * fy * power;
    totals[4] += fy * fy * power;
}

/* A frame's term with its drift undone, as what the layers explain and what they leave. */
typedef struct explained_term {
    phasor model, residual;
} explained_term;

SPX_INLINE explained_term explain(place at, band_setup band, int slot, INPUT members, INPUT bands,
                                  INPUT layers) {
    const member own = member_at(members, slot);
    const phasor back = undo_ramp(at, band, own);
    const phasor term = scaled(load_plane(bands, slot, at, band), own.scale);
    explained_term found;
    found.model = plus(load_plane(layers, MOVING_LAYER, at, band),
                       times(load_plane(layers, STILL_LAYER, at, band), back));
    found.residual = scaled(minus(times(term, back), found.model), own.share);
    return found;
}

/* Gives four sums for each frame, weighted as in the search: the residual's power, its product with
 * the residual of the frame before, its product with the model, and the model's power. */
SPX_INLINE void measure_residual(place at, layer_setup setup, INPUT members, INPUT bands,
                                 INPUT layers, INPUT weights, float *totals) {
    const band_setup band = setup.band;
    const explained_term own = explain(at, band, at.z, members, bands, layers);
    const explained_term before =
        explain(at, band, at.z > 0 ? at.z - 1 : 0, members, bands, layers);
    const float weight = weights[band_index(at, band)];
    totals[0] += weight * power_of(own.residual);
    totals[1] += weight * against(own.residual, before.residual).re;
    totals[2] += weight * against(own.residual, own.model).re;
    totals[3] += weight * power_of(own.model);
}

/* Adds `factor` times the plane `slot` to each member's band. */
SPX_INLINE void add_to_bands(place at, band_setup setup, INPUT members, INPUT planes,
                             OUTPUT bands) {
    const float scale = member_at(members, at.z).scale;
    const phasor change =
        scaled(load_plane(planes, setup.slot, at, setup), scale > 0 ? setup.factor / scale : 0);
    add_to_plane(bands, at.z, at, setup, change);
}

/* Copies the plane `slot` into a cleared coarse spectrum, without the offsets of rows and
 * columns. */
SPX_INLINE void spread_layer(place at, band_setup setup, INPUT layers, OUTPUT coarse) {
    const float weight = is_on_axis(at, setup) ? 0 : damping_of(at, setup);
    store_phasor(coarse, spectrum_index(at, setup, setup.coarse_width, setup.coarse_height),
                 scaled(load_plane(layers, setup.slot, at, setup), weight));
}

/* Adds up a coarse image's squared gradient, the square of that, and its squared values. */
SPX_INLINE void add_moments(place at, band_setup setup, INPUT image, float *sums) {
    INPUT pixel = image + at.y * setup.coarse_width + at.x;
    const float squared =
        power_of(phasor_of(pixel[1] - pixel[0], pixel[setup.coarse_width] - pixel[0]));
    sums[0] += squared;
    sums[1] += squared * squared;
    sums[2] += pixel[0] * pixel[0];
}

/* The mean of the unaligned frames is the still layer plus the specimen, smeared by its drift. This
 * writes that smear into a cleared spectrum of full size. `factor` is 1 over the number of
 * frames. */
SPX_INLINE void spread_smear(place at, band_setup setup, INPUT sums, INPUT layers,
                             OUTPUT spectrum) {
    store_phasor(spectrum, spectrum_index(at, setup, setup.fft_width, setup.fft_height),
                 minus(scaled(load_plane(sums, UNALIGNED_SUM, at, setup), setup.factor),
                       load_plane(layers, STILL_LAYER, at, setup)));
}

/* Subtracts the smear from the frames' mean, which leaves the still layer. The window's sums undo
 * the scaling of cut_window(). */
SPX_INLINE void remove_smear(place at, window_setup setup, INPUT smear, INPUT window_sums,
                             OUTPUT mean) {
    mean[at.y * setup.frame_width + at.x] -=
        setup.still_gain * sqrt(window_sums[WINDOW_SQUARES]) * smear[at.y * setup.fft_width + at.x];
}
