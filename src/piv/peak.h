/* From a window's correlation peak to its vector, for kernels and the host. */
#ifndef SUBPIX_PIV_PEAK_H
#define SUBPIX_PIV_PEAK_H

#include "dsp/scalar.h"
#include "piv/field.h"

/* Heights are correlation coefficients. A peak is a point above its 8 neighbours on the periodic
 * plane; of two equal neighbours, the first in reading order counts. */
typedef struct piv_peak {
    int column, row; /* the displacement, modulo the window */
    float height, left, right, above, below;
    float runner_up; /* the height of the next peak, or -inf */
} piv_peak;

/* The sum of squares about the mean, or 0 if the window holds nothing to correlate: under a
 * quarter of its pixels, or no more contrast than rounding leaves on its level. `sum` and `squares`
 * are of the `count` finite pixels less `level`, which is close to their mean. */
SPX_INLINE float window_energy(float count, float level, float sum, float squares, int area) {
    const float energy = squares - sum * (sum / count), rounding = 1e-6F * level;
    const bool usable = 4 * count >= (float)area && energy > count * rounding * rounding &&
                        energy > 1e-30F && energy < 1e30F;
    return usable ? energy : 0;
}

/* The lift keeps the logarithm of a noisy flank from swinging the fit, so it grows with the share
 * of the windows that does not match, by their correlation `height`. */
SPX_INLINE float lifted_summit(int whole, float before, float middle, float after, float height) {
    const float lift = clamp_float(2 * (1 - height) / height, 0.2F, 4), least = 1e-3F;
    return (float)whole + gaussian_summit(greater(before + lift, least),
                                          greater(middle + lift, least),
                                          greater(after + lift, least));
}

/* The displacement along one axis. Unwarped windows share less as it grows, which would pull the
 * peak towards zero (Westerweel 1997). */
SPX_INLINE float fit_axis(int whole, float before, float middle, float after, int window,
                          bool unwarped) {
    const float at = (float)whole, loss = unwarped ? 1.0F / (float)window : 0;
    return lifted_summit(whole, before / (1 - loss * fabs(at - 1)), middle / (1 - loss * fabs(at)),
                         after / (1 - loss * fabs(at + 1)), middle);
}

/* Stores the vector of window `index`. The first pass has no predictor to add. */
SPX_INLINE void store_peak(const float *fitted, float height, float runner_up, bool in_range,
                           piv_grid grid, int index, bool is_first,
                           SPX_GLOBAL const float *predictor, SPX_GLOBAL float *raw) {
    const float least_runner_up = 1e-3F;
    piv_vector vector = {NAN, NAN, FLAG_NO_SIGNAL, NAN, NAN};
    if (height > 0) {
        vector.u = fitted[0] + (is_first ? 0 : plane_of(predictor, grid, PLANE_U)[index]);
        vector.v = fitted[1] + (is_first ? 0 : plane_of(predictor, grid, PLANE_V)[index]);
        vector.flag = in_range ? 0 : FLAG_OUT_OF_RANGE;
        vector.correlation = lesser(height, 1);
        vector.ratio = greater(vector.correlation / greater(runner_up, least_runner_up), 1);
    }
    store_vector(raw, grid, index, vector);
}

/* The same from the periodic plane of a square window. */
SPX_INLINE void store_measurement(piv_peak peak, piv_grid grid, int index, bool is_first,
                                  SPX_GLOBAL const float *predictor, SPX_GLOBAL float *raw) {
    const int window = grid.window[0], reach = window / 2;
    const int x = peak.column < reach ? peak.column : peak.column - window;
    const int y = peak.row < reach ? peak.row : peak.row - window;
    const float fitted[2] = {fit_axis(x, peak.left, peak.height, peak.right, window, is_first),
                             fit_axis(y, peak.above, peak.height, peak.below, window, is_first)};
    const bool in_range = x > 1 - reach && x < reach - 1 && y > 1 - reach && y < reach - 1;
    store_peak(fitted, peak.height, peak.runner_up, in_range, grid, index, is_first, predictor,
               raw);
}

#endif
