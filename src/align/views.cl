/* The stages of the clipped and whitened views, for movies in which flashes or a lattice would
 * mislead a plain correlation, and the stage that cleans a frame for any view. */

SPX_INLINE INPUT window_row(window_setup setup, INPUT frame, int y) {
    return frame + (setup.origin[1] + y) * setup.frame_width + setup.origin[0];
}

/* Subtracts the still layer, and replaces flickering pixels with the frame's mean level. */
SPX_INLINE void remove_still(place at, window_setup setup, INPUT frame, INPUT still, INPUT changes,
                             OUTPUT moving) {
    const int i = (setup.origin[1] + at.y) * setup.frame_width + setup.origin[0] + at.x;
    const float value = frame[i] - setup.still_gain * still[i];
    moving[i] = changes[i] > setup.change_limit ? setup.inliers[0] : value;
}

/* Gives the count, sum and sum of squares of a window's inliers, relative to inliers[0]. */
SPX_INLINE void measure_inliers(place at, window_setup setup, INPUT frame, float *sums) {
    const float value = window_row(setup, frame, at.y)[at.x] - setup.inliers[0];
    const bool is_within = fabs(value) <= setup.inliers[1];
    sums[0] += is_within ? 1.0F : 0.0F;
    sums[1] += is_within ? value : 0;
    sums[2] += is_within ? value * value : 0;
}

/* Clips values to the inliers' range. If `fall` is 1, values from twice to three times that range
 * fade back to the mean. */
SPX_INLINE void clip_outliers(place at, window_setup setup, OUTPUT frame) {
    const int i = (setup.origin[1] + at.y) * setup.frame_width + setup.origin[0] + at.x;
    const float value = frame[i] - setup.inliers[0], reach = setup.inliers[1];
    const float kept = clamp_float(3 * reach - setup.fall * fabs(value), 0, reach);
    frame[i] = setup.inliers[0] + clamp_float(value, -kept, kept);
}

/* The root of the B factor's weight. Its floor keeps a division by it finite. */
SPX_INLINE float smoothing_of(place at, band_setup setup) {
    const float squared = power_of(phasor_of(frequency_x(at, setup), frequency_y(at, setup)));
    return greater(decay(0.5F * setup.b_factor * squared), 0.01F);
}

SPX_INLINE int coarse_index(place at, band_setup setup) {
    return spectrum_index(at, setup, setup.coarse_width, setup.coarse_height);
}

/* Copies a frame's band, filtered as the search weighs it, into a cleared coarse spectrum. */
SPX_INLINE void spread_band(place at, band_setup setup, INPUT bands, OUTPUT coarse) {
    const phasor term = load_plane(bands, setup.slot, at, setup);
    store_phasor(coarse, coarse_index(at, setup),
                 scaled(term, smoothing_of(at, setup) * damping_of(at, setup)));
}

/* Counts how many pixels of a coarse image exceed `factor`, half of it, a quarter, and so on. */
SPX_INLINE void count_magnitudes(place at, band_setup setup, INPUT image, float *counts) {
    const float magnitude = fabs(image[at.y * setup.coarse_width + at.x]);
    SPX_UNROLL
    for (int k = 0; k < MAGNITUDE_LEVELS; k++)
        counts[k] += magnitude * (float)(1 << k) > setup.factor ? 1.0F : 0.0F;
}

SPX_INLINE void clip_magnitudes(place at, band_setup setup, OUTPUT image) {
    const int i = at.y * setup.coarse_width + at.x;
    image[i] = clamp_float(image[i], -setup.factor, setup.factor);
}

/* Stores a clipped image's spectrum as the band again, undoing spread_band()'s smoothing and the
 * gain of the two transforms. */
SPX_INLINE void keep_clipped(place at, band_setup setup, INPUT coarse, INPUT weights, OUTPUT bands,
                             float *energy) {
    const float gain = smoothing_of(at, setup) * (float)(setup.coarse_width * setup.coarse_height);
    const phasor term = scaled(load_phasor(coarse, coarse_index(at, setup)), 1 / gain);
    store_plane(bands, setup.slot, at, setup, term);
    *energy += weights[band_index(at, setup)] * power_of(term);
}

SPX_INLINE void add_power(place at, band_setup setup, INPUT members, INPUT bands, OUTPUT powers) {
    const int i = band_index(at, setup);
    const phasor term = load_plane(bands, at.z, at, setup);
    const float power = power_of(scaled(term, member_at(members, at.z).scale));
    powers[i] = (at.z == 0 ? 0 : powers[i]) + power;
}

/* `factor` is a power far below any noise, which keeps the weights finite. */
SPX_INLINE void whiten(place at, band_setup setup, INPUT powers, OUTPUT weights) {
    weights[band_index(at, setup)] *= 1 / (powers[band_index(at, setup)] + setup.factor);
}
