/* Takes the smooth background off the middle rows of the second transform. What is left, the
 * excess, holds the peaks and troughs. */

SPX_INLINE int levelled_pitch(focus_setup setup) {
    return setup.reach + 2 * MEDIAN_REACH;
}

SPX_INLINE int wrapped_index(focus_setup setup, int distance, int row) {
    return row * setup.width + (distance + setup.width) % setup.width;
}

/* Near its centre, the cepstrum of the scene and of the blur is as large as the peak. That
 * background is much the same in every direction, so it is read from the middle column, which has
 * no peak. */
SPX_INLINE float background(focus_setup setup, INPUT totals, float radius) {
    const float reach = lesser(32, 0.25F * (float)setup.height), rows = (float)setup.strip_rows;
    if (radius >= reach)
        return 0;
    const float cycles = greater(radius, 1e-3F) / (float)setup.height;
    float sum = 0;
    SPX_UNROLL_16
    for (int strip = 0; strip <= 2 * HALF_STRIPS; strip++)
        sum += totals[STRIP_SUMS + strip * STRIP_FLOATS + STRIP_LEVEL] *
               turn(cycles * ((float)strip_frequency(setup, strip, 0) + (rows - 1) / 2)).re;
    const float smearing = turn(cycles * rows / 2).im / (rows * turn(cycles / 2).im);
    return sum / smearing * smooth_step(2 * (1 - radius / reach));
}

SPX_INLINE void level_rows(place at, focus_setup setup, INPUT rows, INPUT totals, OUTPUT levelled) {
    const int u = at.x - MEDIAN_REACH, v = at.y - TILT;
    const float value = rows[wrapped_index(setup, u, at.y)];
    levelled[at.y * levelled_pitch(setup) + at.x] =
        setup.is_cepstrum
            ? value - background(setup, totals, sqrt(power_of(phasor_of((float)u, (float)v))))
            : fabs(value);
}

/* Subtracts a running median, found as the greatest value with at most half of the others below
 * it. */
SPX_INLINE void take_median_off(place at, focus_setup setup, INPUT levelled, OUTPUT excess) {
    INPUT around = levelled + at.y * levelled_pitch(setup) + at.x;
    float median = -INFINITY;
    SPX_UNROLL
    for (int i = 0; i <= 2 * MEDIAN_REACH; i++) {
        int below = 0;
        SPX_UNROLL
        for (int j = 0; j <= 2 * MEDIAN_REACH; j++)
            below += around[j] < around[i];
        median = greater(median, below <= MEDIAN_REACH ? around[i] : -INFINITY);
    }
    excess[at.y * setup.reach + at.x] = around[MEDIAN_REACH] - median;
}

/* Here u is the distance along the rows, and v counts rows from the middle one. Beyond the
 * distances that are kept, the excess is taken to be 0. */
SPX_INLINE float excess_at(focus_setup setup, INPUT excess, int u, int v) {
    const float value = excess[(v + TILT) * setup.reach + clamp_int(u, 0, setup.reach - 1)];
    return u < setup.reach ? value : 0;
}
