/* Routines on a few numbers, which kernels and the host both compile. */
#ifndef SUBPIX_DSP_SCALAR_H
#define SUBPIX_DSP_SCALAR_H

/* Unlike fmin() and fmax(), these are one instruction everywhere. */
SPX_INLINE float lesser(float a, float b) {
    return a < b ? a : b;
}

SPX_INLINE float greater(float a, float b) {
    return a > b ? a : b;
}

SPX_INLINE float clamp_float(float value, float low, float high) {
    return lesser(greater(value, low), high);
}

SPX_INLINE int clamp_int(int value, int low, int high) {
    return value < low ? low : value > high ? high : value;
}

/* Returns the position of the peak of a Gaussian through three positive samples, from -1 to 1 about
 * the middle one (Willert and Gharib 1991). */
SPX_INLINE float gaussian_maximum(float before, float middle, float after) {
    const float rise = log(middle / before), fall = log(middle / after);
    return rise + fall > 0 ? clamp_float(0.5F * (rise - fall) / (rise + fall), -1, 1) : 0;
}

/* Weights of the samples at -1, 0, 1 and 2 for the point `f` in [0, 1], by cubic convolution with
 * parameter `a` (Keys 1981). A macro, so that it serves vectors too. */
#define CUBIC_WEIGHTS(weights, f, a)                                                               \
    do {                                                                                           \
        (weights)[1] = (f) - (f) * (f); /* until the last line */                                  \
        (weights)[3] = (a) * (f) * (weights)[1];                                                   \
        (weights)[0] = (a) * (weights)[1] - (weights)[3];                                          \
        (weights)[2] = (f) + (weights)[1] * ((2 + (a)) * (f) - (1 + (a)));                         \
        (weights)[1] = (1 - (a) * (weights)[1]) - (weights)[2];                                    \
    } while (0)

/* `count` should be a constant. */
SPX_INLINE float dot_product(const float *weights, const float *values, int count) {
    float sum = weights[0] * values[0];
    SPX_UNROLL
    for (int i = 1; i < count; i++)
        sum += weights[i] * values[i];
    return sum;
}

SPX_INLINE void put_in_order(float *values, int i, int j) {
    const float low = lesser(values[i], values[j]);
    values[j] = greater(values[i], values[j]);
    values[i] = low;
}

/* The median of those of 8 values whose bit is set in `present`, which is not 0. Absent ones
 * become +inf and -inf in turn, which leaves the median in the middle of Batcher's network. */
SPX_INLINE float median_of_8(const float *values, unsigned present) {
    float sorted[8];
    float filler = INFINITY;
    SPX_UNROLL
    for (int i = 0; i < 8; i++) {
        const bool is_present = (present >> i) & 1;
        sorted[i] = is_present ? values[i] : filler;
        filler = is_present ? filler : -filler;
    }
    SPX_UNROLL
    for (int four = 0; four < 8; four += 4) {
        put_in_order(sorted, four, four + 1);
        put_in_order(sorted, four + 2, four + 3);
        put_in_order(sorted, four, four + 2);
        put_in_order(sorted, four + 1, four + 3);
        put_in_order(sorted, four + 1, four + 2);
    }
    SPX_UNROLL
    for (int i = 0; i < 4; i++)
        put_in_order(sorted, i, i + 4);
    put_in_order(sorted, 2, 4);
    put_in_order(sorted, 3, 5);
    put_in_order(sorted, 3, 4);
    return filler > 0 ? 0.5F * (sorted[3] + sorted[4]) : sorted[3];
}

#endif
