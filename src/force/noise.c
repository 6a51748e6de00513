#include "force/noise.h"

/* In metres. Cameras track beads to between a few angstroms and 10 nm, so any noise in that range
 * is taken to be as likely as half or twice of it, and more noise to be ever less likely. */
static const double LEAST_NOISE = 0.25e-9, USUAL_NOISE = 10e-9;

/* The share of beads whose noise is unlike the others', as with dirt or a close neighbour. */
static const double ODD_BEADS = 0.03;

/* What lies within two standard deviations of a normal distribution. */
static const double TWO_SIGMAS = 0.9545;

static double typical_noise(int level) {
    return LEAST_NOISE * exp2(level / 2.0);
}

static double prior_of(int level) {
    return 1 / (1 + squared(typical_noise(level) / USUAL_NOISE));
}

/* The noise at which point `index` takes over from the one before. */
static double edge_of(const axis_fit *fit, int index) {
    return (fit->points[MAX(index - 1, 0)].noise +
            fit->points[MIN(index, NOISE_POINTS - 1)].noise) /
           2;
}

/* The chance of each point's noise, at each level. Most beads are within a factor of 2 of the
 * typical noise: the distribution is log-logistic, with a shape of 3. */
static void find_chances(const axis_fit *fit, double metres,
                         double chances[NOISE_LEVELS][NOISE_POINTS]) {
    for (int point = 0; point < NOISE_POINTS; point++) {
        double at_any_level = 0, priors = 0;
        for (int level = 0; level < NOISE_LEVELS; level++) {
            const double low = pow(edge_of(fit, point) * metres / typical_noise(level), 3);
            const double high = pow(edge_of(fit, point + 1) * metres / typical_noise(level), 3);
            chances[level][point] = (high - low) / ((1 + low) * (1 + high)) + 1e-200;
            at_any_level += prior_of(level) * chances[level][point];
            priors += prior_of(level);
        }
        for (int level = 0; level < NOISE_LEVELS; level++)
            chances[level][point] += ODD_BEADS * at_any_level / priors;
    }
}

/* A fit that is wrong in another way says nothing of the noise. */
static double log_likelihood_of(const axis_fit *fit, const double *chances) {
    if (!fit->is_explained || !fit->has_right_drag || !fit->is_steady)
        return 0;
    double sum = 0;
    for (int point = 0; point < NOISE_POINTS; point++)
        sum += chances[point] * fit->points[point].likelihood;
    return log(sum);
}

void add_to_shared_noise(shared_noise *self, const axis_fit *fit) {
    if (!fit->is_fitted)
        return;
    double chances[NOISE_LEVELS][NOISE_POINTS];
    find_chances(fit, self->metres, chances);
    for (int level = 0; level < NOISE_LEVELS; level++)
        self->log_likelihoods[level] += log_likelihood_of(fit, chances[level]);
}

static void weigh_by_others(const axis_fit *fit, const shared_noise *noise, double *weights) {
    double chances[NOISE_LEVELS][NOISE_POINTS], others[NOISE_LEVELS], greatest = -INFINITY;
    find_chances(fit, noise->metres, chances);
    for (int level = 0; level < NOISE_LEVELS; level++) {
        others[level] = noise->log_likelihoods[level] - log_likelihood_of(fit, chances[level]);
        greatest = fmax(greatest, others[level]);
    }
    for (int level = 0; level < NOISE_LEVELS; level++)
        for (int point = 0; point < NOISE_POINTS; point++)
            weights[point] +=
                prior_of(level) * exp(others[level] - greatest) * chances[level][point];
}

static double share_below(const axis_fit *fit, const double *weights, double log_variance) {
    double share = 0;
    for (int i = 0; i < NOISE_POINTS; i++) {
        const noise_point *point = &fit->points[i];
        share += weights[i] * erfc((point->log_variance - log_variance) / point->spread / M_SQRT2);
    }
    return share / 2;
}

/* Takes the median of the weighted fits, and the range about it that holds most of them. */
static void find_range(const axis_fit *fit, const double *weights, axis_estimate *estimate) {
    enum { HALVINGS = 28, REACH = 32 };
    double middle = log(fit->variance), radius = REACH;
    for (int i = 0; i < HALVINGS; i++)
        middle += ldexp(share_below(fit, weights, middle) < 0.5 ? REACH : -REACH, -i);
    for (int i = 1; i < HALVINGS; i++) {
        const double within =
            share_below(fit, weights, middle + radius) - share_below(fit, weights, middle - radius);
        radius += ldexp(within < TWO_SIGMAS ? REACH : -REACH, -i);
    }
    estimate->log_variance = middle;
    estimate->spread = radius / 2;
}

axis_estimate estimate_axis(const axis_fit *fit, const shared_noise *noise) {
    double weights[NOISE_POINTS] = {0}, total = 0;
    if (noise)
        weigh_by_others(fit, noise, weights);
    for (int i = 0; i < NOISE_POINTS; i++) {
        if (!noise)
            weights[i] = squared(edge_of(fit, i + 1)) - squared(edge_of(fit, i));
        weights[i] *= fit->points[i].likelihood;
        total += weights[i];
    }
    axis_estimate estimate = {0};
    for (int i = 0; i < NOISE_POINTS; i++) {
        weights[i] /= total;
        estimate.noise += weights[i] * fit->points[i].noise;
        estimate.diffusion += weights[i] * fit->points[i].diffusion;
        estimate.span += weights[i] * log(fit->points[i].span + 1e-100);
    }
    estimate.span = exp(estimate.span);
    find_range(fit, weights, &estimate);
    /* A fit that is poor, but not poor enough to be flagged, is less certain than it says. */
    estimate.spread *= fit->excess > 2 ? sqrt(fit->misfit) : 1;
    estimate.spread = hypot(estimate.spread, fit->drag_pull);
    return estimate;
}
