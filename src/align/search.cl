/* The stages that correlate each frame with the sum of the others, on the low frequencies alone.
 * registration.h defines the terms.
 *
 * The reference has two planes. The first is the sum of the aligned bands. The second is the same
 * sum for a fixed detector pattern of unit amplitude. Undoing a frame's drift moves the pattern
 * too, so the second plane tells how much of any correlation is due to the pattern. */

SPX_INLINE int band_index(place at, band_setup setup) {
    return at.y * setup.columns + at.x;
}

SPX_INLINE int band_size(band_setup setup) {
    return setup.rows * setup.columns;
}

SPX_INLINE spx_u64 band_start(band_setup setup, int plane) {
    return 2 * (spx_u64)plane * (spx_u64)band_size(setup);
}

/* A slot's band is a plane of complex numbers. It has all its real parts and then all its imaginary
 * parts, so that neighbouring threads or lanes take neighbouring floats. */
SPX_INLINE phasor load_plane(INPUT planes, int plane, place at, band_setup setup) {
    INPUT reals = planes + band_start(setup, plane) + at.y * setup.columns;
    INPUT imaginaries = reals + band_size(setup);
    return phasor_of(reals[at.x], imaginaries[at.x]);
}

SPX_INLINE void store_plane(OUTPUT planes, int plane, place at, band_setup setup, phasor value) {
    OUTPUT reals = planes + band_start(setup, plane) + at.y * setup.columns;
    OUTPUT imaginaries = reals + band_size(setup);
    reals[at.x] = value.re;
    imaginaries[at.x] = value.im;
}

SPX_INLINE void add_to_plane(OUTPUT planes, int plane, place at, band_setup setup, phasor value) {
    store_plane(planes, plane, at, setup, plus(load_plane(planes, plane, at, setup), value));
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

SPX_INLINE void clear_band(place at, band_setup setup, OUTPUT bands) {
    store_plane(bands, setup.slot, at, setup, phasor_of(0, 0));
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
    const bool is_template = slot == setup.template_slot;
    const phasor content = load_plane(bands, slot, at, setup);
    const phasor copies = is_template ? load_plane(pattern_ramps, 0, at, setup) : phasor_of(1, 0);
    const phasor back = scaled(undo_ramp(at, setup, own), own.scale);
    const aligned_term term = {
        times(content, back),
        times(scaled(copies, is_template ? 1 / setup.template_frames : 1), back)};
    return term;
}

/* A GPU waits for memory only once if a stage loads all that it needs before it stores or chooses.
 */
SPX_INLINE aligned_term load_reference(INPUT reference, place at, band_setup setup) {
    const aligned_term sum = {load_plane(reference, 0, at, setup),
                              load_plane(reference, 1, at, setup)};
    return sum;
}

SPX_INLINE void store_reference(OUTPUT reference, place at, band_setup setup, aligned_term sum) {
    store_plane(reference, 0, at, setup, sum.content);
    store_plane(reference, 1, at, setup, sum.pattern);
}

SPX_INLINE aligned_term with_share(aligned_term sum, aligned_term term, float share) {
    const aligned_term more = {plus(sum.content, scaled(term.content, share)),
                               plus(sum.pattern, scaled(term.pattern, share))};
    return more;
}

/* A stage that adds up slots takes SLOTS_AT_ONCE for each z, and so stores its sums less often.
 * This gives the k-th of them. One beyond the last slot repeats that, with a scale and a share of
 * 0. */
SPX_INLINE member member_in_group(place at, band_setup setup, INPUT members, int k, int *slot) {
    const int wanted = setup.slot + SLOTS_AT_ONCE * at.z + k;
    *slot = wanted < setup.last_slot ? wanted : setup.last_slot;
    member own = member_at(members, *slot);
    own.scale = wanted == *slot ? own.scale : 0;
    own.share = wanted == *slot ? own.share : 0;
    return own;
}

/* Adds up the frames' part of the reference, which must have been cleared. */
SPX_INLINE void add_members(place at, band_setup setup, INPUT members, INPUT bands,
                            OUTPUT reference) {
    aligned_term sum = load_reference(reference, at, setup);
    SPX_UNROLL
    for (int k = 0; k < SLOTS_AT_ONCE; k++) {
        int slot;
        const member own = member_in_group(at, setup, members, k, &slot);
        const phasor back = scaled(undo_ramp(at, setup, own), own.scale * own.share);
        sum.content = plus(sum.content, times(load_plane(bands, slot, at, setup), back));
        sum.pattern = plus(sum.pattern, back);
    }
    store_reference(reference, at, setup, sum);
}

/* Updates the reference for a member that has moved from `setup.former` to `setup.own`. */
SPX_INLINE void move_member(place at, band_setup setup, INPUT bands, INPUT pattern_ramps,
                            OUTPUT reference) {
    const aligned_term sum = load_reference(reference, at, setup);
    const aligned_term now = aligned(at, setup, setup.slot, setup.own, bands, pattern_ramps);
    const aligned_term then = aligned(at, setup, setup.slot, setup.former, bands, pattern_ramps);
    store_reference(reference, at, setup,
                    with_share(sum, with_share(now, then, -1), setup.own.share));
}

SPX_INLINE void add_pattern_ramps(place at, band_setup setup, INPUT members, OUTPUT pattern_ramps) {
    const member own = member_at(members, at.z);
    add_to_plane(pattern_ramps, 0, at, setup, scaled(undo_ramp(at, setup, own), own.share));
}

/* Returns the cross power of a member with all the others, less the fixed pattern's part in it. */
SPX_INLINE phasor cross_with_others(place at, band_setup setup, int slot, member own, INPUT bands,
                                    INPUT pattern_ramps, INPUT reference) {
    const aligned_term all = load_reference(reference, at, setup);
    const aligned_term term = aligned(at, setup, slot, own, bands, pattern_ramps);
    const aligned_term others = with_share(all, term, -own.share);
    return minus(against(term.content, others.content),
                 scaled(against(term.pattern, others.pattern), setup.pattern_power));
}

/* Adds up the correlation's height, slope and curvature at the present drift. At the peak all the
 * signal is in the real part of the cross power, so the imaginary part measures the noise. */
SPX_INLINE void match(place at, band_setup setup, INPUT members, INPUT bands, INPUT pattern_ramps,
                      INPUT reference, INPUT weights, float *sums) {
    const int slot = setup.slot + at.z;
    const float weight = weights[band_index(at, setup)];
    const phasor cross = scaled(cross_with_others(at, setup, slot, member_at(members, slot), bands,
                                                  pattern_ramps, reference),
                                weight);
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

/* Gives a row's values before, at and after x, where the row wraps around. A wrapped index would
 * need a gather. */
SPX_INLINE void load_three(INPUT row, int x, int width, float *values) {
    const float first = row[0], last = row[width - 1];
    values[0] = x > 0 ? row[x - 1] : last;
    values[1] = row[x];
    values[2] = x + 1 < width ? row[x + 1] : first;
}

/* Writes the height of each local maximum, with its bonus, and minus infinity everywhere else. It
 * also adds up the squares of the correlation, which measure its noise. */
SPX_INLINE void mark_maxima(place at, maxima_setup setup, INPUT correlation, OUTPUT maxima,
                            float *squares) {
    float above[3], row[3], below[3];
    load_three(correlation + (at.y + setup.height - 1) % setup.height * setup.width, at.x,
               setup.width, above);
    load_three(correlation + at.y * setup.width, at.x, setup.width, row);
    load_three(correlation + (at.y + 1) % setup.height * setup.width, at.x, setup.width, below);
    const float value = row[1];
    const float around = greater(greater(greater(above[0], above[2]), greater(below[0], below[2])),
                                 greater(greater(row[0], row[2]), greater(above[1], below[1])));
    const float height =
        value + rise_between(row[0], value, row[2]) + rise_between(above[1], value, below[1]);
    const float remoteness = squared_distance(at, setup, setup.favoured[0], setup.favoured[1]) /
                             (setup.favour_reach * setup.favour_reach);
    const bool counts =
        (value >= around) & (squared_distance(at, setup, setup.hole[0], setup.hole[1]) >=
                             setup.hole_radius * setup.hole_radius);
    maxima[at.y * setup.width + at.x] =
        counts ? height * (1 + setup.favour / (1 + remoteness)) : -INFINITY;
    *squares += value * value;
}

/* The highest value is found in two steps, so that a GPU has enough threads. Here each column is
 * split into PEAK_STRIPS interleaved strips, and each strip keeps its highest value within the
 * search range, from ROWS_AT_ONCE rows for each z. `strips` holds all the heights, and then the row
 * of each. */
SPX_INLINE void search_strips(place at, band_setup setup, INPUT correlation, OUTPUT strips) {
    const int own = at.y * setup.coarse_width + at.x;
    const int own_row = own + PEAK_STRIPS * setup.coarse_width;
    const float x = (float)signed_frequency(at.x, setup.coarse_width);
    float best = -INFINITY, best_row = 0;
    SPX_UNROLL
    for (int k = 0; k < ROWS_AT_ONCE; k++) {
        const int row =
            clamp_int((at.z * ROWS_AT_ONCE + k) * PEAK_STRIPS + at.y, 0, setup.coarse_height - 1);
        const float y = (float)signed_frequency(row, setup.coarse_height);
        const float height = correlation[row * setup.coarse_width + at.x];
        const bool is_higher = (x >= setup.low[0]) & (x <= setup.high[0]) & (y >= setup.low[1]) &
                               (y <= setup.high[1]) & (height > best);
        best_row = is_higher ? y : best_row;
        best = is_higher ? height : best;
    }
    const float former = strips[own], former_row = strips[own_row];
    const bool is_new = (at.z == 0) | (best > former);
    strips[own] = is_new ? best : former;
    strips[own_row] = is_new ? best_row : former_row;
}

/* Leaves one height and its row for each column, laid out likewise. */
SPX_INLINE void join_strips(place at, band_setup setup, INPUT strips, OUTPUT columns) {
    float best = -INFINITY, best_row = 0;
    SPX_UNROLL
    for (int strip = 0; strip < PEAK_STRIPS; strip++) {
        const float height = strips[strip * setup.coarse_width + at.x];
        const float row = strips[(PEAK_STRIPS + strip) * setup.coarse_width + at.x];
        best_row = height > best ? row : best_row;
        best = greater(height, best);
    }
    columns[at.x] = best;
    columns[setup.coarse_width + at.x] = best_row;
}
