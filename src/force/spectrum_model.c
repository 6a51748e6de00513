#include "force/spectrum_model.h"

#include <string.h>

#include "dsp/least_squares.h"
#include "force/options.h"

enum { MOST_ITERATIONS = 60 };

/* A logarithm that the spectrum says nothing of gets this standard deviation, not an infinite one.
 */
static const double WIDEST_SPREAD = 3;

/* A change of chi squared that moves no parameter by more than 3% of its standard deviation. */
static const double CONVERGED = 1e-3;

/* The covariance of the exposures' means is exact for any exposure, and beyond the first step it
 * falls as the bead's own does. For an exposure that fills the step, the spectrum is that of
 * Lansdorp and Saleh (2012, Rev. Sci. Instrum. 83, 025115). */
recorded_motion motion_of(const spectrum *self, const double *values) {
    const double variance = exp(values[LOG_VARIANCE]);
    const double rate = exp(values[LOG_DIFFUSION]) / variance;
    const double span = fmin(self->exposure * rate, self->exposure_diffusion / variance);
    const double overlap = span > 0 ? -expm1(-span) / span : 1;
    return (recorded_motion){
        rate,
        span,
        variance * blur_of(span) + values[NOISE],
        variance * exp(span - rate) * overlap * overlap,
        -expm1(-rate),
        values[DRIFT],
        values[FLICKER],
    };
}

double whitening_gain(const spectrum *self, double versine) {
    return squared(1 - self->whitening) + 2 * self->whitening * versine;
}

double expected_power(const spectrum *self, const recorded_motion *motion, double versine) {
    const double loss = motion->loss;
    const double power =
        motion->variance + motion->drift / (2 * versine) + motion->flicker / sqrt(2 * versine) +
        2 * motion->covariance * (loss - versine) / (loss * loss + 2 * (1 - loss) * versine);
    return fmax(power * whitening_gain(self, versine) * self->coherence + self->leak, 1e-30);
}

/* In standard deviations. */
static double drag_error(const spectrum *self, const double *values) {
    return isnan(self->diffusion)
               ? 0
               : (values[LOG_DIFFUSION] - log(self->diffusion)) / self->diffusion_spread;
}

/* The likelihood of Whittle (1953), in which each term of the transform is normal. */
static double cost_of(const spectrum *self, const double *values) {
    const recorded_motion motion = motion_of(self, values);
    double cost = squared(drag_error(self, values));
    for (const spectrum_bin *bin = self->bins; bin < self->bins + self->bin_count; bin++) {
        const double expected = expected_power(self, &motion, bin->versine);
        cost += bin->count * (bin->power / expected + log(expected));
    }
    return cost;
}

/* Half the cost's expected curvature, which is Fisher's information, and half its slope downhill.
 */
typedef struct slopes {
    double information[PARAMETERS][PARAMETERS], downhill[PARAMETERS];
} slopes;

static slopes slopes_at(const spectrum *self, const double *values) {
    const double nudge = 1e-4;
    const recorded_motion motion = motion_of(self, values);
    recorded_motion nudged[PARAMETERS];
    for (int i = 0; i < PARAMETERS; i++) {
        double moved[PARAMETERS];
        memcpy(moved, values, sizeof moved);
        moved[i] += nudge;
        nudged[i] = motion_of(self, moved);
    }
    slopes found = {0};
    for (const spectrum_bin *bin = self->bins; bin < self->bins + self->bin_count; bin++) {
        const double expected = expected_power(self, &motion, bin->versine);
        double change[PARAMETERS];
        for (int i = 0; i < PARAMETERS; i++) {
            change[i] = (expected_power(self, &nudged[i], bin->versine) / expected - 1) / nudge;
            found.downhill[i] += bin->count / 2 * (bin->power / expected - 1) * change[i];
            for (int j = 0; j <= i; j++)
                found.information[i][j] += bin->count / 2 * change[i] * change[j];
        }
    }
    found.downhill[LOG_DIFFUSION] -= drag_error(self, values) / self->diffusion_spread;
    found.information[LOG_DIFFUSION][LOG_DIFFUSION] +=
        isnan(self->diffusion) ? 0 : 1 / squared(self->diffusion_spread);
    for (int i = LOG_VARIANCE; i <= LOG_DIFFUSION; i++)
        found.information[i][i] += 1 / squared(WIDEST_SPREAD);
    return found;
}

/* Turns `side` into the solution for the varied parameters, and 0 for the others. */
static bool solve(const slopes *at, unsigned varied, double damping, double *side) {
    double matrix[PARAMETERS * PARAMETERS] = {0};
    for (int i = 0; i < PARAMETERS; i++) {
        const bool is_varied = varied >> i & 1;
        for (int j = 0; j < i; j++)
            matrix[i * PARAMETERS + j] = is_varied && varied >> j & 1 ? at->information[i][j] : 0;
        matrix[i * PARAMETERS + i] = is_varied ? at->information[i][i] * (1 + damping) : 1;
        side[i] = is_varied ? side[i] : 0;
    }
    if (!factor_symmetric(matrix, PARAMETERS))
        return false;
    solve_factored(matrix, PARAMETERS, side);
    return true;
}

/* A variance that is 0, and would go below, stays there. */
static bool try_step(const slopes *at, unsigned varied, double damping, double *values) {
    double step[PARAMETERS] = {0};
    for (unsigned tried = 0; tried != varied;) {
        tried = varied;
        memcpy(step, at->downhill, sizeof step);
        if (!solve(at, varied, damping, step))
            return false;
        for (int i = NOISE; i < PARAMETERS; i++)
            varied &= values[i] == 0 && step[i] < 0 ? ~(1U << i) : ~0U;
        if (!varied)
            return false;
    }
    const double longest = fmax(fmax(fabs(step[LOG_VARIANCE]), fabs(step[LOG_DIFFUSION])), 1);
    for (int i = 0; i < PARAMETERS; i++)
        values[i] = fmax(values[i] + step[i] / longest, i < NOISE ? -INFINITY : 0);
    return true;
}

/* Fisher's scoring, with the damping of Levenberg and Marquardt. */
void fit_spectrum(const spectrum *self, unsigned varied, spectrum_fit *fit) {
    fit->cost = cost_of(self, fit->values);
    slopes at = slopes_at(self, fit->values);
    double damping = 1e-6;
    for (int i = 0; i < MOST_ITERATIONS && damping < 1e4; i++) {
        spectrum_fit next = *fit;
        next.cost =
            try_step(&at, varied, damping, next.values) ? cost_of(self, next.values) : INFINITY;
        const double gain = fit->cost - next.cost;
        if (gain > 0) {
            *fit = next;
            at = slopes_at(self, fit->values);
        }
        if (fabs(gain) < CONVERGED)
            break;
        damping = gain > 0 ? damping / 10 : fmax(10 * damping, 1e-3);
    }
    for (int i = 0; i < PARAMETERS; i++) {
        double column[PARAMETERS] = {0};
        column[i] = 1;
        fit->spreads[i] = solve(&at, varied, 1e-8, column) ? sqrt(column[i]) : WIDEST_SPREAD;
    }
}
