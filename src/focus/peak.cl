/* Finds the peak in the middle rows of the second transform, and gives its distance in px, its
 * score and a flag. The four limits below were chosen by trial on blurred photographs, and have not
 * been tried on real two-lamp images. */

/* A peak must imply a second copy at least this bright, relative to the first. */
#define FAINTEST_COPY 0.15F
/* The distance times the RMS frequency of the signal must reach this. Closer copies lie within the
 * blur, and cannot be told from one. */
#define FEWEST_FRINGES 0.6F
/* A peak with a trough this deep, relative to its height, is a harmonic or side lobe of another. */
#define DEEPEST_TROUGH 0.7F
/* A peak is rejected if subtracting the background moved it by so many px. */
#define FARTHEST_PUSH 0.5F
/* The px on each side of a peak that its fit reads, and in which a trough is looked for. */
enum { FIT_REACH = 3, TROUGH_REACH = 6 };

SPX_INLINE int levelled_pitch(focus_setup setup) {
    return setup.span + 2 * MEDIAN_REACH;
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
    excess[at.y * setup.span + at.x] = around[MEDIAN_REACH] - median;
}

SPX_INLINE void search_blocks(place at, focus_setup setup, INPUT excess, OUTPUT blocks) {
    float height = -INFINITY, squares = 0;
    int distance = 0, best_row = 0;
    SPX_UNROLL_16
    for (int row = 1; row < ROWS - 1; row++) {
        SPX_UNROLL
        for (int i = 0; i < BLOCK; i++) {
            const int u = at.x * BLOCK + i;
            const float value = excess[row * setup.span + u];
            squares += value * value;
            if (value > height && (float)u > setup.range[0] - 1 && (float)u < setup.range[1] + 1) {
                height = value;
                distance = u;
                best_row = row;
            }
        }
    }
    OUTPUT own = blocks + at.x * BLOCK_FLOATS;
    own[BLOCK_HEIGHT] = height;
    own[BLOCK_DISTANCE] = (float)distance;
    own[BLOCK_ROW] = (float)best_row;
    own[BLOCK_SQUARES] = squares / (BLOCK * (ROWS - 2));
}

/* Returns the offset in px from `middle` to the nearest maximum, by Newton's method on a polynomial
 * fitted to seven values. It is NaN if there is none. */
SPX_INLINE float offset_to_maximum(INPUT middle) {
    const float odd[3] = {middle[1] - middle[-1], middle[2] - middle[-2], middle[3] - middle[-3]};
    const float even[3] = {middle[1] + middle[-1] - 2 * middle[0],
                           middle[2] + middle[-2] - 2 * middle[0],
                           middle[3] + middle[-3] - 2 * middle[0]};
    const float first = (45 * odd[0] - 9 * odd[1] + odd[2]) / 60;
    const float second = (270 * even[0] - 27 * even[1] + 2 * even[2]) / 180;
    const float third = (-13 * odd[0] + 8 * odd[1] - odd[2]) / 8;
    const float fourth = (-39 * even[0] + 12 * even[1] - even[2]) / 6;
    float x = 0;
    for (int step = 0; step < 4; step++) {
        const float slope = first + x * (second + x * (third / 2 + x * fourth / 6));
        const float curvature = second + x * (third + x * fourth / 2);
        x = curvature < 0 ? clamp_float(x - slope / curvature, -2, 2) : NAN;
    }
    return x;
}

/* Returns the RMS excess away from the centre, the peak and its harmonics, which is the score's
 * noise. */
SPX_INLINE float spread_around(focus_setup setup, INPUT blocks, int distance) {
    const float margin = setup.span < 16 * BLOCK ? BLOCK - 1 : BLOCK + 2; /* some must be left */
    float squares = 0, count = 0;
    SPX_UNROLL_16
    for (int block = 1; block < setup.span / BLOCK; block++) {
        const float own = blocks[block * BLOCK_FLOATS + BLOCK_SQUARES];
        const float middle = (float)(block * BLOCK) + (BLOCK - 1) / 2.0F;
        bool clear = true;
        for (int harmonic = 1; harmonic <= 3; harmonic++)
            clear = clear && fabs(middle - (float)(harmonic * distance)) > margin;
        squares += clear ? own : 0;
        count += (float)clear;
    }
    return sqrt(squares / count);
}

/* Two copies give peaks at odd multiples of their distance, each after a deeper trough at the even
 * multiple before it. This returns the deepest trough beside the peak, or where one would lie if
 * the peak were a 3rd, 5th or 7th harmonic. */
SPX_INLINE float deepest_trough(focus_setup setup, INPUT excess, int distance, int row) {
    float deepest = 0;
    const int nearest = clamp_int(distance - TROUGH_REACH, FIT_REACH, distance);
    SPX_UNROLL_16
    for (int k = -TROUGH_REACH; k <= TROUGH_REACH; k++)
        deepest = greater(
            deepest,
            -excess[row * setup.span + clamp_int(distance + k, nearest, distance + TROUGH_REACH)]);
    for (int harmonic = 3; harmonic <= 7; harmonic += 2) {
        const float share = 1 - 1 / (float)harmonic;
        const int u = (int)nearest_whole(share * (float)distance);
        const int v = (int)nearest_whole(share * (float)(row - TILT));
        deepest = greater(deepest, -excess[(v + TILT) * setup.span + u]);
    }
    return deepest;
}

SPX_INLINE bool looks_like_copies(focus_setup setup, INPUT totals, INPUT excess, int distance,
                                  int row, float height) {
    float band = 0, breadth = 0;
    SPX_UNROLL_16
    for (int strip = 0; strip <= 2 * HALF_STRIPS; strip++) {
        band += totals[STRIP_SUMS + strip * STRIP_FLOATS + STRIP_BAND];
        breadth += totals[STRIP_SUMS + strip * STRIP_FLOATS + STRIP_BREADTH];
    }
    return height > FAINTEST_COPY * band &&
           (float)distance * sqrt(breadth / band) > FEWEST_FRINGES &&
           deepest_trough(setup, excess, distance, row) < DEEPEST_TROUGH * height;
}

/* A single thread runs this loop, so it is written such that no load waits for the one before. */
SPX_INLINE int highest_block(focus_setup setup, INPUT blocks) {
    float highest = blocks[BLOCK_HEIGHT];
    int best = 0;
    SPX_UNROLL_16
    for (int block = 1; block < setup.span / BLOCK; block++) {
        const float height = blocks[block * BLOCK_FLOATS + BLOCK_HEIGHT];
        best = height > highest ? block : best;
        highest = greater(height, highest);
    }
    return best;
}

SPX_INLINE void report_peak(place at, focus_setup setup, INPUT totals, INPUT rows, INPUT levelled,
                            INPUT excess, INPUT blocks, OUTPUT found) {
    INPUT best = blocks + highest_block(setup, blocks + at.x) * BLOCK_FLOATS;
    const int pitch = levelled_pitch(setup);
    int u = clamp_int((int)best[BLOCK_DISTANCE], FIT_REACH + 1, setup.span);
    int row = clamp_int((int)best[BLOCK_ROW], 1, ROWS - 2);
    const float height = best[BLOCK_HEIGHT], score = height / spread_around(setup, blocks, u);

    /* The slope of the median can put the greatest excess one step beside the true maximum. */
    INPUT peak = levelled + row * pitch + MEDIAN_REACH + u;
    u += (peak[1] > peak[0]) - (peak[-1] > peak[0]);
    peak = levelled + row * pitch + MEDIAN_REACH + u;
    row = clamp_int(row + (peak[pitch] > peak[0]) - (peak[-pitch] > peak[0]), 1, ROWS - 2);
    peak = levelled + row * pitch + MEDIAN_REACH + u;
    const float along = offset_to_maximum(peak), rise = peak[0] - peak[-pitch],
                fall = peak[0] - peak[pitch];
    /* If there is no maximum across the rows, the peak lies beyond them. */
    const float across = rise + fall > 0 ? 0.5F * (rise - fall) / (rise + fall) : NAN;
    const float distance =
        sqrt(power_of(phasor_of((float)u + along, (float)(row - TILT) + across)));

    const bool stands_out = score > setup.least_score && 2 * totals[WHITE_COUNT] < setup.sampled;
    const bool is_inside = fabs(along) < 1 && fabs(across) < 1 &&
                           distance > setup.range[0] + 0.5F && distance < setup.range[1] - 0.5F;
    const bool is_plausible =
        !setup.is_cepstrum ||
        (looks_like_copies(setup, totals, excess, u, row, height) &&
         (!is_inside ||
          fabs(offset_to_maximum(rows + wrapped_index(setup, u, row)) - along) < FARTHEST_PUSH));
    const bool is_finite = poison_of(totals[NOISE_SUM] + rows[0]) == 0;
    const unsigned flag = !(stands_out && is_plausible && is_finite) ? FOCUS_NO_SIGNAL
                          : !is_inside                               ? FOCUS_OUT_OF_RANGE
                                                                     : 0;
    found[FOUND_DISTANCE] = flag ? NAN : distance;
    found[FOUND_SCORE] = !is_finite ? NAN : score > 0 ? score : 0;
    found[FOUND_FLAG] = (float)flag;
    found[FOUND_ROW] = (float)row;
}

SPX_INLINE void copy_profile(place at, focus_setup setup, INPUT levelled, INPUT found,
                             OUTPUT profile) {
    profile[at.x] = levelled[(int)found[FOUND_ROW] * levelled_pitch(setup) + MEDIAN_REACH + at.x];
}
