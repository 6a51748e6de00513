#include "align/peaks.h"

#include "align/bands.h"

/* A frame is matched against this many before it. They are enough to have most of the signal of a
 * whole movie, and few enough that the specimen changes little over them. */
enum { FRAMES_FOLLOWED = 8 };

/* A peak at the expected position counts 1 + FAVOUR times its height, and the bonus falls to half
 * at FAVOUR_REACH px from there. That outweighs the differences which noise and the windows'
 * overlap make between the otherwise equal peaks of a lattice. */
static const float FAVOUR = 0.25F, FAVOUR_REACH = 8;
/* A local maximum within this many standard deviations of a peak's centre is only noise on that
 * peak, and not a second one. */
static const double PEAK_RADIUS = 2;

typedef struct peak {
    int cells[2];  /* cells of the coarse grid, from the member's present drift */
    double height; /* not finite if there is no peak */
    double noise;  /* the correlation's RMS */
} peak;

static double cell_size(const registration *self, int axis) {
    return axis ? (double)self->band.fft_height / self->band.coarse_height
                : (double)self->band.fft_width / self->band.coarse_width;
}

/* Sets up the search for one member's peak. Its entry in `members` must be up to date. */
static band_setup search_of(const registration *self, int slot, const double centre[2]) {
    const double limit = self->movie->params->max_shift, reach = isnan(limit) ? INFINITY : limit;
    band_setup band = self->band;
    band.slot = slot;
    band.own = band.former = self->members[slot];
    for (int axis = 0; axis < 2; axis++) {
        const double middle =
            slot == band.template_slot ? 0 : centre[axis] - self->fits[slot].drift[axis];
        band.low[axis] = (float)((middle - reach) / cell_size(self, axis) - 1);
        band.high[axis] = (float)((middle + reach) / cell_size(self, axis) + 1);
    }
    return band;
}

/* Correlates the band's slot with the other members, into the pixels of the coarse grid. */
static spx_status correlate(const registration *self, band_setup band) {
    TRY(clear_coarse(self));
    TRY(RUN_STAGE(self->movie->work->stages, cross_power, band_box(self, 1), band, self->bands,
                  self->pattern_ramps, self->reference, self->weights, self->coarse.spectrum));
    return invert_coarse(self);
}

/* Finds the highest of the values within the band's search range. A tie goes to no movement. */
static spx_status find_highest(registration *self, band_setup band, device_memory values,
                               peak *found) {
    const workspace *work = self->movie->work;
    const int width = band.coarse_width;
    TRY(RUN_STAGE(
        work->stages, search_strips,
        box_of(width, PEAK_STRIPS, CEIL_DIV(band.coarse_height, PEAK_STRIPS * ROWS_AT_ONCE)), band,
        values, self->strips));
    TRY(RUN_STAGE(work->stages, join_strips, box_of(width, 1, 1), band, self->strips,
                  self->columns));
    float *peaks = self->column_peaks;
    TRY(workspace_download(work, self->columns, 2 * (size_t)width * sizeof *peaks, peaks));
    int best = 0;
    for (int x = 1; x < width; x++)
        best = peaks[x] > peaks[best] ? x : best;
    *found = (peak){.height = peaks[best]};
    if (isfinite(found->height)) {
        found->cells[0] = 2 * best > width ? best - width : best;
        found->cells[1] = (int)peaks[width + best];
    }
    return SPX_OK;
}

/* Finds the best local maximum of the correlation in the coarse grid. The height that it gives is
 * the true one, without the bonus for being near the expected position. */
static spx_status find_maximum(registration *self, band_setup band, maxima_setup choice,
                               peak *found) {
    const workspace *work = self->movie->work;
    const int size[2] = {choice.width = band.coarse_width, choice.height = band.coarse_height};
    choice.favour_reach = (float)(FAVOUR_REACH / cell_size(self, 0));
    TRY(SUM_STAGE(work->stages, mark_maxima, box_of(size[0], size[1], 1), choice, self->totals, 0,
                  self->coarse.pixels, self->coarse.spectrum));
    TRY(find_highest(self, band, self->coarse.spectrum, found));
    float squares;
    TRY(workspace_download(work, self->totals, sizeof squares, &squares));
    found->noise = sqrt((double)squares / size[0] / size[1]);
    double remoteness = 0;
    for (int axis = 0; axis < 2; axis++)
        remoteness +=
            pow(remainder((double)found->cells[axis] - choice.favoured[axis], size[axis]) /
                    choice.favour_reach,
                2);
    found->height /= 1 + choice.favour / (1 + remoteness);
    return SPX_OK;
}

static void move_by(registration *self, int slot, const peak *found) {
    for (int axis = 0; axis < 2; axis++)
        self->fits[slot].drift[axis] += found->cells[axis] * cell_size(self, axis);
}

/* The members move one at a time, since frames that all moved at once could swap places for
 * ever. */
spx_status sweep_members(registration *self, const double centre[2], bool *moved) {
    TRY(registration_form_reference(self));
    *moved = false;
    for (int slot = 0; slot < self->slot_count; slot++) {
        if (!self->fits[slot].is_member || self->fits[slot].is_placed)
            continue;
        const band_setup band = search_of(self, slot, centre);
        peak found;
        TRY(correlate(self, band));
        TRY(find_highest(self, band, self->coarse.pixels, &found));
        if (!found.cells[0] && !found.cells[1])
            continue;
        *moved = true;
        move_by(self, slot, &found);
        TRY(registration_move(self, slot, band.former, *registration_member(self, slot)));
    }
    return SPX_OK;
}

/* Moves a member that is not in the reference to its peak, if that peak is clear. The peaks of a
 * lattice do not stand out from each other, so a peak is also accepted if the member's earlier
 * score shows that it has signal. `share` is the fraction of all members that the reference
 * holds. */
static spx_status place_member(registration *self, int slot, const double centre[2],
                               const double expected[2], double share) {
    slot_fit *fit = &self->fits[slot];
    registration_member(self, slot);
    band_setup band = search_of(self, slot, centre);
    band.own.share = 0;
    maxima_setup choice = {.favour = FAVOUR};
    for (int axis = 0; axis < 2; axis++)
        choice.favoured[axis] =
            (float)((expected[axis] - fit->drift[axis]) / cell_size(self, axis));
    peak found;
    TRY(correlate(self, band));
    TRY(find_maximum(self, band, choice, &found));
    fit->is_placed = found.height > least_score(self) * found.noise ||
                     (found.height > 0 && fit->score * sqrt(share) > clear_score(self));
    if (fit->is_placed)
        move_by(self, slot, &found);
    return SPX_OK;
}

/* Puts a member into the reference, or with a `share` of -1 takes it out again. */
static spx_status count_member(registration *self, int slot, float share) {
    member own = *registration_member(self, slot), absent = own;
    own.share = share;
    absent.scale = 0;
    return registration_move(self, slot, absent, own);
}

/* Moves the template to where it matches the chunk's first frames. It is expected where the drift
 * would continue without a step from the last frame of the chunk before. */
static spx_status place_template(registration *self, const double centre[2], int first) {
    double expected[2];
    for (int axis = 0; axis < 2; axis++)
        expected[axis] = self->fits[first].drift[axis] - centre[axis];
    self->fits[self->band.template_slot].drift[0] = expected[0];
    self->fits[self->band.template_slot].drift[1] = expected[1];
    const member *own = registration_member(self, self->band.template_slot);
    return own->scale > 0 ? place_member(self, self->band.template_slot, centre, expected, 0)
                          : SPX_OK;
}

spx_status follow_members(registration *self, const double centre[2]) {
    const int members = registration_members(self);
    int followed[FRAMES_FOLLOWED], count = 0;
    double carried[2] = {0};
    TRY(clear_floats(self->movie->work, 4 * self->band.columns, self->band.rows, self->reference));
    for (int slot = 0; slot < self->movie->count; slot++) {
        slot_fit *fit = &self->fits[slot];
        if (!fit->is_member)
            continue;
        const double former[2] = {fit->drift[0], fit->drift[1]};
        for (int axis = 0; axis < 2; axis++)
            fit->drift[axis] += carried[axis];
        fit->is_placed = false;
        if (count > 0)
            TRY(place_member(self, slot, centre,
                             self->fits[followed[(count - 1) % FRAMES_FOLLOWED]].drift,
                             (double)MIN(count, FRAMES_FOLLOWED) / members));
        if (count == 1)
            self->fits[followed[0]].is_placed = fit->is_placed;
        for (int axis = 0; axis < 2; axis++)
            carried[axis] = fit->drift[axis] - former[axis];
        if (count >= FRAMES_FOLLOWED)
            TRY(count_member(self, followed[count % FRAMES_FOLLOWED], -1));
        TRY(count_member(self, slot, 1));
        followed[count++ % FRAMES_FOLLOWED] = slot;
        if (count == MIN(members, FRAMES_FOLLOWED) && self->band.template_slot >= 0)
            TRY(place_template(self, centre, followed[0]));
    }
    return SPX_OK;
}

static spx_status find_second_peak(registration *self, int slot, const double centre[2],
                                   double radius) {
    slot_fit *fit = &self->fits[slot];
    const band_setup band = search_of(self, slot, centre);
    band_setup nearby = band;
    nearby.low[0] = nearby.low[1] = -(nearby.high[0] = nearby.high[1] = (float)radius);
    peak own, second_peak;
    TRY(correlate(self, band));
    TRY(find_maximum(self, nearby, (maxima_setup){0}, &own));
    TRY(find_maximum(self, band, (maxima_setup){.favour = FAVOUR, .hole_radius = (float)radius},
                     &second_peak));
    fit->second_peak = own.height > 0 ? MAX(second_peak.height, 0) / own.height : 1;
    for (int axis = 0; axis < 2; axis++)
        fit->second_peak_offset[axis] = second_peak.cells[axis] * cell_size(self, axis);
    return SPX_OK;
}

spx_status find_second_peaks(registration *self, const double centre[2], int step) {
    const int members = registration_members(self);
    const double deviation = peak_width(self) / cell_size(self, 0);
    const double radius = MIN(MAX(PEAK_RADIUS * deviation, 1.5), self->band.coarse_width);
    TRY(registration_form_reference(self));
    for (int slot = 0, seen = 0; slot < self->movie->count; slot++) {
        slot_fit *fit = &self->fits[slot];
        fit->second_peak = 0;
        if (fit->is_member && (seen % step == 0 || seen == members - 1))
            TRY(find_second_peak(self, slot, centre, radius));
        seen += fit->is_member;
    }
    return SPX_OK;
}
