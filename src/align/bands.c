#include "align/bands.h"

#include "dsp/median.h"

/* The clipped view cuts values off at this many times their median magnitude, which is 2.7 standard
 * deviations of Gaussian noise. */
static const double CLIPPING_LEVEL = 4;
/* Whitening adds this to each term's power, so that it never divides by 0. It is a share of the
 * band's energy, far below what the noise of any camera puts in one term. */
static const float FAINTEST_POWER = 1e-12F;

/* The integral of the squared slope of a smooth step is 6/5, and a window has two on each axis. */
static const double SQUARED_TAPER_SLOPES = 2.4;

static spx_status weigh_by_b_factor(const registration *self) {
    band_setup band = self->band;
    band.b_factor = (float)self->movie->params->b_factor;
    for (int ring = 0; ring < RINGS; ring++)
        band.rings[ring] = 1;
    return RUN_STAGE(self->movie->work->stages, weigh_band, band_box(self, 1), band, self->weights);
}

region shared_part(const registration *self, region wanted) {
    for (int slot = 0; slot < self->slot_count; slot++) {
        const region own = recorded_part(self, slot);
        for (int axis = 0; axis < 2 && self->fits[slot].is_member; axis++) {
            const double drift = window_drift(self, slot, axis);
            wanted.low[axis] = MAX(wanted.low[axis], own.low[axis] - drift);
            wanted.high[axis] = MIN(wanted.high[axis], own.high[axis] - drift);
        }
    }
    return wanted;
}

double window_pull(const registration *search) {
    double pull = 0;
    for (int axis = 0; axis < 2; axis++) {
        double least = INFINITY, most = -INFINITY, frequency = INFINITY;
        for (const slot_fit *fit = search->fits; fit < search->fits + search->slot_count; fit++) {
            if (fit->is_member) {
                least = MIN(least, fit->drift[axis] - fit->window_drift[axis]);
                most = MAX(most, fit->drift[axis] - fit->window_drift[axis]);
                frequency = MIN(frequency, fit->frequency);
            }
        }
        const double edges =
            SQUARED_TAPER_SLOPES / (taper_length(search, axis) * search->side[axis]);
        pull = fmax(pull, (most - least) * edges / pow(2 * M_PI * frequency, 2));
    }
    return pull;
}

/* A blank frame has no energy, and stops being a member. */
static spx_status download_energies(registration *self) {
    TRY(workspace_download(self->movie->work, self->totals,
                           (size_t)self->slot_count * sizeof(float), self->sums));
    for (int slot = 0; slot < self->slot_count; slot++) {
        slot_fit *fit = &self->fits[slot];
        fit->energy = fit->is_member ? self->sums[slot] : fit->energy;
        fit->is_member = fit->is_member && fit->energy > 0 && isfinite(fit->energy);
    }
    return SPX_OK;
}

/* A frame with far more contrast than the others, such as a flash, counts no more than they do. */
static void scale_members(registration *self) {
    const double typical = MEDIAN_OF(self, energy);
    for (int slot = 0; slot < self->slot_count; slot++) {
        const slot_fit *fit = &self->fits[slot];
        self->members[slot].scale =
            fit->is_member ? (float)(1 / sqrt(MAX(fit->energy, typical))) : 0;
    }
}

spx_status clear_coarse(const registration *self) {
    return clear_floats(self->movie->work, 2 * spectrum_width(self->band.coarse_width),
                        self->band.coarse_height, self->coarse.spectrum);
}

spx_status invert_coarse(const registration *self) {
    return fft_inverse(self->coarse.transform, self->coarse.spectrum,
                       (fft_images){self->coarse.pixels});
}

/* Returns the median magnitude as a fraction of the highest level, interpolated from the counts of
 * pixels above each level. */
static double median_magnitude(const float counts[MAGNITUDE_LEVELS], double pixels) {
    int level = 1;
    while (level < MAGNITUDE_LEVELS - 1 && counts[level] < pixels / 2)
        level++;
    const double between =
        (pixels / 2 - counts[level - 1]) / MAX(counts[level] - counts[level - 1], 1);
    return exp2(1 - level - MIN(MAX(between, 0), 1));
}

/* Clips the filtered image that the search sees. `area` is the share of the FFT's grid that the
 * window covers. */
static spx_status clip_slot(registration *self, int slot, double area) {
    const workspace *work = self->movie->work;
    const fft_grid coarse = self->coarse;
    band_setup band = self->band;
    const place pixels = box_of(band.coarse_width, band.coarse_height, 1);
    band.slot = slot;
    band.b_factor = (float)self->movie->params->b_factor;
    band.factor = (float)(2 * sqrt(2 * self->fits[slot].energy)); /* twice the image's RMS */
    TRY(clear_coarse(self));
    TRY(RUN_STAGE(work->stages, spread_band, band_box(self, 1), band, self->bands,
                  coarse.spectrum));
    TRY(invert_coarse(self));
    float counts[MAGNITUDE_LEVELS];
    TRY(SUM_STAGE(work->stages, count_magnitudes, pixels, band, self->strips, 0, coarse.pixels));
    TRY(workspace_download(work, self->strips, sizeof counts, counts));
    band.factor *= (float)(CLIPPING_LEVEL * median_magnitude(counts, area * pixels.x * pixels.y));
    TRY(RUN_STAGE(work->stages, clip_magnitudes, pixels, band, coarse.pixels));
    TRY(fft_forward(coarse.transform, (fft_images){coarse.pixels}, coarse.spectrum));
    return SUM_STAGE(work->stages, keep_clipped, band_box(self, 1), band, self->totals, slot,
                     coarse.spectrum, self->weights, self->bands);
}

static spx_status clip_bands(registration *self) {
    const region part = self->window;
    double area = 1.0 / self->band.fft_width / self->band.fft_height;
    for (int axis = 0; axis < 2; axis++)
        area *= MIN(part.high[axis] - part.low[axis], self->side[axis]);
    for (int slot = 0; slot < self->slot_count; slot++)
        if (self->fits[slot].is_member)
            TRY(clip_slot(self, slot, area));
    return download_energies(self);
}

static spx_status whiten_weights(registration *self) {
    const stages *set = self->movie->work->stages;
    band_setup band = self->band;
    band.factor = FAINTEST_POWER;
    TRY(registration_upload(self));
    TRY(RUN_STAGE(set, add_power, band_box(self, self->slot_count), band, self->member_table,
                  self->bands, self->reference));
    return RUN_STAGE(set, whiten, band_box(self, 1), band, self->reference, self->weights);
}

spx_status cut_bands(registration *self, region wanted) {
    const movie *frames = self->movie;
    const region shared = shared_part(self, wanted);
    for (int axis = 0; axis < 2; axis++) {
        if (2 * (shared.high[axis] - shared.low[axis]) >= self->side[axis]) {
            wanted.low[axis] = shared.low[axis];
            wanted.high[axis] = shared.high[axis];
        }
    }
    self->window = wanted;
    /* The still layer has the detector's pattern in it. */
    self->band.pattern_power =
        frames->has_still || self->shows_both_layers ? 0 : frames->pattern_power;
    TRY(weigh_by_b_factor(self));
    if (!frames->template_frames)
        TRY(clear_floats(frames->work, 2 * self->band.columns, self->band.rows,
                         self->pattern_ramps));
    TRY(cut_members(self));
    TRY(download_energies(self));
    if (self->view == VIEW_CLIPPED)
        TRY(clip_bands(self));
    scale_members(self);
    return self->view == VIEW_WHITENED ? whiten_weights(self) : SPX_OK;
}
