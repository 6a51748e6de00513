/* The stages that correlate each frame with the sum of the others, on the low frequencies alone.
 * registration.h defines the terms.
 *
 * The reference has two planes. The first is the sum of the aligned bands. The second is the same
 * sum for a fixed detector pattern of unit amplitude. Undoing a frame's drift moves the pattern
 * too, so the second plane tells how much of any correlation is due to the pattern. */

SPX_INLINE float taper(window_setup setup, int axis, int index) {
    const float position = (float)(setup.origin[axis] + index);
    return smooth_step(lesser(position - setup.low[axis], setup.high[axis] - position) *
                       setup.steepness[axis]);
}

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

/* Gives the polynomials of degrees 0 to 2 along one axis, which are orthonormal under the taper. */
SPX_INLINE void trend_terms(window_setup setup, int axis, int index, float *terms) {
    const float middle = 0.5F * (setup.low[axis] + setup.high[axis]) - (float)setup.origin[axis];
    terms[0] = 1;
    terms[1] = ((float)index - middle) * setup.trend[axis][0];
    terms[2] = (terms[1] * terms[1] - 1) * setup.trend[axis][1];
}

/* Adds up the sums from which cut_window() fits the lighting. The window's first pixel is
 * subtracted from all, so that a blank frame gives exactly 0. */
SPX_INLINE void weigh_window(place at, window_setup setup, INPUT frame, float *sums) {
    const float weight = taper(setup, 0, at.x) * taper(setup, 1, at.y);
    const float value = window_row(setup, frame, at.y)[at.x] - window_row(setup, frame, 0)[0];
    float across[TREND_TERMS], down[TREND_TERMS];
    trend_terms(setup, 0, at.x, across);
    trend_terms(setup, 1, at.y, down);
    SPX_UNROLL
    for (int k = 0; k < TREND_TERMS * TREND_TERMS; k++)
        sums[k] += weight * value * across[k % TREND_TERMS] * down[k / TREND_TERMS];
    sums[WINDOW_WEIGHT] += weight;
    sums[WINDOW_SQUARES] += weight * weight;
}

/* Copies a window, tapered and without its trend. The taper would turn a trend into edges, which
 * match at whatever drift the window was cut for. The scale is such that the power spectrum of
 * white noise equals its variance. */
SPX_INLINE void cut_window(place at, window_setup setup, INPUT frame, INPUT sums, OUTPUT window) {
    const float weight = taper(setup, 0, at.x) * taper(setup, 1, at.y);
    const float share = 1 / greater(sums[WINDOW_WEIGHT], 1);
    const float scale = 1 / sqrt(greater(sums[WINDOW_SQUARES], 1));
    float across[TREND_TERMS], down[TREND_TERMS], trend = 0;
    trend_terms(setup, 0, at.x, across);
    trend_terms(setup, 1, at.y, down);
    SPX_UNROLL
    for (int k = 0; k < TREND_TERMS; k++)
        trend += across[k] * (share * (sums[k] + down[1] * sums[TREND_TERMS + k] +
                                       down[2] * sums[2 * TREND_TERMS + k]));
    const float first = window_row(setup, frame, 0)[0];
    const float value = weight > 0 ? window_row(setup, frame, at.y)[at.x] : 0;
    window[at.y * setup.fft_width + at.x] = weight * scale * (value - first - trend);
}

SPX_INLINE int band_index(place at, band_setup setup) {
    return at.y * setup.columns + at.x;
}

SPX_INLINE int band_size(band_setup setup) {
    return setup.rows * setup.columns;
}

SPX_INLINE spx_u64 band_start(band_setup setup, int slot) {
    return 2 * (spx_u64)slot * (spx_u64)band_size(setup);
}

/* Frequencies are in cycles a pixel. */
SPX_INLINE float frequency_x(place at, band_setup setup) {
    return (float)at.x * (1 / (float)setup.fft_width);
}

SPX_INLINE float frequency_y(place at, band_setup setup) {
    const int cycles = at.y - setup.rows / 2;
    return (float)cycles * (1 / (float)setup.fft_height);
}

/* The phase ramp that moves the content back by the member's drift. */
SPX_INLINE phasor undo_ramp(place at, band_setup setup, member own) {
    return turn(frequency_x(at, setup) * own.drift[0] + frequency_y(at, setup) * own.drift[1]);
}

/* A frequency's share in a ring, which falls linearly from 1 on the ring to 0 on the next ones. */
SPX_INLINE float ring_share(place at, band_setup setup, int ring) {
    const float fx = frequency_x(at, setup), fy = frequency_y(at, setup);
    const float radius = sqrt(fx * fx + fy * fy) * ((float)(RINGS - 1) / setup.limit);
    return greater(1 - fabs(radius - (float)ring), 0);
}

/* A high-pass filter, from 0 to 1, against the longest waves, which are mostly the lighting. */
SPX_INLINE float damping_of(place at, band_setup setup) {
    const float rise = power_of(phasor_of(frequency_x(at, setup) / setup.lowest[0],
                                          frequency_y(at, setup) / setup.lowest[1]));
    return rise / (1 + rise);
}

/* The index of a band's term in the spectrum of an image of that size. */
SPX_INLINE int spectrum_index(place at, band_setup setup, int width, int height) {
    return (at.y - setup.rows / 2 + height) % height * (width / 2 + 1) + at.x;
}

/* Only half of a real image's spectrum is stored, so each term also stands for its conjugate. The
 * first column holds its own conjugates, and therefore gets half the weight. */
SPX_INLINE void weigh_band(place at, band_setup setup, OUTPUT weights) {
    const float fx = frequency_x(at, setup), fy = frequency_y(at, setup);
    const float damping = damping_of(at, setup);
    float weight = 0;
    SPX_UNROLL
    for (int ring = 0; ring < RINGS; ring++)
        weight += setup.rings[ring] * ring_share(at, setup, ring);
    weights[band_index(at, setup)] = weight * decay(setup.b_factor * (fx * fx + fy * fy)) *
                                     damping * damping * (at.x == 0 ? 0.5F : 1.0F);
}

/* Copies the band out of a window's spectrum, and adds up its weighted energy. `own.drift` is minus
 * the window's origin, which puts every band in the coordinates of the whole frame. */
SPX_INLINE void keep_band(place at, band_setup setup, INPUT spectrum, INPUT weights, OUTPUT bands,
                          float *energy) {
    const int source = spectrum_index(at, setup, setup.fft_width, setup.fft_height);
    const phasor term = times(load_phasor(spectrum, source), undo_ramp(at, setup, setup.own));
    store_phasor(bands + band_start(setup, setup.slot), band_index(at, setup), term);
    *energy += weights[band_index(at, setup)] * power_of(term);
}

SPX_INLINE void clear_band(place at, band_setup setup, OUTPUT bands) {
    store_phasor(bands + band_start(setup, setup.slot), band_index(at, setup), phasor_of(0, 0));
}

SPX_INLINE member member_at(INPUT members, int slot) {
    INPUT values = members + 4 * slot;
    const member own = {{values[0], values[1]}, values[2], values[3]};
    return own;
}

typedef struct aligned_term {
    phasor content, pattern;
} aligned_term;

/* Returns a slot's term with its drift undone. A frame holds the detector's pattern once. The
 * template holds a copy for each of its frames, and `pattern_ramps` is the sum of their ramps. */
SPX_INLINE aligned_term aligned(place at, band_setup setup, int slot, member own, INPUT bands,
                                INPUT pattern_ramps) {
    const int i = band_index(at, setup);
    const phasor back = scaled(undo_ramp(at, setup, own), own.scale);
    const float of_template = slot == setup.template_slot ? 1 / setup.template_frames : 0;
    const phasor pattern = plus(scaled(load_phasor(pattern_ramps, i), of_template),
                                phasor_of(slot == setup.template_slot ? 0.0F : 1.0F, 0));
    const aligned_term term = {times(load_phasor(bands + band_start(setup, slot), i), back),
                               times(pattern, back)};
    return term;
}

SPX_INLINE void add_share(place at, band_setup setup, aligned_term term, float share,
                          OUTPUT reference) {
    const int i = band_index(at, setup), j = i + band_size(setup);
    store_phasor(reference, i, plus(load_phasor(reference, i), scaled(term.content, share)));
    store_phasor(reference, j, plus(load_phasor(reference, j), scaled(term.pattern, share)));
}

SPX_INLINE void add_member(place at, band_setup setup, INPUT members, INPUT bands,
                           INPUT pattern_ramps, OUTPUT reference) {
    const int slot = setup.slot + at.z;
    const member own = member_at(members, slot);
    add_share(at, setup, aligned(at, setup, slot, own, bands, pattern_ramps), own.share, reference);
}

/* Updates the reference for a member that has moved from `setup.former` to `setup.own`. */
SPX_INLINE void move_member(place at, band_setup setup, INPUT bands, INPUT pattern_ramps,
                            OUTPUT reference) {
    const aligned_term now = aligned(at, setup, setup.slot, setup.own, bands, pattern_ramps);
    const aligned_term then = aligned(at, setup, setup.slot, setup.former, bands, pattern_ramps);
    const aligned_term change = {minus(now.content, then.content),
                                 minus(now.pattern, then.pattern)};
    add_share(at, setup, change, setup.own.share, reference);
}

SPX_INLINE void add_pattern_ramps(place at, band_setup setup, INPUT members, OUTPUT pattern_ramps) {
    const member own = member_at(members, at.z);
    const int i = band_index(at, setup);
    store_phasor(pattern_ramps, i,
                 plus(load_phasor(pattern_ramps, i), scaled(undo_ramp(at, setup, own), own.share)));
}

/* Returns the cross power of a member with all the others, less the fixed pattern's part in it. */
SPX_INLINE phasor cross_with_others(place at, band_setup setup, int slot, member own, INPUT bands,
                                    INPUT pattern_ramps, INPUT reference) {
    const int i = band_index(at, setup);
    const aligned_term term = aligned(at, setup, slot, own, bands, pattern_ramps);
    const phasor others = minus(load_phasor(reference, i), scaled(term.content, own.share));
    const phasor their_pattern =
        minus(load_phasor(reference, i + band_size(setup)), scaled(term.pattern, own.share));
    return minus(against(term.content, others),
                 scaled(against(term.pattern, their_pattern), setup.pattern_power));
}

/* Adds up the correlation's height, slope and curvature at the present drift. At the peak all the
 * signal is in the real part of the cross power, so the imaginary part measures the noise. */
SPX_INLINE void match(place at, band_setup setup, INPUT members, INPUT bands, INPUT pattern_ramps,
                      INPUT reference, INPUT weights, float *sums) {
    const int slot = setup.slot + at.z;
    const phasor cross = scaled(cross_with_others(at, setup, slot, member_at(members, slot), bands,
                                                  pattern_ramps, reference),
                                weights[band_index(at, setup)]);
    const float fx = frequency_x(at, setup), fy = frequency_y(at, setup);
    const float noise = cross.im * cross.im;
    sums[PEAK] += cross.re;
    sums[SLOPE_X] += fx * cross.im;
    sums[SLOPE_Y] += fy * cross.im;
    sums[CURVE_XX] += fx * fx * cross.re;
    sums[CURVE_XY] += fx * fy * cross.re;
    sums[CURVE_YY] += fy * fy * cross.re;
    sums[NOISE] += noise;
    sums[NOISE_XX] += fx * fx * noise;
    sums[NOISE_XY] += fx * fy * noise;
    sums[NOISE_YY] += fy * fy * noise;
}

/* Adds up the signal and the noise of each ring, without weights. */
SPX_INLINE void match_by_ring(place at, band_setup setup, INPUT members, INPUT bands,
                              INPUT pattern_ramps, INPUT reference, float *sums) {
    const int slot = setup.slot + at.z;
    const phasor cross = cross_with_others(at, setup, slot, member_at(members, slot), bands,
                                           pattern_ramps, reference);
    SPX_UNROLL
    for (int ring = 0; ring < RINGS; ring++) {
        sums[2 * ring] += ring_share(at, setup, ring) * cross.re;
        sums[2 * ring + 1] += ring_share(at, setup, ring) * cross.im * cross.im;
    }
}

/* Writes the weighted cross power into a coarse spectrum, which must have been cleared. The inverse
 * transform supplies the conjugate terms itself, so the first column gets its full weight back. */
SPX_INLINE void cross_power(place at, band_setup setup, INPUT bands, INPUT pattern_ramps,
                            INPUT reference, INPUT weights, OUTPUT coarse) {
    const phasor cross =
        cross_with_others(at, setup, setup.slot, setup.own, bands, pattern_ramps, reference);
    store_phasor(coarse, spectrum_index(at, setup, setup.coarse_width, setup.coarse_height),
                 scaled(cross, weights[band_index(at, setup)] * (at.x == 0 ? 2.0F : 1.0F)));
}

/* The squared distance from (x, y), in cells, on a grid that wraps around. */
SPX_INLINE float squared_distance(place at, maxima_setup setup, float x, float y) {
    const float across = ((float)at.x - x) / (float)setup.width;
    const float down = ((float)at.y - y) / (float)setup.height;
    return power_of(phasor_of((across - nearest_whole(across)) * (float)setup.width,
                              (down - nearest_whole(down)) * (float)setup.height));
}

/* How far the parabola through three samples rises above the middle one, which is the highest. */
SPX_INLINE float rise_between(float before, float middle, float after) {
    const float fall = (middle - before) + (middle - after);
    return fall > 0 ? (after - before) * (after - before) / (8 * fall) : 0;
}

/* Writes the height of each local maximum, with its bonus, and minus infinity everywhere else. It
 * also adds up the squares of the correlation, which measure its noise. */
SPX_INLINE void mark_maxima(place at, maxima_setup setup, INPUT correlation, OUTPUT maxima,
                            float *squares) {
    const int left = at.x > 0 ? at.x - 1 : setup.width - 1;
    const int right = at.x + 1 < setup.width ? at.x + 1 : 0;
    INPUT above = correlation + (at.y + setup.height - 1) % setup.height * setup.width;
    INPUT row = correlation + at.y * setup.width;
    INPUT below = correlation + (at.y + 1) % setup.height * setup.width;
    const float value = row[at.x];
    const float around =
        greater(greater(greater(above[left], above[right]), greater(below[left], below[right])),
                greater(greater(row[left], row[right]), greater(above[at.x], below[at.x])));
    const float height = value + rise_between(row[left], value, row[right]) +
                         rise_between(above[at.x], value, below[at.x]);
    const float remoteness = squared_distance(at, setup, setup.favoured[0], setup.favoured[1]) /
                             (setup.favour_reach * setup.favour_reach);
    const bool counts =
        (value >= around) & (squared_distance(at, setup, setup.hole[0], setup.hole[1]) >=
                             setup.hole_radius * setup.hole_radius);
    maxima[at.y * setup.width + at.x] =
        counts ? height * (1 + setup.favour / (1 + remoteness)) : -INFINITY;
    *squares += value * value;
}

/* Keeps a running maximum over z. `best` holds `count` heights, and then the row of each. */
SPX_INLINE void keep_higher(place at, float height, float row, int count, int index, OUTPUT best) {
    const float former = best[index], former_row = best[count + index];
    const bool higher = (at.z == 0) | (height > former);
    best[index] = higher ? height : former;
    best[count + index] = higher ? row : former_row;
}

/* The highest value is found in two steps, so that a GPU has enough threads. Here each column is
 * split into PEAK_STRIPS interleaved strips, and each strip keeps its highest value within the
 * search range. join_strips() then leaves one for each column. */
SPX_INLINE void search_strips(place at, band_setup setup, INPUT correlation, OUTPUT strips) {
    const int row = clamp_int(at.z * PEAK_STRIPS + at.y, 0, setup.coarse_height - 1);
    const float x = (float)signed_frequency(at.x, setup.coarse_width);
    const float y = (float)signed_frequency(row, setup.coarse_height);
    const float height = correlation[row * setup.coarse_width + at.x];
    const bool allowed =
        (x >= setup.low[0]) & (x <= setup.high[0]) & (y >= setup.low[1]) & (y <= setup.high[1]);
    keep_higher(at, allowed ? height : -INFINITY, y, PEAK_STRIPS * setup.coarse_width,
                at.y * setup.coarse_width + at.x, strips);
}

SPX_INLINE void join_strips(place at, band_setup setup, INPUT strips, OUTPUT columns) {
    const int i = at.z * setup.coarse_width + at.x;
    keep_higher(at, strips[i], strips[PEAK_STRIPS * setup.coarse_width + i], setup.coarse_width,
                at.x, columns);
}
