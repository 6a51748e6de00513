#include "align/bands.h"

#include "align/outliers.h"
#include "dsp/median.h"

/* A window's taper takes 1/32 of the region's side, and at least 8 px. */
enum { TAPERS_PER_SIDE = 32, SHORTEST_TAPER = 8 };
/* A lattice leaks into all frequencies past a short taper, and whitening would magnify that. */
enum { WHITENED_TAPERS_PER_SIDE = 4 };

/* The clipped view cuts values off at this many times their median magnitude, which is 2.7 standard
 * deviations of Gaussian noise. */
static const double CLIPPING_LEVEL = 4;
/* Whitening adds this to each term's power, so that it never divides by 0. It is a share of the
 * band's energy, far below what the noise of any camera puts in one term. */
static const float FAINTEST_POWER = 1e-12F;

static spx_status weigh_by_b_factor(const registration *self) {
    band_setup band = self->band;
    band.b_factor = (float)self->movie->params->b_factor;
    for (int ring = 0; ring < RINGS; ring++)
        band.rings[ring] = 1;
    return RUN_STAGE(self->movie->work->stages, weigh_band, band_box(self, 1), band, self->weights);
}

double taper_length(const registration *self, int axis) {
    const int tapers = self->view == VIEW_WHITENED ? WHITENED_TAPERS_PER_SIDE : TAPERS_PER_SIDE;
    return MAX((double)self->side[axis] / tapers, SHORTEST_TAPER);
}

/* A window moves with its frame, since one that stood still would pull every drift towards 0. */
static double window_drift(const registration *self, int slot, int axis) {
    return self->shows_both_layers ? 0 : self->fits[slot].drift[axis];
}

/* Returns the part of a slot's picture that is not a border of NaN, in its own coordinates. */
static region recorded_part(const registration *self, int slot) {
    const movie *frames = self->movie;
    region part;
    for (int axis = 0; axis < 2; axis++) {
        const int *nan_border =
            slot < self->frame_slots ? frame_in(self, slot)->nan_border[axis] : (int[2]){0};
        part.low[axis] = nan_border[0] - 0.5;
        part.high[axis] = frames->size[axis] - nan_border[1] - 0.5;
    }
    return part;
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

/* Gives the scales that make the linear and quadratic terms of the trend orthonormal. A window is a
 * box convolved with the slope of its taper, so its moments follow from theirs. A window too narrow
 * to reach its full weight gets scales of 0, and loses only its mean. */
static void scale_trend(double width, double taper, float scales[2]) {
    const double box = pow(width - taper, 2), blur = taper * taper;
    const double second = box / 12 + blur / 20;
    const double fourth = box * box / 80 + box * blur / 40 + 3 * blur * blur / 560;
    const bool is_full = width >= 2 * taper;
    scales[0] = is_full ? (float)(1 / sqrt(second)) : 0;
    scales[1] = is_full ? (float)(second / sqrt(fourth - second * second)) : 0;
}

/* Gives the slot's pixels without the still layer and the flickering pixels. In the clipped view
 * they are clipped too, since something far brighter than the specimen would spread over the whole
 * band. */
static spx_status prepare_pixels(const registration *self, int slot, window_setup window,
                                 place inside, device_memory *pixels) {
    const movie *frames = self->movie;
    const bool is_template = slot >= self->frame_slots;
    const movie_frame template = {frames->template},
                      *frame = is_template ? &template : frame_in(self, slot);
    const bool has_still = frames->has_still && !self->shows_both_layers;
    const bool is_clean = is_template || !(has_still || frames->change_limit > 0);
    *pixels = frame->pixels;
    if (is_clean && self->view != VIEW_CLIPPED)
        return SPX_OK;
    *pixels = frames->halves[0];
    TRY(clean_frame(frames, frame, has_still && !is_template, inside, &window));
    if (self->view != VIEW_CLIPPED)
        return SPX_OK;
    window.fall = self->fits[slot].is_probed;
    TRY(find_inliers(frames, *pixels, inside, &window));
    return RUN_STAGE(frames->work->stages, clip_outliers, inside, window, *pixels);
}

spx_status cut_slot(registration *self, int slot) {
    const region part = self->window;
    const movie *frames = self->movie;
    const stages *set = frames->work->stages;
    const region recorded = recorded_part(self, slot);
    band_setup band = self->band;
    window_setup window = {frames->size[0], band.fft_width};
    int extent[2];
    for (int axis = 0; axis < 2; axis++) {
        const double end = recorded.high[axis], drift = window_drift(self, slot, axis);
        window.low[axis] = (float)MIN(MAX(part.low[axis] + drift, recorded.low[axis]), end - 0.5);
        window.high[axis] = (float)MIN(part.high[axis] + drift, end);
        window.origin[axis] = (int)ceil(window.low[axis]);
        window.steepness[axis] = (float)(1 / taper_length(self, axis));
        scale_trend(window.high[axis] - window.low[axis], taper_length(self, axis),
                    window.trend[axis]);
        extent[axis] = MAX((int)ceil(window.high[axis]) - window.origin[axis], 1);
        band.own.drift[axis] = (float)-window.origin[axis];
        self->fits[slot].window_drift[axis] = drift;
    }
    const place inside = box_of(extent[0], extent[1], 1);
    device_memory pixels;
    TRY(prepare_pixels(self, slot, window, inside, &pixels));
    band.slot = slot;
    TRY(SUM_STAGE(set, weigh_window, inside, window, self->window_sums, 0, pixels));
    TRY(RUN_STAGE(set, cut_window, box_of(band.fft_width, band.fft_height, 1), window, pixels,
                  self->window_sums, self->grid.pixels));
    TRY(fft_forward_columns(self->grid.transform, (fft_images){self->grid.pixels},
                            self->grid.spectrum, band.columns));
    return SUM_STAGE(set, keep_band, band_box(self, 1), band, self->totals, slot,
                     self->grid.spectrum, self->weights, self->bands);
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
    for (int slot = 0; slot < self->slot_count; slot++)
        if (self->fits[slot].is_member)
            TRY(cut_slot(self, slot));
    TRY(download_energies(self));
    if (self->view == VIEW_CLIPPED)
        TRY(clip_bands(self));
    scale_members(self);
    return self->view == VIEW_WHITENED ? whiten_weights(self) : SPX_OK;
}
