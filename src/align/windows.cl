/* The stages that halve frames, and that cut windows from them. windows.h defines the terms. A
 * stage with several planes takes the slots from `setup.slot` on. */

/* The middle of the pixels that lie `stride` apart, filtered. It works on their differences from
 * one of them, so that a blank frame stays exactly blank. */
SPX_INLINE float halved_pixel(INPUT pixels, int stride) {
    const float middle = pixels[HALVING_TAPS / 2 * stride];
    float sum = 0;
    SPX_UNROLL
    for (int k = 0; k < HALVING_TAPS / 2; k++)
        sum += halving_tap(k) * ((pixels[(HALVING_TAPS / 2 + k) * stride] - middle) +
                                 (pixels[(HALVING_TAPS / 2 - 1 - k) * stride] - middle));
    return middle + sum;
}

SPX_INLINE spx_u64 halved_start(cut_setup setup, int slot) {
    return (spx_u64)slot * (spx_u64)(setup.width * setup.height);
}

SPX_INLINE void halve_rows(place at, cut_setup setup, INPUT frame, OUTPUT rows) {
    rows[at.y * setup.frame_width + at.x] =
        halved_pixel(frame + 2 * at.y * setup.frame_width + at.x, setup.frame_width);
}

SPX_INLINE void halve_columns(place at, cut_setup setup, INPUT rows, OUTPUT halved) {
    OUTPUT own = halved + halved_start(setup, setup.slot);
    own[at.y * setup.width + at.x] = halved_pixel(rows + at.y * setup.frame_width + 2 * at.x, 1);
}

SPX_INLINE window_place place_at(INPUT places, int slot) {
    INPUT own = places + PLACE_FLOATS * slot;
    const window_place found = {{own[0], own[1]},
                                {own[2], own[3]},
                                {own[4], own[5]},
                                {{own[6], own[7]}, {own[8], own[9]}},
                                {own[10], own[11]}};
    return found;
}

SPX_INLINE float taper(cut_setup setup, window_place own, int axis, int index) {
    const float position = own.origin[axis] + (float)index;
    return smooth_step(lesser(position - own.low[axis], own.high[axis] - position) *
                       setup.steepness[axis]);
}

/* A window's pixel less its first, so that a blank frame gives exactly 0. One without weight may
 * lie beyond the frame. */
SPX_INLINE float window_pixel(place at, cut_setup setup, window_place own, INPUT frames,
                              float weight) {
    INPUT first = frames + halved_start(setup, setup.slot + at.z) +
                  ((int)own.origin[1] * setup.width + (int)own.origin[0]);
    INPUT row = first + at.y * setup.width;
    const float level = *first;
    return (weight > 0 ? row[at.x] : 0) - level;
}

/* Gives the polynomials of degrees 0 to 2 along one axis, which are orthonormal under the taper. */
SPX_INLINE void trend_terms(window_place own, int axis, int index, float *terms) {
    const float middle = 0.5F * (own.low[axis] + own.high[axis]) - own.origin[axis];
    terms[0] = 1;
    terms[1] = ((float)index - middle) * own.trend[axis][0];
    terms[2] = (terms[1] * terms[1] - 1) * own.trend[axis][1];
}

/* Adds up the sums from which cut_window() fits the lighting. */
SPX_INLINE void weigh_window(place at, cut_setup setup, INPUT places, INPUT frames, float *sums) {
    const window_place own = place_at(places, setup.slot + at.z);
    const float weight = taper(setup, own, 0, at.x) * taper(setup, own, 1, at.y);
    const float value = window_pixel(at, setup, own, frames, weight);
    float across[TREND_TERMS], down[TREND_TERMS];
    trend_terms(own, 0, at.x, across);
    trend_terms(own, 1, at.y, down);
    SPX_UNROLL
    for (int k = 0; k < TREND_TERMS * TREND_TERMS; k++)
        sums[k] += weight * value * across[k % TREND_TERMS] * down[k / TREND_TERMS];
    sums[WINDOW_WEIGHT] += weight;
    sums[WINDOW_SQUARES] += weight * weight;
}

/* Copies a window, tapered and without its trend. The taper would turn a trend into edges, which
 * match at whatever drift the window was cut for. The scale is such that the power spectrum of
 * white noise equals its variance. */
SPX_INLINE void cut_window(place at, cut_setup setup, INPUT places, INPUT frames, INPUT all_sums,
                           OUTPUT windows) {
    const window_place own = place_at(places, setup.slot + at.z);
    INPUT sums = all_sums + WINDOW_SUMS * at.z;
    const float weight = taper(setup, own, 0, at.x) * taper(setup, own, 1, at.y);
    const float share = 1 / greater(sums[WINDOW_WEIGHT], 1);
    const float scale = 1 / sqrt(greater(sums[WINDOW_SQUARES], 1));
    float across[TREND_TERMS], down[TREND_TERMS], trend = 0;
    trend_terms(own, 0, at.x, across);
    trend_terms(own, 1, at.y, down);
    SPX_UNROLL
    for (int k = 0; k < TREND_TERMS; k++)
        trend += across[k] * (share * (sums[k] + down[1] * sums[TREND_TERMS + k] +
                                       down[2] * sums[2 * TREND_TERMS + k]));
    windows[(at.z * setup.fft_height + at.y) * setup.fft_width + at.x] =
        weight * scale * (window_pixel(at, setup, own, frames, weight) - trend);
}

/* Copies the band out of a window's spectrum, in the coordinates of the whole frame, and adds up
 * its weighted energy. There is a gain for each column, and then for each row. */
SPX_INLINE void keep_band(place at, cut_setup setup, INPUT places, INPUT spectra, INPUT gains,
                          INPUT weights, OUTPUT bands, float *energy) {
    const band_setup band = setup.band;
    const window_place own = place_at(places, setup.slot + at.z);
    const member moved = {{-own.corner[0], -own.corner[1]}, 1, 1};
    const int source = at.z * setup.fft_height * (setup.fft_width / 2 + 1) +
                       spectrum_index(at, band, setup.fft_width, setup.fft_height);
    const phasor term = scaled(times(load_phasor(spectra, source), undo_ramp(at, band, moved)),
                               gains[at.x] * gains[band.columns + at.y]);
    store_plane(bands, setup.slot + at.z, at, band, term);
    *energy += weights[band_index(at, band)] * power_of(term);
}
