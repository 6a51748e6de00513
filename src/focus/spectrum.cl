/* The stages from a frame's pixels to the middle rows of the second transform, which is the
 * transform of the spectrum's logarithm or magnitude.
 *
 * Its row v is the 1-D transform of the spectrum's column sums, weighted by exp(2 pi i v ky / H).
 * The values summed are real, so the rows v and -v share one sum of cosines and one of sines. The
 * column sums are formed in layers, each the partial sum of AT_ONCE rows, so that a GPU has enough
 * threads. */

SPX_INLINE float frame_pixel(focus_setup setup, PIXELS pixels, int x, int y) {
    return setup.transposed ? read_pixel(pixels, setup.input, y, x)
                            : read_pixel(pixels, setup.input, x, y);
}

/* Adds up a sample of the rows. The first pixel is subtracted, so that a blank frame gives exactly
 * 0. */
SPX_INLINE void sample_pixels(place at, focus_setup setup, PIXELS pixels, float *sums) {
    const float value = read_pixel(pixels, setup.input, at.x, at.y * setup.row_step);
    sums[PIXEL_SUM] += value - read_pixel(pixels, setup.input, 0, 0);
    sums[WHITE_COUNT] += value >= setup.white_level ? 1.0F : 0.0F;
}

/* `tapers` has one along x and then one along y. */
SPX_INLINE void taper_frame(place at, focus_setup setup, PIXELS pixels, INPUT totals, INPUT tapers,
                            OUTPUT tapered) {
    const float mean = read_pixel(pixels, setup.input, 0, 0) + totals[PIXEL_SUM] / setup.sampled;
    tapered[at.y * setup.width + at.x] =
        (frame_pixel(setup, pixels, at.x, at.y) - (setup.is_cepstrum ? mean : 0)) * tapers[at.x] *
        tapers[setup.width + at.y];
}

SPX_INLINE int terms_of(focus_setup setup) {
    return setup.width / 2 + 1;
}

SPX_INLINE float power_at(focus_setup setup, INPUT spectrum, int x, int y) {
    return power_of(load_phasor(spectrum + 2 * y * terms_of(setup), x));
}

SPX_INLINE void sum_noise(place at, focus_setup setup, INPUT spectrum, float *sum) {
    *sum += power_at(setup, spectrum, setup.noise_column + at.x, setup.noise_row + at.y);
}

/* 1 over four times the noise's power. */
SPX_INLINE float noise_scale(focus_setup setup, INPUT totals) {
    return 0.25F / greater(totals[NOISE_SUM] / setup.noise_terms, 1e-30F);
}

SPX_INLINE int strip_frequency(focus_setup setup, int strip, int row) {
    return (strip - HALF_STRIPS) * setup.strip_rows - setup.strip_rows / 2 + row;
}

/* Gives three sums for each strip of the spectrum's rows: its part in the cepstrum's middle column,
 * the area of the band that is above the noise, and that band's squared frequency along x. `fades`
 * is laid out as the tapers are. */
SPX_INLINE void sum_strips(place at, focus_setup setup, INPUT spectrum, INPUT totals, INPUT fades,
                           float *sums) {
    const int ky = strip_frequency(setup, at.z, at.y);
    const int row = clamp_int(ky < 0 ? ky + setup.height : ky, 0, setup.height - 1);
    const bool exists = 2 * ky < setup.height && -2 * ky < setup.height;
    const float weight =
        fades[at.x] * fades[setup.width + row] * (at.x ? 2.0F : 1.0F) * (float)exists;
    const float ratio = power_at(setup, spectrum, at.x, row) * noise_scale(setup, totals);
    const float clear = ratio / (1 + ratio), fx = (float)at.x * (1 / (float)setup.width);
    sums[STRIP_LEVEL] += weight * logarithm(1 + ratio);
    sums[STRIP_BAND] += weight * clear * clear;
    sums[STRIP_BREADTH] += weight * clear * clear * fx * fx;
}

SPX_INLINE float value_at(focus_setup setup, INPUT spectrum, int x, int y, float scale,
                          bool is_cepstrum) {
    const float power = power_at(setup, spectrum, x, y);
    return is_cepstrum ? logarithm(1 + power * scale) : sqrt(power);
}

/* The rows ky and -ky have the same cosines and opposite sines, so they are taken as a pair. Row 0
 * has no partner. `waves` has, for each pair, its fade times the cosines of v = 0 to TILT and then
 * the sines from 1. They are halved for a middle row, which is its own partner, and are 0 for the
 * pairs that fill the last layer. */
SPX_INLINE void sum_columns(place at, focus_setup setup, INPUT spectrum, INPUT totals, INPUT fades,
                            INPUT waves, OUTPUT layers, bool is_cepstrum) {
    const float scale = noise_scale(setup, totals);
    float even[PAIRS_AT_ONCE], odd[PAIRS_AT_ONCE];
    SPX_UNROLL
    for (int i = 0; i < PAIRS_AT_ONCE; i++) {
        const int pair = at.y * PAIRS_AT_ONCE + i, last = setup.height - 1;
        const int row = pair < last ? pair : last, mirrored = setup.height - row;
        const float upper = value_at(setup, spectrum, at.x, row, scale, is_cepstrum);
        const float lower =
            (float)(row > 0) *
            value_at(setup, spectrum, at.x, mirrored < last ? mirrored : last, scale, is_cepstrum);
        even[i] = upper + lower;
        odd[i] = upper - lower;
    }
    SPX_UNROLL
    for (int k = 0; k < ROWS; k++) {
        float sum = 0;
        SPX_UNROLL
        for (int i = 0; i < PAIRS_AT_ONCE; i++)
            sum += (k > TILT ? odd[i] : even[i]) * waves[(at.y * PAIRS_AT_ONCE + i) * ROWS + k];
        layers[(at.y * ROWS + k) * terms_of(setup) + at.x] = sum * fades[at.x];
    }
}

SPX_INLINE void sum_logarithms(place at, focus_setup setup, INPUT spectrum, INPUT totals,
                               INPUT fades, INPUT waves, OUTPUT layers) {
    sum_columns(at, setup, spectrum, totals, fades, waves, layers, true);
}

SPX_INLINE void sum_magnitudes(place at, focus_setup setup, INPUT spectrum, INPUT totals,
                               INPUT fades, INPUT waves, OUTPUT layers) {
    sum_columns(at, setup, spectrum, totals, fades, waves, layers, false);
}

SPX_INLINE void add_layers(place at, focus_setup setup, INPUT layers, OUTPUT fewer) {
    float sum = 0;
    SPX_UNROLL
    for (int i = 0; i < AT_ONCE; i++) {
        const int layer = at.z * AT_ONCE + i;
        INPUT row =
            layers + (clamp_int(layer, 0, setup.layers - 1) * ROWS + at.y) * terms_of(setup);
        sum += row[at.x] * (float)(layer < setup.layers);
    }
    fewer[(at.z * ROWS + at.y) * terms_of(setup) + at.x] = sum;
}

/* Adds up the few layers that are left, into the spectra of the middle rows. */
SPX_INLINE void form_rows(place at, focus_setup setup, INPUT layers, OUTPUT spectra) {
    const int v = at.y - TILT, order = v < 0 ? -v : v;
    const float sign = at.x > 0 && 2 * at.x < setup.width ? (float)((v > 0) - (v < 0)) : 0;
    phasor sum = {0, 0};
    SPX_UNROLL_16
    for (int layer = 0; layer < setup.layers; layer++) {
        INPUT cosines = layers + (layer * ROWS + order) * terms_of(setup) + at.x;
        sum = plus(sum, phasor_of(cosines[0], sign * cosines[TILT * terms_of(setup)]));
    }
    store_phasor(spectra, at.y * terms_of(setup) + at.x, sum);
}
