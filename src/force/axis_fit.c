#include "force/axis_fit.h"

#include <stdlib.h>

#include "force/cosine_transform.h"
#include "force/options.h"
#include "force/spectrum_model.h"

enum {
    BEAD = 1 << LOG_VARIANCE | 1 << LOG_DIFFUSION,
    WITH_NOISE = 1 << NOISE,
    WITH_DRIFT = 1 << DRIFT,
    WITH_FLICKER = 1 << FLICKER,
};

/* The mean and the straight line have taken the terms before this one. */
enum { FIRST_TERM = 2, MOST_ROUNDS = 8 };

/* Gains in chi squared. Chance gives the first to 1 trace in 250, and a false drift only widens the
 * uncertainty. The others are 2, 3.5 and 5 standard deviations. */
static const double DRIFT_IS_SEEN = 7, DRAG_IS_DISPUTED = 4, DRAG_IS_WRONG = 12.25,
                    BEAD_IS_SEEN = 25;

/* Flicker reaches much further into the bead's frequencies than a walk does, so once there is drift
 * it takes little to allow for it. */
static const double FLICKER_IS_SEEN = 2;

/* Amounts of noise that fit worse than the best by more than this are ruled out. */
static const double UNLIKELY = 20;

/* No real spectrum follows the model more closely than this, however long the trace. */
static const double MODEL_SLACK = 0.03;

/* In standard deviations: of a bin that is a vibration, among a few hundred; of one beside a
 * vibration that belongs to it; and of a bad fit. */
static const double VIBRATION = 4.5, SKIRT = 1, GREATEST_EXCESS = 4;

/* If more of the spectrum is left out, the rest may fit only because it was chosen to. */
static const double MOST_LEFT_OUT = 0.25;

/* A force depends on the drift's unknown law if drift has more than the first share of the bead's
 * power at its corner frequency, or dominates up to the second share of that frequency. The loss of
 * a few terms is no sign of that, and shows in the uncertainty. */
static const double MOST_DRIFT = 0.25, DRIFT_REACH = 0.07, FEW_TERMS = 32;

typedef struct fitting {
    spectrum binned;
    spectrum_fit best;
    unsigned varied;
    double unit; /* of the model's lengths */
    int count, left_out;
    double independence; /* the share of the terms that gaps leave independent */
    double *powers;      /* NaN where one is left out */
    double *versines;
} fitting;

/* What is left after each position is predicted from the one before is nearly white, so gaps and
 * the trace's ends spread little power from one frequency to another. */
static spx_status transform(const swing *motion, fitting *self) {
    int neighbours = 0;
    double sum = 0;
    for (int i = 0; i < self->count; i++) {
        self->powers[i] = motion->values[i + 1] - motion->correlation * motion->values[i];
        sum += isnan(self->powers[i]) ? 0 : self->powers[i];
        neighbours += i && !isnan(self->powers[i] + self->powers[i - 1]);
    }
    for (int i = 0; i < self->count; i++)
        self->powers[i] = isnan(self->powers[i]) ? 0 : self->powers[i] - sum / motion->pairs;
    TRY(cosine_transform(self->powers, self->count));
    self->independence = (double)motion->pairs / self->count;
    for (int i = 0; i < self->count; i++) {
        self->powers[i] = squared(self->powers[i] / self->unit) / self->independence;
        self->versines[i] = 2 * squared(sin(M_PI / 2 * i / self->count));
    }
    self->binned.whitening = motion->correlation;
    self->binned.coherence = neighbours / (motion->pairs - 1.0);
    return SPX_OK;
}

/* A bin spans at most an eighth of its frequency, within which the model is straight. */
static void make_bins(fitting *self) {
    spectrum *binned = &self->binned;
    double total = 0, terms = 0;
    binned->bin_count = 0;
    for (int first = FIRST_TERM, end; first < self->count; first = end) {
        end = MIN(first + 1 + MIN(first / 8, self->count / 96), self->count);
        double count = 0, power = 0, versine = 0;
        for (int i = first; i < end; i++) {
            if (isnan(self->powers[i]))
                continue;
            count++;
            power += self->powers[i];
            versine += self->versines[i];
        }
        if (count > 0)
            binned->bins[binned->bin_count++] = (spectrum_bin){
                first, end, count * self->independence, power / count, versine / count};
        total += power;
        terms += count;
    }
    binned->leak = (1 - binned->coherence) * total / fmax(terms, 1);
}

static void leave_out(fitting *self, int first, int end) {
    for (int i = MAX(first, FIRST_TERM); i < MIN(end, self->count); i++) {
        self->left_out += !isnan(self->powers[i]);
        self->powers[i] = NAN;
    }
}

/* A line, such as a fan's hum, is a term that chance gives to fewer than 1 trace in 300. Its skirts
 * fall with the square of the distance, and faster near zero frequency. */
static void leave_out_lines(fitting *self, const recorded_motion *motion) {
    const double limit = 2 * log(self->count) + 8;
    for (int i = FIRST_TERM, reach = 0; i < self->count; i++) {
        const double ratio =
            self->powers[i] / expected_power(&self->binned, motion, self->versines[i]);
        if (ratio > limit) {
            const int skirt = 2 + (int)fmin(sqrt(ratio), 2.0 * i);
            leave_out(self, i - skirt, i + 1);
            reach = MAX(reach, i + skirt);
        } else if (i <= reach) {
            leave_out(self, i, i + 1);
        }
    }
}

static void leave_out_vibrations(fitting *self, const recorded_motion *motion) {
    const spectrum *binned = &self->binned;
    for (const spectrum_bin *bin = binned->bins; bin < binned->bins + binned->bin_count; bin++) {
        const double ratio = bin->power / expected_power(binned, motion, bin->versine);
        const int width = bin->end - bin->first;
        const double excess = excess_of(ratio, bin->count, MODEL_SLACK);
        if (excess > VIBRATION)
            leave_out(self, bin->first - width, bin->end + width);
        else if (excess > SKIRT && (isnan(self->powers[bin->first - 1]) ||
                                    isnan(self->powers[MIN(bin->end, self->count - 1)])))
            leave_out(self, bin->first, bin->end);
    }
}

/* Smooth drift is no exact random walk, so that model serves only where the rest is stronger. */
static void leave_out_drift(fitting *self, const recorded_motion *motion) {
    recorded_motion still = *motion;
    still.drift = 0;
    int end = FIRST_TERM;
    while (end < self->count && expected_power(&self->binned, motion, self->versines[end]) >
                                    2 * expected_power(&self->binned, &still, self->versines[end]))
        end++;
    leave_out(self, 0, end);
}

/* Starts once from a bead that makes all the motion, and once from a slower one under noise. */
static spectrum_fit first_fit(const spectrum *binned, unsigned varied) {
    const double rate = -log(fmin(fmax(binned->whitening, 0.05), 1 - 1e-9));
    const double noise = (1 - binned->whitening) * 0.8;
    spectrum_fit fits[] = {{{0, log(rate)}}, {{log(1 - noise), log(rate / 8), noise}}};
    for (int i = 0; i < LENGTH(fits); i++)
        fit_spectrum(binned, varied, &fits[i]);
    return fits[fits[1].cost < fits[0].cost];
}

/* Adds a kind of drift to a fit. Strong drift draws the fit far from the bead, so it also starts
 * from a drift that has all of the lowest frequency. */
static spectrum_fit fit_with_drift(const spectrum *binned, unsigned varied, int kind,
                                   spectrum_fit fit) {
    fit_spectrum(binned, varied | 1U << kind, &fit);
    const spectrum_bin *lowest = binned->bins;
    spectrum_fit beneath = {
        {fit.values[LOG_DIFFUSION], fit.values[LOG_DIFFUSION], fit.values[NOISE]}};
    beneath.values[kind] = pow(2 * lowest->versine, kind == DRIFT ? 1 : 0.5) * lowest->power /
                           whitening_gain(binned, lowest->versine);
    fit_spectrum(binned, varied | 1U << kind, &beneath);
    return beneath.cost < fit.cost ? beneath : fit;
}

/* A kind of drift that has been seen stays in the model, even once its frequencies are left out. */
static void fit_bins(fitting *self) {
    make_bins(self);
    const spectrum_fit still = first_fit(&self->binned, BEAD | WITH_NOISE);
    const spectrum_fit walking = fit_with_drift(&self->binned, BEAD | WITH_NOISE, DRIFT, still);
    const spectrum_fit flickering =
        fit_with_drift(&self->binned, BEAD | WITH_NOISE | WITH_DRIFT, FLICKER, walking);
    const bool drifts = still.cost - fmin(walking.cost, flickering.cost + 1) > DRIFT_IS_SEEN;
    if (drifts)
        self->varied |= WITH_DRIFT;
    /* Drift that shows beyond what has been left out may follow any law between the two. */
    if (drifts && (self->left_out > 0 || walking.cost - flickering.cost > FLICKER_IS_SEEN))
        self->varied |= WITH_FLICKER;
    self->best = self->varied & WITH_FLICKER ? flickering
                 : self->varied & WITH_DRIFT ? walking
                                             : still;
}

static bool has_left_out_much(const fitting *self) {
    return self->left_out > MOST_LEFT_OUT * self->count;
}

/* Lines go first, since they distort the fit by which the rest is judged. */
static void fit_what_is_explained(fitting *self) {
    fit_bins(self);
    for (int round = 0; round < MOST_ROUNDS; round++) {
        const recorded_motion motion = motion_of(&self->binned, self->best.values);
        const int before = self->left_out;
        leave_out_lines(self, &motion);
        if (self->left_out == before)
            leave_out_drift(self, &motion);
        if (self->left_out == before)
            leave_out_vibrations(self, &motion);
        if (self->left_out == before || has_left_out_much(self))
            return;
        fit_bins(self);
    }
}

/* The bead's corner frequency counts as at most half of Nyquist's. */
static bool is_drowned(const fitting *self, const recorded_motion *motion) {
    recorded_motion still = *motion;
    still.drift = still.flicker = 0;
    const double corner = fmin(motion->rate, M_PI / 2), versine = 2 * squared(sin(corner / 2));
    return self->binned.bins->first > fmax(DRIFT_REACH * corner / M_PI * self->count, FEW_TERMS) ||
           expected_power(&self->binned, motion, versine) >
               (1 + MOST_DRIFT) * expected_power(&self->binned, &still, versine);
}

/* Compares the fit with the spectrum in bands of half an octave, or less at the top. */
static void judge_fit(const fitting *self, double seconds, axis_fit *result,
                      spx_force_spectrum *shown) {
    const spectrum *binned = &self->binned;
    const spectrum_bin *end = binned->bins + binned->bin_count;
    const recorded_motion motion = motion_of(binned, self->best.values);
    double chi_squared = 0;
    shown->count = 0;
    for (const spectrum_bin *bin = binned->bins; bin < end && shown->count < SPX_FORCE_POINTS;) {
        const double reach = fmin(M_SQRT2 * bin->first, bin->first + self->count / 8.0);
        double count = 0, ratio = 0, versine = 0;
        for (; bin < end && (count < 8 || bin->first < reach); bin++) {
            count += bin->count;
            ratio += bin->count * bin->power / expected_power(binned, &motion, bin->versine);
            versine += bin->count * bin->versine;
        }
        ratio /= count;
        versine /= count;
        chi_squared += squared(excess_of(ratio, count, MODEL_SLACK));
        const double fitted = 2 * seconds * squared(self->unit) *
                              expected_power(binned, &motion, versine) /
                              whitening_gain(binned, versine);
        shown->frequency[shown->count] = (float)(asin(sqrt(versine / 2)) / (M_PI * seconds));
        shown->fitted[shown->count] = (float)fitted;
        shown->measured[shown->count++] = (float)(fitted * ratio);
    }
    const double freedom = MAX(shown->count - 2, 1);
    result->misfit = chi_squared / freedom;
    result->excess = excess_of(result->misfit, freedom, 0);
    result->is_explained =
        result->excess < GREATEST_EXCESS && !has_left_out_much(self) && !is_drowned(self, &motion);
}

static void try_other_models(const fitting *self, axis_fit *result) {
    spectrum any_drag = self->binned;
    any_drag.diffusion = NAN;
    spectrum_fit unbound = self->best, white = {{-60, -60, 1 - any_drag.whitening}};
    fit_spectrum(&any_drag, self->varied, &unbound);
    fit_spectrum(&any_drag, WITH_NOISE | WITH_DRIFT | (self->varied & WITH_FLICKER), &white);
    result->has_right_drag = self->best.cost - unbound.cost < DRAG_IS_WRONG;
    if (self->best.cost - unbound.cost > DRAG_IS_DISPUTED) {
        spectrum looser = self->binned;
        looser.diffusion_spread *= 2;
        spectrum_fit moved = self->best;
        fit_spectrum(&looser, self->varied, &moved);
        result->drag_pull = self->best.values[LOG_VARIANCE] - moved.values[LOG_VARIANCE];
    }
    result->drag_error = log(self->binned.diffusion) - self->best.values[LOG_DIFFUSION];
    result->drag_spread = self->best.spreads[LOG_DIFFUSION];
    result->is_white = white.cost - unbound.cost < BEAD_IS_SEEN;
}

static void fit_with_noise(const fitting *self, double noise, spectrum_fit *fit) {
    fit->values[NOISE] = noise;
    fit_spectrum(&self->binned, self->varied & ~(unsigned)WITH_NOISE, fit);
}

/* The variance of the noise that is just ruled out, below the best (-1) or above it (1). */
static double noise_limit(const fitting *self, double direction) {
    spectrum_fit fit = self->best;
    double reach = fmin(self->best.spreads[NOISE], 0.05);
    for (int i = 0; i < 20 && fit.cost < self->best.cost + UNLIKELY; i++) {
        reach *= 1.5;
        fit_with_noise(self, fmax(self->best.values[NOISE] + direction * reach, 0), &fit);
        if (fit.values[NOISE] == 0)
            break;
    }
    return fit.values[NOISE];
}

static void scan_noise(const fitting *self, noise_point *points) {
    const double low = sqrt(noise_limit(self, -1)), high = sqrt(noise_limit(self, 1));
    spectrum_fit fit = self->best;
    double least = INFINITY;
    for (int i = 0; i < NOISE_POINTS; i++) {
        const double noise = low + (high - low) * i / (NOISE_POINTS - 1);
        fit_with_noise(self, squared(noise), &fit);
        least = fmin(least, fit.cost);
        points[i] = (noise_point){
            noise * self->unit,
            fit.cost,
            fit.values[LOG_VARIANCE] + 2 * log(self->unit),
            fit.spreads[LOG_VARIANCE],
            exp(fit.values[LOG_DIFFUSION]) * squared(self->unit),
            motion_of(&self->binned, fit.values).span,
        };
    }
    for (int i = 0; i < NOISE_POINTS; i++)
        points[i].likelihood = exp((least - points[i].likelihood) / 2);
}

static spx_status fit_transform(const swing *motion, double seconds, fitting *self,
                                axis_fit *result, spx_force_spectrum *shown) {
    TRY(transform(motion, self));
    fit_what_is_explained(self);
    judge_fit(self, seconds, result, shown);
    try_other_models(self, result);
    scan_noise(self, result->points);
    const recorded_motion fitted = motion_of(&self->binned, self->best.values);
    result->is_fitted = isfinite(self->best.cost);
    result->level = fitted.variance * squared(self->unit);
    result->level_spread = sqrt(2 / tanh(fitted.rate) / motion->frames);
    return check_steadiness(motion, 1 / fitted.rate, &result->is_steady);
}

spx_status fit_axis(const swing *motion, const axis_conditions *conditions, axis_fit *self,
                    spx_force_spectrum *shown) {
    *self = (axis_fit){.frames = motion->frames,
                       .flags = motion->flags,
                       .variance = motion->variance,
                       .misfit = NAN};
    if (motion->pairs < MAX(LEAST_FRAMES - 1, motion->count / 4) || !(motion->variance > 0))
        return SPX_OK;
    fitting work = {
        .binned = {.exposure = conditions->exposure,
                   .exposure_diffusion = conditions->exposure_diffusion / motion->variance,
                   .diffusion = conditions->diffusion / motion->variance,
                   .diffusion_spread = DRAG_SPREAD},
        .varied = BEAD | WITH_NOISE,
        .unit = sqrt(motion->variance),
        .count = motion->count - 1,
        .powers = calloc((size_t)motion->count, 2 * sizeof(double)),
    };
    if (!work.powers)
        return OUT_OF_MEMORY();
    work.versines = work.powers + work.count;
    const spx_status status = fit_transform(motion, conditions->seconds, &work, self,
                                            shown ? shown : &(spx_force_spectrum){0});
    free(work.powers);
    return status;
}
