/* The stages that undo each frame's motion and add the frames up as spectra. */

/* A weight that fades values to the frame's mean over 4 px, both beyond the frame and towards the
 * grid's edge. A sharp step there would ring when it is shifted. */
SPX_INLINE float presence(float source, int length, int index, int fft_length) {
    const float outside = greater(-source, source - (float)(length - 1));
    const float from_edge = lesser((float)index, (float)(fft_length - 1 - index));
    return smooth_step(1 - 0.25F * outside) * smooth_step(0.25F * from_edge);
}

SPX_INLINE void place_value(place at, sum_setup setup, float x, float y, float value,
                            OUTPUT padded) {
    padded[at.y * setup.fft_width + at.x] = (value - setup.level) *
                                            presence(x, setup.width, at.x, setup.fft_width) *
                                            presence(y, setup.height, at.y, setup.fft_height);
}

SPX_INLINE float nearest_pixel(sum_setup setup, INPUT frame, int x, int y) {
    return frame[clamp_int(y, 0, setup.height - 1) * setup.width +
                 clamp_int(x, 0, setup.width - 1)];
}

/* Undoes the whole pixels of the drift, so that nothing wraps around. */
SPX_INLINE void place_frame(place at, sum_setup setup, INPUT frame, OUTPUT padded) {
    const int x = at.x - setup.margin + (int)setup.whole[0];
    const int y = at.y - setup.margin + (int)setup.whole[1];
    INPUT row = frame + clamp_int(y, 0, setup.height - 1) * setup.width;
    const float first = row[0], last = row[setup.width - 1]; /* a clamped x would need a gather */
    const float value = ((x >= 0) & (x < setup.width)) ? row[x] : x < 0 ? first : last;
    place_value(at, setup, (float)x, (float)y, value, padded);
}

/* Gives Lanczos's weights (Duchon 1979) of the samples at -2 to 3, for the point `f` in [0, 1].
 * They add up to 1. */
SPX_INLINE void lanczos_weights(float f, float *weights) {
    const float inner = clamp_float(f, 1e-4F, 1 - 1e-4F);
    float total = 0;
    SPX_UNROLL
    for (int k = 0; k < 6; k++) {
        const float distance = inner + (float)(2 - k);
        weights[k] = (k % 2 ? -1.0F : 1.0F) * turn(distance / 6).im / (distance * distance);
        total += weights[k];
    }
    SPX_UNROLL
    for (int k = 0; k < 6; k++)
        weights[k] *= 1 / total;
}

/* Returns the coordinate in the frame, along one axis, that a place of the padded grid shows. */
SPX_INLINE float source_of(place at, sum_setup setup, int axis) {
    const float x = (float)(2 * (at.x - setup.margin)) / (float)(setup.width - 1) - 1;
    const float y = (float)(2 * (at.y - setup.margin)) / (float)(setup.height - 1) - 1;
    float terms[SPACE_TERMS], motion = setup.fraction[axis];
    space_terms(x, y, terms);
    SPX_UNROLL
    for (int k = 0; k < SPACE_TERMS; k++)
        motion += setup.field[axis][k] * terms[k];
    return motion + (setup.whole[axis] + (float)((axis ? at.y : at.x) - setup.margin));
}

/* Undoes the drift and the local motion. */
SPX_INLINE void warp_frame(place at, sum_setup setup, INPUT frame, OUTPUT padded) {
    const float x = source_of(at, setup, 0), y = source_of(at, setup, 1);
    const float left = nearest_whole(x - 0.5F), top = nearest_whole(y - 0.5F);
    float across[6], down[6], value = 0;
    lanczos_weights(x - left, across);
    lanczos_weights(y - top, down);
    SPX_UNROLL
    for (int row = 0; row < 6; row++) {
        SPX_UNROLL
        for (int k = 0; k < 6; k++)
            value += down[row] * across[k] *
                     nearest_pixel(setup, frame, (int)left + k - 2, (int)top + row - 2);
    }
    place_value(at, setup, x, y, value, padded);
}

SPX_INLINE int term_at(place at, sum_setup setup) {
    return at.y * (setup.fft_width / 2 + 1) + at.x;
}

SPX_INLINE phasor shifted_term(place at, sum_setup setup, INPUT spectrum) {
    const phasor ramp = times(fraction_ramp(at.x, setup.fft_width, -setup.fraction[0]),
                              fraction_ramp(at.y, setup.fft_height, -setup.fraction[1]));
    return times(load_phasor(spectrum, term_at(at, setup)), ramp);
}

SPX_INLINE void shift_spectrum(place at, sum_setup setup, OUTPUT spectrum) {
    store_phasor(spectrum, term_at(at, setup), shifted_term(at, setup, spectrum));
}

SPX_INLINE void add_spectrum(place at, sum_setup setup, INPUT spectrum, OUTPUT sum) {
    const int i = term_at(at, setup);
    store_phasor(sum, i, plus(load_phasor(sum, i), shifted_term(at, setup, spectrum)));
}

/* Adds a frame with the weight exp(-dose / (2 Nc)), where the critical dose at k cycles an angstrom
 * is Nc = 0.24499 k^-1.6649 + 2.8141 (Grant and Grigorieff 2015). A dose that all frames share
 * cancels in restore_power(). */
SPX_INLINE void add_by_dose(place at, sum_setup setup, INPUT spectrum, OUTPUT sum,
                            OUTPUT squared_weights) {
    const float kx = (float)at.x / ((float)setup.fft_width * setup.pixel_size);
    const float ky = (float)signed_frequency(at.y, setup.fft_height) /
                     ((float)setup.fft_height * setup.pixel_size);
    const float exponent = -1.6649F / 2 * logarithm(greater(kx * kx + ky * ky, 1e-20F));
    const float falling = decay(fabs(exponent)), power = exponent > 0 ? 1 / falling : falling;
    const float critical = setup.critical_dose * (0.24499F * power + 2.8141F);
    const float weight = decay(setup.dose / (2 * critical));
    const int i = term_at(at, setup);
    store_phasor(sum, i,
                 plus(load_phasor(sum, i), scaled(shifted_term(at, setup, spectrum), weight)));
    squared_weights[i] += weight * weight;
}

SPX_INLINE void restore_power(place at, sum_setup setup, INPUT sum, INPUT squared_weights,
                              OUTPUT spectrum) {
    const int i = term_at(at, setup);
    store_phasor(spectrum, i, scaled(load_phasor(sum, i), 1 / sqrt(squared_weights[i])));
}

/* Bins by cropping the spectrum. The terms at the new Nyquist frequency are dropped, because a real
 * image cannot keep their phase. */
SPX_INLINE void crop_spectrum(place at, sum_setup setup, INPUT spectrum, OUTPUT cropped) {
    const int width = setup.fft_width / setup.bin, height = setup.fft_height / setup.bin;
    const place source = {at.x, 2 * at.y > height ? at.y - height + setup.fft_height : at.y, 0};
    const bool dropped = (setup.bin > 1) & ((2 * at.x == width) | (2 * at.y == height));
    store_phasor(cropped, at.y * (width / 2 + 1) + at.x,
                 scaled(load_phasor(spectrum, term_at(source, setup)), dropped ? 0 : setup.factor));
}

SPX_INLINE void crop_margin(place at, sum_setup setup, INPUT padded, OUTPUT image) {
    const int margin = setup.margin / setup.bin;
    image[at.y * (setup.width / setup.bin) + at.x] =
        padded[(at.y + margin) * (setup.fft_width / setup.bin) + at.x + margin] + setup.level;
}
