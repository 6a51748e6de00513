#include "piv/shape.h"

#include <string.h>

#include "dsp/fft_size.h"
#include "subpix/piv.h"

_Static_assert(TABLE_LENGTH >= SPX_PIV_MAX_WINDOW, "a table has a value for each pixel");

/* Returns the weight of a pixel along one axis of a window. SPX_WEIGHT_LFC is the weighting of
 * Nogueira, Lecuona and Rodriguez (1999). */
static double weight_at(int weighting, int pixel, int window) {
    const double offset = (pixel + 0.5) / window - 0.5;
    return weighting == SPX_WEIGHT_GAUSSIAN ? exp(-8 * offset * offset)
           : weighting == SPX_WEIGHT_LFC    ? 3 * pow(1 - 2 * fabs(offset), 2)
                                            : 1;
}

static double sum_of_powers(int weighting, int window, int power) {
    double sum = 0;
    for (int pixel = 0; pixel < window; pixel++)
        sum += pow(weight_at(weighting, pixel, window), power);
    return sum;
}

/* Returns the shortest side of a fused plane that holds `length`: a power of 2, or 3 times one. */
static int fused_length(int length) {
    int power = 8;
    while (power < length)
        power *= 2;
    return power / 4 * 3 >= length && power > 8 ? power / 4 * 3 : power;
}

window_shape shape_windows(const int window[2], int weighting, const int search[2],
                           bool is_direct) {
    window_shape shape = plain_shape(window[0], window[1]);
    int needed[2];
    for (int axis = 0; axis < 2; axis++) {
        if (search[axis])
            shape.reach[axis] = MIN(search[axis], shape.full_reach[axis]);
        needed[axis] = window[axis] + (is_direct ? shape.reach[axis] + 1 : 0);
    }
    const bool fuses = MAX(needed[0], needed[1]) <= LARGEST_FUSED_PLANE;
    shape.weight_sum = shape.weight_squares = 1;
    for (int axis = 0; axis < 2; axis++) {
        const int plane = shape.plane[axis] =
            (fuses ? fused_length : quick_fft_length)(needed[axis]);
        const double squares = sum_of_powers(weighting, window[axis], 2);
        shape.is_tapered |= weighting || plane > window[axis];
        shape.is_limited |= shape.reach[axis] < shape.full_reach[axis] || plane > window[axis];
        shape.weight_sum *= (float)sum_of_powers(weighting, window[axis], 1);
        shape.weight_squares *= (float)squares;
        /* Weights and padding concentrate a correlation's noise near lag 0. */
        shape.noise_gain *=
            (float)(plane * sum_of_powers(weighting, window[axis], 4) / (squares * squares));
    }
    return shape;
}

void make_window_tables(const int window[2], int weighting, const window_shape *shape,
                        float tables[WINDOW_TABLES * TABLE_LENGTH]) {
    memset(tables, 0, sizeof(float) * WINDOW_TABLES * TABLE_LENGTH);
    for (int axis = 0; axis < 2; axis++) {
        const int length = window[axis];
        float *weights = tables + (TABLE_WEIGHTS + axis) * TABLE_LENGTH;
        float *overlaps = tables + (TABLE_OVERLAPS + axis) * TABLE_LENGTH;
        for (int i = 0; i < length; i++)
            weights[i] = (float)weight_at(weighting, i, length);
        for (int lag = 0; lag < length; lag++)
            for (int i = lag; i < length; i++)
                overlaps[lag] += weights[i] * weights[i - lag];
        for (int lag = length - 1; lag >= 0; lag--)
            overlaps[lag] /= overlaps[0];
    }
    float *spectrum = tables + TABLE_SPECTRUM * TABLE_LENGTH;
    for (int k = 0; k <= shape->plane[0] / 2; k++) {
        double real_part = 0, imaginary_part = 0;
        for (int x = 0; x < window[0]; x++) {
            const double angle = -2 * M_PI * k * x / shape->plane[0];
            real_part += weight_at(weighting, x, window[0]) * cos(angle);
            imaginary_part += weight_at(weighting, x, window[0]) * sin(angle);
        }
        spectrum[k] = (float)real_part;
        spectrum[TABLE_LENGTH + k] = (float)imaginary_part;
    }
}
