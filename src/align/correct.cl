/* The stages that correct raw frames for dark level, gain, missing pixels and hot pixels, and that
 * measure the detector's fixed pattern. */

SPX_INLINE int pixel_at(place at, frame_setup setup) {
    return at.y * setup.width + at.x;
}

SPX_INLINE void clear(place at, frame_setup setup, OUTPUT values) {
    values[pixel_at(at, setup)] = 0;
}

SPX_INLINE void add_scaled(place at, frame_setup setup, INPUT values, OUTPUT sum) {
    sum[pixel_at(at, setup)] += setup.factor * values[pixel_at(at, setup)];
}

SPX_INLINE void load_frame(place at, frame_setup setup, PIXELS pixels, OUTPUT frame, float *sum) {
    const float value = read_pixel(pixels, setup.input, at.x, at.y);
    frame[pixel_at(at, setup)] = value;
    *sum += value;
}

SPX_INLINE void calibrate(place at, frame_setup setup, INPUT dark, INPUT gain, OUTPUT frame,
                          float *sum) {
    const int i = pixel_at(at, setup);
    const float value = (frame[i] - dark[i]) * gain[i];
    frame[i] = value;
    *sum += value;
}

/* A gap is a pixel that is NaN. This counts those of each column, and then of each row. */
SPX_INLINE void count_gaps(place at, frame_setup setup, INPUT frame, OUTPUT counts) {
    const bool is_column = at.x < setup.width;
    const int x = is_column ? at.x : at.z, y = is_column ? at.z : at.x - setup.width;
    const bool is_inside = (x < setup.width) & (y < setup.height);
    const float value = is_inside ? frame[y * setup.width + x] : 0;
    counts[at.x] = (at.z == 0 ? 0 : counts[at.x]) + (value != value ? 1.0F : 0.0F);
}

/* Marks the gaps with 1, and gives the sum and the count of the other pixels. */
SPX_INLINE void mark_gaps(place at, frame_setup setup, INPUT frame, OUTPUT gaps, float *sums) {
    const float value = frame[pixel_at(at, setup)];
    const bool is_gap = value != value;
    gaps[pixel_at(at, setup)] = is_gap ? 1.0F : 0.0F;
    sums[0] += is_gap ? 0 : value;
    sums[1] += is_gap ? 0.0F : 1.0F;
}

/* Adds a frame to the sum of its half of the chunk, and its squared change from the frame before to
 * `changes`. That measures each pixel's noise without the cancellation that a sum of squared values
 * would suffer. */
SPX_INLINE void tally(place at, frame_setup setup, INPUT frame, INPUT before, OUTPUT half_sum,
                      OUTPUT changes) {
    const int i = pixel_at(at, setup);
    const float change = frame[i] - before[i], squares = changes[i] + change * change;
    half_sum[i] += frame[i];
    changes[i] = squares;
}

SPX_INLINE int mirrored(int index, int length) {
    return index < 0 ? -index : index < length ? index : 2 * length - 2 - index;
}

/* The sum of all frames, with a mirrored border of one pixel. */
SPX_INLINE void frame_total(place at, frame_setup setup, INPUT early, INPUT late, OUTPUT total) {
    const int i = mirrored(at.y - 1, setup.height) * setup.width + mirrored(at.x - 1, setup.width);
    total[at.y * (setup.width + 2) + at.x] = early[i] + late[i];
}

/* Returns how far a pixel lies above the median of its 8 neighbours, and gives their range without
 * the highest and the lowest. */
SPX_INLINE float excess_of(place at, frame_setup setup, INPUT total, float *range) {
    const int pitch = setup.width + 2;
    INPUT centre = total + (at.y + 1) * pitch + 1;
    float around[8];
    SPX_UNROLL
    for (int k = 0; k < 8; k++)
        around[k] = centre[at.x + ((k + k / 4) / 3 - 1) * pitch + (k + k / 4) % 3 - 1];
    const float median = median_of_8(around, 255);
    SPX_UNROLL
    for (int pass = 0; pass < 2; pass++) {
        SPX_UNROLL
        for (int k = 0; k < 7; k++)
            put_in_order(around, k, k + 1);
        SPX_UNROLL
        for (int k = 5; k >= 0; k--)
            put_in_order(around, k, k + 1);
    }
    *range = around[6] - around[1];
    return centre[at.x] - median;
}

SPX_INLINE void measure_excess(place at, frame_setup setup, INPUT total, float *sum) {
    float range;
    *sum += fabs(excess_of(at, setup, total, &range));
}

SPX_INLINE float median_of_4(float a, float b, float c, float d) {
    return 0.5F * (greater(lesser(a, b), lesser(c, d)) + lesser(greater(a, b), greater(c, d)));
}

/* How far the neighbours that share an edge with a pixel lie above those that share a corner. */
SPX_INLINE float spill_of(place at, frame_setup setup, INPUT total) {
    INPUT above = total + at.y * (setup.width + 2) + at.x;
    INPUT beside = above + setup.width + 2;
    INPUT below = beside + setup.width + 2;
    return median_of_4(above[1], beside[0], beside[2], below[1]) -
           median_of_4(above[0], above[2], below[0], below[2]);
}

/* A hot or dead pixel must stand out in three ways: from the whole image; from the range of its
 * neighbours, unlike a sharp feature; and from its own noise, unlike a few stray counts. A hot
 * pixel must also not spill into its neighbours, as light does. A spot focused to a standard
 * deviation of 0.4 px still gives them 4% of its peak, and one of 1/3 px gives 1%, so the limit is
 * 0.5% plus an allowance for noise. */
SPX_INLINE void mark_defects(place at, frame_setup setup, INPUT total, INPUT changes, INPUT gain,
                             OUTPUT defects, float *sums) {
    const int i = pixel_at(at, setup);
    float range;
    const float excess = excess_of(at, setup, total, &range), spill = spill_of(at, setup, total);
    const float variance = changes[i] * (float)setup.frames / (float)(2 * setup.frames - 2);
    const float least = greater(greater(5 * range, 4 * sqrt(variance)), setup.threshold);
    const bool is_suspect = excess > least, is_dead = -excess > least;
    const bool is_hot = is_suspect & (spill < 0.005F * excess + setup.least_spill);
    const float is_defect = is_hot | is_dead | (setup.has_gain & (gain[i] == 0)) ? 1.0F : 0.0F;
    defects[i] = is_defect;
    sums[DEFECTS] += is_defect;
    sums[SUSPECTS] += is_suspect ? 1.0F : 0.0F;
    sums[SUSPECT_EXCESS] += is_suspect ? excess : 0;
    sums[SUSPECT_SPILL] += is_suspect ? spill : 0;
    sums[SUSPECT_SPILL_SHARE] += is_suspect ? spill / excess : 0;
}

/* Replaces a defect with the mean of the nearest good pixels, or with the frame's mean if there are
 * none within 3 px. */
SPX_INLINE void repair(place at, frame_setup setup, INPUT defects, OUTPUT frame) {
    if (defects[pixel_at(at, setup)] == 0)
        return;
    float sum = 0, count = 0;
    for (int reach = 1; reach <= 3 && count == 0; reach++) {
        for (int y = at.y - reach; y <= at.y + reach; y++) {
            for (int x = at.x - reach; x <= at.x + reach; x++) {
                const int i = mirrored(y, setup.height) * setup.width + mirrored(x, setup.width);
                if (defects[i] == 0) {
                    sum += frame[i];
                    count++;
                }
            }
        }
    }
    frame[pixel_at(at, setup)] = count > 0 ? sum / count : setup.level;
}

SPX_INLINE float fourth_difference(float a, float b, float c, float d, float e) {
    return (a - b) + (e - d) + 3 * ((c - b) + (c - d));
}

/* A filter that passes frequencies near half a cycle a pixel along both axes, where optics leave no
 * signal. The division by 70 lets white noise keep its variance. */
SPX_INLINE float finest_detail(place at, frame_setup setup, INPUT image) {
    float rows[5];
    SPX_UNROLL
    for (int k = 0; k < 5; k++) {
        INPUT row = image + (at.y + k) * setup.width + at.x;
        rows[k] = fourth_difference(row[0], row[1], row[2], row[3], row[4]);
    }
    return fourth_difference(rows[0], rows[1], rows[2], rows[3], rows[4]) / 70;
}

SPX_INLINE void shared_detail(place at, frame_setup setup, INPUT early, INPUT late, float *sum) {
    *sum += finest_detail(at, setup, early) * finest_detail(at, setup, late);
}

SPX_INLINE void add_halves(place at, frame_setup setup, INPUT early, INPUT late, OUTPUT sum) {
    const int i = pixel_at(at, setup);
    sum[i] += early[i] + late[i];
}
