/* Finds the peak in the middle rows of the second transform, and gives its distance in px, its
 * score and a flag. The first four limits below were chosen by trial on blurred photographs, and
 * have not been tried on real two-lamp images. */

/* A peak must imply a second copy at least this bright, relative to the first. */
#define FAINTEST_COPY 0.15F
/* The distance times the RMS frequency of the signal must reach this. Closer copies lie within the
 * blur, and cannot be told from one. */
#define FEWEST_FRINGES 0.6F
/* A peak with a trough this deep, relative to its height, is a harmonic or side lobe of another. */
#define DEEPEST_TROUGH 0.7F
/* A peak is rejected if subtracting the background moved it by so many px. */
#define FARTHEST_PUSH 0.5F
/* A peak is in doubt if another, which is not the specimen's, is this high relative to it. */
#define HIGHEST_RIVAL 0.8F

/* A frame is crowded if the specimen has a peak this high, relative to that of the copies. Their
 * own third harmonic has at most a third. Periods and copies then mix, and give lesser peaks at the
 * sums and differences of their distances. The limits after it, chosen on drawn lattices, reject
 * those. */
#define CROWDING_HEIGHT 0.35F
/* The specimen's peak may be at most this high, relative to that of the copies. */
#define HIGHEST_REPEAT 1.8F
/* The trough at twice the distance must be this deep, relative to the peak. */
#define SHALLOWEST_DOUBLE 0.05F
/* The small difference between the distance and a period gives the highest of those peaks. */
enum { NEAREST_IN_CROWD = 12 };
/* A trough that is deeper so many px to one side is half as far off, and its peak a quarter. */
enum { TROUGH_SLACK = 4 };
/* A block with this many times the typical square holds a peak, and not noise. */
#define BUSIEST_NOISE 4.0F

/* The px on each side of a peak that its fit reads, and in which a trough is looked for. */
enum { FIT_REACH = 3, TROUGH_REACH = 6 };

SPX_INLINE void search_blocks(place at, focus_setup setup, INPUT excess, INPUT peaks,
                              OUTPUT blocks) {
    float height = 0, repeat = 0, squares = 0;
    int distance = 0, best_row = TILT;
    SPX_UNROLL_16
    for (int v = -SEARCHED_TILT; v <= SEARCHED_TILT; v++) {
        SPX_UNROLL
        for (int i = 0; i < BLOCK; i++) {
            const int u = at.x * BLOCK + i;
            const float value = excess_at(setup, excess, u, v);
            const float peak = peaks[(v + SEARCHED_TILT) * setup.span + u];
            squares += value * value;
            repeat = greater(repeat, -peak);
            if (peak > height) {
                height = peak;
                distance = u;
                best_row = v + TILT;
            }
        }
    }
    OUTPUT own = blocks + at.x * BLOCK_FLOATS;
    own[BLOCK_HEIGHT] = height;
    own[BLOCK_DISTANCE] = (float)distance;
    own[BLOCK_ROW] = (float)best_row;
    own[BLOCK_SQUARES] = squares / (BLOCK * SEARCHED_ROWS);
    own[BLOCK_REPEAT] = repeat;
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

/* Whether a block lies away from the peak and its harmonics. */
SPX_INLINE bool is_clear_of(focus_setup setup, int block, int distance) {
    const float margin = setup.span < 16 * BLOCK ? BLOCK - 1 : BLOCK + 2; /* some must be left */
    const float middle = (float)(block * BLOCK) + (BLOCK - 1) / 2.0F;
    bool clear = true;
    for (int harmonic = 1; harmonic <= 3; harmonic++)
        clear = clear && fabs(middle - (float)(harmonic * distance)) > margin;
    return clear;
}

/* The geometric mean of the clear blocks' squares, which the specimen's peaks hardly raise. */
SPX_INLINE float typical_square(focus_setup setup, INPUT blocks, int distance) {
    const float least = 1e-30F;
    float logarithms = 0, count = 0;
    for (int block = 1; block < setup.span / BLOCK; block++) {
        const float own = greater(blocks[block * BLOCK_FLOATS + BLOCK_SQUARES], least);
        const bool clear = is_clear_of(setup, block, distance);
        logarithms += clear ? logarithm(own) : 0;
        count += (float)clear;
    }
    return exp(logarithms / count);
}

/* Returns the RMS excess away from the centre, the peak and its harmonics, which is the score's
 * noise. In a crowded frame, the specimen's peaks are left out too. */
SPX_INLINE float spread_around(focus_setup setup, INPUT blocks, int distance, bool is_crowded) {
    const float most =
        is_crowded ? BUSIEST_NOISE * typical_square(setup, blocks, distance) : INFINITY;
    float squares = 0, count = 0;
    SPX_UNROLL_16
    for (int block = 1; block < setup.span / BLOCK; block++) {
        const float own = blocks[block * BLOCK_FLOATS + BLOCK_SQUARES];
        const bool clear = is_clear_of(setup, block, distance) && !(own > most);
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
            -excess[row * setup.reach + clamp_int(distance + k, nearest, distance + TROUGH_REACH)]);
    for (int harmonic = 3; harmonic <= 7; harmonic += 2) {
        const float share = 1 - 1 / (float)harmonic;
        const int u = (int)nearest_whole(share * (float)distance);
        const int v = (int)nearest_whole(share * (float)(row - TILT));
        deepest = greater(deepest, -excess_at(setup, excess, u, v));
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

/* A peak that merges with one of the specimen's is pulled aside, and its trough is not. So the
 * trough must be deepest at twice the distance. */
SPX_INLINE bool stands_out_of_crowd(focus_setup setup, INPUT excess, float u, int v, float height,
                                    float repeat) {
    const int twice = (int)nearest_whole(2 * u);
    const float depth = -excess_at(setup, excess, twice, 2 * v);
    const float beside = -lesser(excess_at(setup, excess, twice - TROUGH_SLACK, 2 * v),
                                 excess_at(setup, excess, twice + TROUGH_SLACK, 2 * v));
    return u >= NEAREST_IN_CROWD && repeat < HIGHEST_REPEAT * height &&
           depth > greater(SHALLOWEST_DOUBLE * height, beside);
}

typedef struct peak_ranking {
    int block;           /* with the highest peak that is not the specimen's */
    float rival, repeat; /* the heights of the next such peak, and of the specimen's highest */
} peak_ranking;

/* A single thread runs this loop, so it is written such that no load waits for the one before. */
SPX_INLINE peak_ranking rank_blocks(focus_setup setup, INPUT blocks) {
    peak_ranking found = {0, 0, 0};
    float highest = 0;
    SPX_UNROLL_16
    for (int block = 0; block < setup.span / BLOCK; block++) {
        const float height = blocks[block * BLOCK_FLOATS + BLOCK_HEIGHT];
        found.block = height > highest ? block : found.block;
        found.rival = greater(found.rival, lesser(height, highest));
        found.repeat = greater(found.repeat, blocks[block * BLOCK_FLOATS + BLOCK_REPEAT]);
        highest = greater(height, highest);
    }
    return found;
}

SPX_INLINE int searched_row(int row) {
    return clamp_int(row, TILT - SEARCHED_TILT, TILT + SEARCHED_TILT);
}

SPX_INLINE void report_peak(place at, focus_setup setup, INPUT totals, INPUT rows, INPUT levelled,
                            INPUT excess, INPUT blocks, OUTPUT found) {
    const peak_ranking ranking = rank_blocks(setup, blocks + at.x);
    INPUT best = blocks + ranking.block * BLOCK_FLOATS;
    const int pitch = levelled_pitch(setup);
    int u = clamp_int((int)best[BLOCK_DISTANCE], FIT_REACH + 1, setup.span);
    int row = searched_row((int)best[BLOCK_ROW]);
    const float height = best[BLOCK_HEIGHT];
    const bool is_crowded = ranking.repeat > CROWDING_HEIGHT * height;
    const float score = height / spread_around(setup, blocks, u, is_crowded);

    /* The slope of the median can put the greatest excess one step beside the true maximum. */
    INPUT peak = levelled + row * pitch + MEDIAN_REACH + u;
    u += (peak[1] > peak[0]) - (peak[-1] > peak[0]);
    peak = levelled + row * pitch + MEDIAN_REACH + u;
    row = searched_row(row + (peak[pitch] > peak[0]) - (peak[-pitch] > peak[0]));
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
    const bool is_unique =
        ranking.rival < HIGHEST_RIVAL * height &&
        (!is_crowded || !is_inside ||
         stands_out_of_crowd(setup, excess, (float)u + along, row - TILT, height, ranking.repeat));
    const bool is_plausible =
        !setup.is_cepstrum ||
        (looks_like_copies(setup, totals, excess, u, row, height) && is_unique &&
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
