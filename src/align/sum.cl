/* The stages that undo each frame's motion and add the frames up as spectra. */

/* A weight that fades values to the frame's mean over 4 px, both beyond the frame and towards the
 * grid's edge. A sharp step there would ring when it is shifted. */
SPX_INLINE float presence(float source, int length, int index, int fft_length) {
    const float outside = greater(-source, source - (float)(length - 1));
    const float from_edge = lesser((float)index, (float)(fft_length - 1 - index));
    return smooth_step(1 - 0.25F * outside) * smooth_step(0.25F * from_edge);
}

SPX_INLINE float faded_value(place at, sum_setup setup, float x, float y, float value) {
    return (value - setup.level) * presence(x, setup.width, at.x, setup.fft_width) *
           presence(y, setup.height, at.y, setup.fft_height);
}

/* Undoes the whole pixels of the drift, so that nothing wraps around. */
SPX_INLINE void place_frame(place at, sum_setup setup, INPUT frame, OUTPUT padded) {
    const int x = at.x - setup.margin + (int)setup.whole[0];
    const int y = at.y - setup.margin + (int)setup.whole[1];
    INPUT row = frame + clamp_int(y, 0, setup.height - 1) * setup.width;
    const float first = row[0], last = row[setup.width - 1]; /* a clamped x would need a gather */
    const float value = ((x >= 0) & (x < setup.width)) ? row[x] : x < 0 ? first : last;
    padded[at.y * setup.fft_width + at.x] = faded_value(at, setup, (float)x, (float)y, value);
}

/* Gives Lanczos's weights (Duchon 1979) of the samples at -2 to 3, for the point `f` in [0, 1],
 * times a common factor. A weight is sin(pi d) sin(pi d / 3) / d^2 at the distance d. The first
 * sine only changes its sign from sample to sample, the second turns by 60 degrees, and the product
 * of all the squares clears the divisions. */
SPX_INLINE void lanczos_weights(float f, float *weights) {
    const float inner = clamp_float(f, 1e-4F, 1 - 1e-4F);
    const float angle = (inner - 0.5F) * 1.04719755F, s = angle * angle;
    const float sine =
        angle * (1 + s * (-0.166666667F + s * (8.33333333e-3F - s * 1.98412698e-4F)));
    const float cosine = 1 + s * (-0.5F + s * (4.16666667e-2F - s * 1.38888889e-3F));
    const float sines[3] = {0.5F * cosine - 0.8660254F * sine, -cosine,
                            0.5F * cosine + 0.8660254F * sine};
    float squares[6], pairs[3];
    SPX_UNROLL
    for (int k = 0; k < 6; k++)
        squares[k] = (inner + (float)(2 - k)) * (inner + (float)(2 - k));
    SPX_UNROLL
    for (int k = 0; k < 3; k++)
        pairs[k] = squares[k] * squares[k + 3];
    SPX_UNROLL
    for (int k = 0; k < 6; k++)
        weights[k] = sines[k % 3] * pairs[(k + 1) % 3] * pairs[(k + 2) % 3] * squares[(k + 3) % 6];
}

/* Interpolates 7 samples at `position`, which is from 0 to 2 and counts from the third. */
SPX_INLINE float interpolated(const float *samples, float position) {
    const bool is_later = position >= 1;
    float weights[6], sum = 0, total = 0;
    lanczos_weights(is_later ? position - 1 : position, weights);
    SPX_UNROLL
    for (int k = 0; k < 6; k++) {
        sum += weights[k] * (is_later ? samples[k + 1] : samples[k]);
        total += weights[k];
    }
    return sum / total;
}

/* Returns the motion along one axis, beyond the drift's whole pixels, at the pixel (x, y) of the
 * sum. It is grouped by powers of x, whose factors are the same along a row. */
SPX_INLINE float motion_at(sum_setup setup, int axis, float x, float y) {
    const float u = x * (2 / (float)(setup.width - 1)) - 1;
    const float v = y * (2 / (float)(setup.height - 1)) - 1;
#define FACTOR(k) setup.field[axis * SPACE_TERMS + (k)]
    const float base =
        setup.fraction[axis] + FACTOR(0) + v * (FACTOR(2) + v * (FACTOR(5) + v * FACTOR(9)));
    const float linear = FACTOR(1) + v * (FACTOR(4) + v * FACTOR(8));
    return base + u * (linear + u * (FACTOR(3) + v * FACTOR(7) + u * FACTOR(6)));
#undef FACTOR
}

/* A row is warped in stretches, one for each z. Along a stretch the motion stays within half a
 * pixel of that at its middle, so its pixels all take their samples at one offset, and need no
 * gather. */
SPX_INLINE float middle_of_stretch(place at, sum_setup setup) {
    return (float)(at.z * setup.stretch - setup.margin) + 0.5F * (float)(setup.stretch - 1);
}

/* The motion along x for a row of the frame is that of the row of the sum that it ends up in. */
SPX_INLINE float motion_of_row(sum_setup setup, float x, int row) {
    const float near = (float)row - setup.whole[1];
    return motion_at(setup, 0, x, near - motion_at(setup, 1, x, near));
}

/* The drift and the local motion are undone in two passes (Catmull and Smith 1980), first along x
 * and then along y. Beyond the frame, its outer pixels are repeated. */
SPX_INLINE void warp_rows(place at, sum_setup setup, INPUT frame, OUTPUT rows) {
    const int column = at.z * setup.stretch + at.x, x = column - setup.margin;
    const float offset =
        nearest_whole(motion_of_row(setup, middle_of_stretch(at, setup), at.y)) - 1;
    INPUT row = frame + at.y * setup.width;
    const float first = row[0], last = row[setup.width - 1];
    float samples[7];
    SPX_UNROLL
    for (int k = 0; k < 7; k++) {
        const int source = x + (int)(setup.whole[0] + offset) + k - 2;
        const bool is_inside = (source >= 0) & (source < setup.width);
        samples[k] = is_inside ? row[source] : source < 0 ? first : last;
    }
    rows[at.y * setup.fft_width + column] =
        interpolated(samples, motion_of_row(setup, (float)x, at.y) - offset);
}

SPX_INLINE void warp_columns(place at, sum_setup setup, INPUT rows, OUTPUT padded) {
    const place own = {at.z * setup.stretch + at.x, at.y, 0};
    const float x = (float)(own.x - setup.margin), y = (float)(at.y - setup.margin);
    const float across = motion_at(setup, 0, x, y), down = motion_at(setup, 1, x, y);
    const float offset = nearest_whole(motion_at(setup, 1, middle_of_stretch(at, setup), y)) - 1;
    const int i = at.y * setup.fft_width + own.x, last = setup.height - 1;
    const float before = setup.adds ? padded[i] : 0;
    float samples[7];
    SPX_UNROLL
    for (int k = 0; k < 7; k++) {
        const int wanted = (int)(y + setup.whole[1] + offset) + k - 2;
        const int within = wanted < last ? wanted : last;
        samples[k] = rows[(within > 0 ? within : 0) * setup.fft_width + own.x];
    }
    padded[i] =
        before + faded_value(own, setup, x + setup.whole[0] + across, y + setup.whole[1] + down,
                             interpolated(samples, down - offset));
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
