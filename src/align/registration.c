#include "align/registration.h"

#include "align/windows.h"
#include "dsp/fft_size.h"
#include "dsp/median.h"

_Static_assert(sizeof(member) == 4 * sizeof(float) && MATCH_SUMS == 10 && RINGS == 6 &&
                   WINDOW_SUMS == 11 && sizeof(window_place) == PLACE_FLOATS * sizeof(float),
               "as the stages read them");

enum { MOST_STEPS = 40 };

/* The band ends at the frequency f where the weight exp(-B f^2) has fallen to exp(-4). */
static const double BAND_EXPONENT = 4;
/* Waves that fit into the region fewer times than this are damped, because they are mostly uneven
 * lighting. */
static const double LOWEST_WAVES = 3;
/* The steps are in px. The limit on the score keeps it finite for frames without noise. */
static const double LONGEST_STEP = 1, SETTLED_STEP = 0.001, HIGHEST_SCORE = 1e6;
/* A peak whose curvature one way is under this share of that the other way is a ridge, such as
 * stripes give. Its position is then known in one direction only. */
static const double RIDGE_CURVATURE = 0.02;

static size_t band_terms(const registration *self) {
    return (size_t)self->band.columns * (size_t)self->band.rows;
}

static spx_status prepare_search(registration *self) {
    workspace *work = self->movie->work;
    band_setup *band = &self->band;
    band->coarse_width = quick_fft_length(2 * band->columns);
    band->coarse_height = quick_fft_length(band->rows);
    const size_t width = (size_t)band->coarse_width;
    TRY(fft_grid_create(work, (fft_spec){band->coarse_width, band->coarse_height, 1},
                        &self->coarse));
    TRY(workspace_floats(work, 2 * width * PEAK_STRIPS, &self->strips));
    TRY(workspace_floats(work, 2 * width, &self->columns));
    return workspace_host(work, 2 * width, sizeof(float), &self->column_peaks);
}

double band_limit(const spx_align_params *params) {
    return MIN(sqrt(BAND_EXPONENT / params->b_factor), 0.45);
}

static spx_status create_bands(registration *self, const movie *frames, fft_spec spec,
                               const int side[2]) {
    workspace *work = frames->work;
    const double limit = band_limit(frames->params);
    *self = (registration){frames, .side = {side[0], side[1]}};
    const int columns = MAX((int)(limit * spec.width), 2) + 1;
    const int in_vectors = ROUND_UP(columns, 8); /* whole vectors are faster than a remainder */
    self->band = (band_setup){spec.width, spec.height,
                              columns > 32 && 2 * in_vectors < spec.width ? in_vectors : columns,
                              2 * MAX((int)(limit * spec.height), 2) + 1};
    self->band.limit = (float)MAX(limit, 2.0 / MIN(spec.width, spec.height));
    for (int axis = 0; axis < 2; axis++)
        self->band.lowest[axis] = (float)(LOWEST_WAVES / side[axis]);
    const size_t slots = (size_t)frames->capacity + 1, terms = band_terms(self);
    TRY(workspace_host(work, slots, sizeof *self->fits, &self->fits));
    TRY(workspace_host(work, slots, sizeof *self->members, &self->members));
    TRY(workspace_host(work, slots * MOST_SUMS, sizeof *self->sums, &self->sums));
    TRY(workspace_host(work, slots, sizeof *self->scratch, &self->scratch));
    TRY(workspace_floats(work, 2 * terms * slots, &self->bands));
    TRY(workspace_floats(work, terms, &self->weights));
    TRY(workspace_floats(work, 2 * terms, &self->pattern_ramps));
    TRY(workspace_floats(work, 4 * terms, &self->reference));
    TRY(workspace_floats(work, 4 * slots, &self->member_table));
    TRY(workspace_floats(work, MOST_SUMS * slots, &self->totals));
    band_setup band = self->band;
    for (band.slot = 0; band.slot <= frames->capacity; band.slot++)
        TRY(RUN_STAGE(work->stages, clear_band, band_box(self, 1), band, self->bands));
    return SPX_OK;
}

spx_status registration_create(registration *self, const movie *frames, fft_grid on) {
    TRY(create_bands(self, frames, on.transform->spec, frames->size));
    self->whole = on;
    TRY(window_cutter_create(self, &on));
    return prepare_search(self);
}

spx_status registration_create_local(registration *self, const movie *frames, const int side[2]) {
    const fft_spec spec = {quick_fft_length(side[0] + 1), quick_fft_length(side[1] + 1)};
    TRY(create_bands(self, frames, spec, side));
    return window_cutter_create(self, NULL);
}

void registration_start(registration *self) {
    const movie *frames = self->movie;
    self->slot_count = frames->count + (frames->template_frames > 0);
    self->frame_slots = frames->count;
    self->band.template_slot = frames->template_frames ? frames->count : -1;
    self->band.template_frames = (float)MAX(frames->template_frames, 1);
    self->view = VIEW_PLAIN;
    self->shows_both_layers = false;
    self->fits[frames->count] = (slot_fit){.is_member = true};
    for (int i = 0; i < frames->count; i++) {
        const movie_frame *frame = &frames->frames[i];
        self->fits[i] = (slot_fit){{frame->drift[0], frame->drift[1]}, .is_member = !frame->flag};
    }
}

member *registration_member(registration *self, int slot) {
    const slot_fit *fit = &self->fits[slot];
    member *own = &self->members[slot];
    const bool is_template = slot == self->band.template_slot;
    *own = (member){{(float)fit->drift[0], (float)fit->drift[1]},
                    own->scale,
                    is_template && !fit->is_probed && fit->is_member
                        ? (float)self->movie->template_frames
                        : (float)(fit->is_member && !fit->is_probed)};
    return own;
}

spx_status registration_upload(registration *self) {
    for (int slot = 0; slot < self->slot_count; slot++)
        registration_member(self, slot);
    return workspace_upload(self->movie->work, self->members,
                            (size_t)self->slot_count * sizeof *self->members, self->member_table);
}

/* Returns the box for a stage that needs only the slots from the first member to the last, one
 * plane each, and sets the band's `slot` to the first. Work on a few neighbouring frames then does
 * not grow with the length of the movie. */
static place member_box(const registration *self, band_setup *band) {
    int first = 0, last = self->slot_count - 1;
    while (first < last && !self->fits[first].is_member)
        first++;
    while (first < last && !self->fits[last].is_member)
        last--;
    *band = self->band;
    band->slot = first;
    return band_box(self, last - first + 1);
}

spx_status registration_move(const registration *self, int slot, member former, member now) {
    band_setup band = self->band;
    band.slot = slot;
    band.former = former;
    band.own = now;
    return RUN_STAGE(self->movie->work->stages, move_member, band_box(self, 1), band, self->bands,
                     self->pattern_ramps, self->reference);
}

spx_status registration_form_reference(registration *self) {
    band_setup band;
    const place members = member_box(self, &band);
    const workspace *work = self->movie->work;
    TRY(registration_upload(self));
    TRY(clear_floats(work, 4 * band.columns, band.rows, self->reference));
    band.last_slot = band.slot + members.z - 1;
    if (band.last_slot == band.template_slot) {
        const int slot = band.last_slot--;
        TRY(registration_move(self, slot, (member){0}, self->members[slot]));
    }
    if (band.last_slot < band.slot)
        return SPX_OK;
    return RUN_STAGE(work->stages, add_members, groups_box(self, band), band, self->member_table,
                     self->bands, self->reference);
}

/* Returns the greater (`sign` 1) or lesser (-1) eigenvalue of the symmetric matrix {xx, xy, yy}. */
static double eigenvalue(const double m[3], double sign) {
    return (m[0] + m[2]) / 2 + sign * hypot((m[0] - m[2]) / 2, m[1]);
}

/* Returns the standard error of a Newton step, in px along its worst direction. The covariance of
 * the correlation's slope is propagated through the inverse of its curvature. */
static double step_noise(const double inverse[3], const float *sums) {
    const double a = inverse[0], b = inverse[1], c = inverse[2];
    const double xx = sums[NOISE_XX], xy = sums[NOISE_XY], yy = sums[NOISE_YY];
    const double covariance[3] = {a * a * xx + 2 * a * b * xy + b * b * yy,
                                  a * b * xx + (a * c + b * b) * xy + b * c * yy,
                                  b * b * xx + 2 * b * c * xy + c * c * yy};
    return sqrt(eigenvalue(covariance, 1));
}

static double score_of(const float *sums) {
    return sums[PEAK] == 0 ? 0 : MIN(sums[PEAK] / sqrt((double)sums[NOISE]), HIGHEST_SCORE);
}

/* Moves a member towards its peak: by Newton's step where the correlation curves down both ways,
 * and otherwise by a fixed step uphill. The other members move at the same time, so a full step
 * would overshoot, and `damping` shortens it. */
static void take_step(slot_fit *fit, const float *sums, double damping) {
    const double curve[3] = {sums[CURVE_XX], sums[CURVE_XY], sums[CURVE_YY]};
    const double slope[2] = {sums[SLOPE_X], sums[SLOPE_Y]};
    const double steepest = eigenvalue(curve, 1), flattest = eigenvalue(curve, -1);
    double step[2] = {-slope[0], -slope[1]};
    double length = hypot(step[0], step[1]), wanted = length > 0 ? LONGEST_STEP / 2 : 0;
    fit->score = score_of(sums);
    fit->frequency = sqrt(MAX(flattest / sums[PEAK], 0));
    fit->uncertainty = INFINITY;
    if (flattest > 0) {
        const double scale = 1 / (2 * M_PI * steepest * flattest);
        const double inverse[3] = {curve[2] * scale, -curve[1] * scale, curve[0] * scale};
        step[0] = -(inverse[0] * slope[0] + inverse[1] * slope[1]);
        step[1] = -(inverse[1] * slope[0] + inverse[2] * slope[1]);
        length = hypot(step[0], step[1]);
        wanted = MIN(length * damping, LONGEST_STEP);
        if (flattest > RIDGE_CURVATURE * steepest)
            fit->uncertainty = step_noise(inverse, sums);
    }
    wanted = fit->is_held ? 0 : wanted;
    for (int axis = 0; axis < 2 && wanted > 0; axis++)
        fit->drift[axis] += step[axis] * wanted / length;
    fit->last_step = wanted;
}

static spx_status match_members(registration *self) {
    const workspace *work = self->movie->work;
    TRY(registration_form_reference(self));
    band_setup band;
    const place members = member_box(self, &band);
    TRY(SUM_STAGE(work->stages, match, members, band, self->totals, band.slot * MATCH_SUMS,
                  self->member_table, self->bands, self->pattern_ramps, self->reference,
                  self->weights));
    return workspace_download(work, self->totals,
                              (size_t)self->slot_count * MATCH_SUMS * sizeof(float), self->sums);
}

spx_status registration_probe(registration *self) {
    TRY(match_members(self));
    for (int slot = 0; slot < self->slot_count; slot++)
        self->fits[slot].probe_score =
            self->fits[slot].is_member ? score_of(self->sums + slot * MATCH_SUMS) : 0;
    return SPX_OK;
}

void registration_unwrap(registration *self, const double start[2]) {
    const double period[2] = {self->band.fft_width, self->band.fft_height};
    for (int axis = 0; axis < 2; axis++) {
        double before = start[axis] + self->fits[self->movie->count].drift[axis];
        for (slot_fit *fit = self->fits; fit < self->fits + self->movie->count; fit++)
            if (fit->is_member)
                before = fit->drift[axis] -=
                    period[axis] * round((fit->drift[axis] - before) / period[axis]);
    }
}

spx_status registration_refine(registration *self, double least) {
    bool settled = false;
    for (int steps = 0; steps < MOST_STEPS && !settled; steps++) {
        TRY(match_members(self));
        double shares = 0, moving = 0;
        for (int slot = 0; slot < self->slot_count; slot++) {
            shares += self->members[slot].share;
            moving += self->fits[slot].is_held ? 0 : self->members[slot].share;
        }
        settled = true;
        for (int slot = 0; slot < self->slot_count; slot++) {
            slot_fit *fit = &self->fits[slot];
            if (!fit->is_member)
                continue;
            const double own = self->members[slot].share;
            const double pulled = shares > own ? (moving - own) / (shares - own) : 1;
            take_step(fit, self->sums + slot * MATCH_SUMS, 1 - own / shares * pulled);
            const double small = isfinite(fit->uncertainty) ? fit->uncertainty / 10 : 0;
            settled &= fit->score < least || fit->last_step < MAX(SETTLED_STEP, small);
        }
    }
    return SPX_OK;
}

/* The weight that gives the least error is the signal over the variance of the noise. Only the part
 * of a ring's signal that exceeds its own standard error is counted. */
spx_status registration_adapt(registration *self) {
    const workspace *work = self->movie->work;
    band_setup band;
    place members = member_box(self, &band);
    members.z = MAX(MIN(members.z, self->movie->count - band.slot), 1);
    TRY(registration_form_reference(self));
    TRY(SUM_STAGE(work->stages, match_by_ring, members, band, self->totals, 0, self->member_table,
                  self->bands, self->pattern_ramps, self->reference));
    TRY(workspace_download(work, self->totals, (size_t)members.z * 2 * RINGS * sizeof(float),
                           self->sums));
    double weights[RINGS], total = 0;
    for (int ring = 0; ring < RINGS; ring++) {
        double signal = 0, noise = 0;
        for (int slot = 0; slot < members.z; slot++) {
            signal += self->sums[2 * (slot * RINGS + ring)];
            noise += self->sums[2 * (slot * RINGS + ring) + 1];
        }
        weights[ring] = MAX(signal - sqrt(2 * noise), 0) / noise;
        total += weights[ring];
    }
    if (!isnormal(total))
        return SPX_OK;
    for (int ring = 0; ring < RINGS; ring++)
        band.rings[ring] = (float)(weights[ring] / total);
    return RUN_STAGE(work->stages, weigh_band, band_box(self, 1), band, self->weights);
}

void registration_anchor(registration *self, int slot) {
    const slot_fit anchor = self->fits[slot];
    for (slot_fit *fit = self->fits; fit < self->fits + self->slot_count; fit++)
        for (int axis = 0; axis < 2; axis++)
            fit->drift[axis] -= anchor.drift[axis];
}

spx_status registration_remember(registration *self) {
    registration_start(self);
    TRY(registration_upload(self));
    return RUN_STAGE(self->movie->work->stages, add_pattern_ramps,
                     band_box(self, self->movie->count), self->band, self->member_table,
                     self->pattern_ramps);
}

double registration_median(const registration *self, size_t field) {
    int count = 0;
    for (const slot_fit *fit = self->fits; fit < self->fits + self->frame_slots; fit++)
        if (fit->is_member)
            self->scratch[count++] = (float)*(const double *)((const char *)fit + field);
    return count ? sorted_median(self->scratch, count) : 0;
}

int registration_members(const registration *self) {
    int count = 0;
    for (int i = 0; i < self->frame_slots; i++)
        count += self->fits[i].is_member;
    return count;
}

double registration_noise_ceiling(const registration *self) {
    return sqrt(2 * log((double)self->band.coarse_width * self->band.coarse_height));
}
