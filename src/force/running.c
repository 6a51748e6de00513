/* The running estimate: F = kT L / var(x) (Strick and others 1996), for a bead whose motion the
 * exposure has blurred (Wong and Halvorsen 2006). The blur depends on how fast the bead relaxes.
 * That is known both from its drag and from how one frame's position correlates with the next, and
 * the two are combined. */
#include "base/brownian.h"
#include "force/options.h"

enum { FIRST_X, LAST_X, SUM_X, SUM_XX, SUM_T, SUM_TT, SUM_TX, SUM_Z, SUM_STEP, SUM_STEP_SQUARED };
/* The fit tries RATES relaxation rates, evenly spaced in their logarithm. */
enum { RATES = 2000 };

static const double GREATEST_MISFIT = 36; /* chi squared, which is 6 standard deviations */

void spx_force_add(spx_force_sums *sums, int64_t frame, double sideways, double z) {
    double *sum = sums->sums;
    if (sums->frames++ == 0) {
        sums->first_frame = frame;
        sum[FIRST_X] = sideways;
    } else if (frame == sums->last_frame + 1) {
        sums->steps++;
        sum[SUM_STEP] += sideways - sum[LAST_X];
        sum[SUM_STEP_SQUARED] += pow(sideways - sum[LAST_X], 2);
    }
    const double x = sideways - sum[FIRST_X], t = (double)(frame - sums->first_frame);
    sums->last_frame = frame;
    sum[LAST_X] = sideways;
    sum[SUM_X] += x;
    sum[SUM_XX] += x * x;
    sum[SUM_T] += t;
    sum[SUM_TT] += t * t;
    sum[SUM_TX] += t * x;
    sum[SUM_Z] += z;
}

/* A trace's statistics and conditions in SI units, after a steady drift is taken off. */
typedef struct motion {
    double frames, steps;
    double variance, correlation; /* the second is between neighbouring frames */
    double exposure, interval;
    double energy, drag;
} motion;

static void measure_motion(const spx_force_sums *sums, double metres, motion *self) {
    const double *sum = sums->sums, count = (double)sums->frames, steps = (double)sums->steps;
    const double covariance = sum[SUM_TX] - sum[SUM_T] * sum[SUM_X] / count;
    const double drift = covariance / (sum[SUM_TT] - sum[SUM_T] * sum[SUM_T] / count);
    const double variance =
        (sum[SUM_XX] - sum[SUM_X] * sum[SUM_X] / count - drift * covariance) / (count - 2);
    const double step_variance =
        (sum[SUM_STEP_SQUARED] - 2 * drift * sum[SUM_STEP]) / steps + drift * drift;
    self->frames = count;
    self->steps = steps;
    self->variance = variance * metres * metres;
    self->correlation = 1 - step_variance / (2 * variance);
}

/* Returns the expected correlation between neighbouring frames, for a relaxation rate in 1/s. */
static double correlation_at(const motion *self, double rate) {
    const double span = rate * self->exposure, overlap = span > 0 ? -expm1(-span) / span : 1;
    return exp(span - rate * self->interval) * overlap * overlap / blur_of(span);
}

/* Returns chi squared for a bead that relaxes at `rate`. Bartlett's formula gives the noise of the
 * correlation, and 2% of (1 - correlation) is added for what the model leaves out. */
static double misfit_at(const motion *self, double rate) {
    const double stiffness = self->energy * blur_of(rate * self->exposure) / self->variance;
    const double misfit = pow(log(stiffness / rate / self->drag) / DRAG_SPREAD, 2);
    if (isnan(self->interval) || self->steps < LEAST_FRAMES)
        return misfit;
    const double expected = correlation_at(self, rate);
    const double noise = (1 - expected * expected) / self->steps + pow(0.02 * (1 - expected), 2);
    return misfit + pow(self->correlation - expected, 2) / noise;
}

typedef struct relaxation {
    double rate, misfit;      /* at the best fit */
    double blur, blur_spread; /* the spread is that of the logarithm */
} relaxation;

static relaxation fit_relaxation(const motion *self) {
    const double unblurred = self->energy / self->variance / self->drag;
    double rates[RATES], misfits[RATES];
    relaxation best = {unblurred, INFINITY};
    for (int i = 0; i < RATES; i++) {
        rates[i] = unblurred * exp(3 - 12.0 * i / RATES);
        misfits[i] = misfit_at(self, rates[i]);
        if (misfits[i] < best.misfit)
            best = (relaxation){rates[i], misfits[i]};
    }
    double weights = 0, sum = 0, squares = 0;
    for (int i = 0; i < RATES; i++) {
        const double weight = exp((best.misfit - misfits[i]) / 2);
        const double logarithm = log(blur_of(rates[i] * self->exposure));
        weights += weight;
        sum += weight * logarithm;
        squares += weight * logarithm * logarithm;
    }
    best.blur = exp(sum / weights);
    best.blur_spread = sqrt(fmax(squares / weights - pow(sum / weights, 2), 0));
    return best;
}

/* The relative standard deviation of the variance, from frames that are not independent. */
static double variance_spread(const motion *self, double rate) {
    const double next = self->steps < LEAST_FRAMES ? 0 : fmin(fmax(self->correlation, 0), 0.999999);
    const double decay = isnan(self->interval) ? next : fmin(exp(-rate * self->interval), next);
    return sqrt(2 * (1 + 2 * next * next / (1 - decay * decay)) / self->frames);
}

spx_status spx_force_estimate(const spx_force_sums *sums, const spx_force_params *params,
                              double metres, double interval, spx_force_result *result) {
    REQUIRE(sums && params && result && metres > 0 && !(interval <= 0));
    TRY(check_force_params(params, 0, interval));
    *result = (spx_force_result){NAN, NAN, NAN, NAN, NAN, sums->frames, SPX_FLAG_NO_SIGNAL,
                                 NAN, NAN, NAN};
    if (sums->frames < LEAST_FRAMES)
        return SPX_OK;
    const double extension =
        isnan(params->z_surface)
            ? params->tether_length
            : fabs(sums->sums[SUM_Z] / (double)sums->frames - params->z_surface);
    motion trace = {
        .exposure = fmax(params->exposure, 0),
        .interval = interval,
        .energy = BOLTZMANN * params->temperature,
        .drag = expected_drag(params, extension, metres),
    };
    measure_motion(sums, metres, &trace);
    result->extension = extension;
    result->variance = fmax(trace.variance, 0) / (metres * metres);
    if (!(trace.variance > 1e-26 && extension > 0))
        return SPX_OK;

    const relaxation fit = fit_relaxation(&trace);
    const double spread = hypot(variance_spread(&trace, fit.rate), fit.blur_spread);
    const double force = 1e12 * trace.energy * extension * metres * fit.blur / trace.variance;
    const bool is_within_reach = result->variance < extension * extension; /* of its tether */
    const bool in_range = fit.blur >= LEAST_BLUR && force <= GREATEST_FORCE && is_within_reach;
    result->blur = fit.blur;
    result->flag = (in_range ? 0U : SPX_FLAG_OUT_OF_RANGE) |
                   (spread > GREATEST_SPREAD ? SPX_FLAG_NOT_CONVERGED : 0U) |
                   (fit.misfit > GREATEST_MISFIT && params->exposure > 0 ? SPX_FLAG_OUTLIER : 0U);
    if (in_range) {
        result->force = force;
        result->uncertainty = result->force * spread;
    }
    return SPX_OK;
}
