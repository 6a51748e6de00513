#include "align/attempt.h"

#include <string.h>

#include "align/bands.h"
#include "align/groups.h"
#include "align/peaks.h"
#include "align/stretches.h"

enum { MOST_SWEEPS = 4, USUAL_CUTS = 3, MOST_CUTS = 8 };

/* The windows are cut again if they pull, or if the drift has changed by more than so many px. */
static const double NEGLIGIBLE_CHANGE = 0.05;

/* A still layer with less than this share of the moving layer's power biases a drift of 2 px by
 * under 0.01 px, so it is not worth fitting. */
static const double NOTABLE_STILL = 0.005;
/* The frames' edges alone leave up to this share of the moving power unexplained. */
static const double UNEXPLAINED_BY_EDGES = 0.02;

spx_status rigid_create(rigid_search *self, movie *frames, fft_grid on) {
    const size_t slots = (size_t)frames->capacity + 1;
    self->frames = frames;
    TRY(registration_create(&self->search, frames, on));
    TRY(still_create(&self->still, &self->search));
    TRY(deformation_create(&self->deformation, frames));
    TRY(workspace_host(frames->work, slots, sizeof *self->scratch, &self->scratch));
    outcome *const outcomes[] = {&self->first, &self->fallback, &self->latest};
    for (int i = 0; i < LENGTH(outcomes); i++) {
        TRY(workspace_host(frames->work, slots, sizeof(slot_fit), &outcomes[i]->fits));
        TRY(workspace_host(frames->work, slots, sizeof(uint32_t), &outcomes[i]->flags));
    }
    return SPX_OK;
}

spx_status search_and_refine(rigid_search *self) {
    registration *search = &self->search;
    for (int sweep = 0; sweep < MOST_SWEEPS; sweep++) {
        bool moved;
        TRY(sweep_members(search, self->start, &moved));
        if (sweep > 0 && !moved)
            break;
        TRY(registration_refine(search, least_score(search)));
    }
    return SPX_OK;
}

/* Flags the frames that score too little. If most frames are weak, the others may only be lucky
 * matches of smooth noise, so the best score must then be twice as high as usual. */
static void drop_weak_members(movie *frames, registration *search) {
    double best = 0;
    int members = 0, strong = 0;
    for (const slot_fit *fit = search->fits; fit < search->fits + search->slot_count; fit++) {
        members += fit->is_member;
        strong += fit->is_member && fit->score > least_score(search);
        best = fit->is_member ? MAX(best, fit->score) : best;
    }
    const bool has_signal =
        members > 1 && best > clear_score(search) * (2 * strong < members ? 2 : 1);
    for (int i = 0; i < frames->count; i++) {
        slot_fit *fit = &search->fits[i];
        if (fit->is_member && has_signal && fit->score > least_score(search))
            continue;
        fit->is_member = false;
        if (!frames->frames[i].flag)
            frames->frames[i].flag = SPX_FLAG_NO_SIGNAL;
    }
}

/* One bright object at a window's edge pulls far more than window_pull() estimates. That shows as a
 * drift which still changes each time the windows are cut. */
static bool needs_new_windows(const registration *search, int cuts) {
    if (cuts < USUAL_CUTS && window_pull(search) > NEGLIGIBLE_PULL)
        return true;
    for (const slot_fit *fit = search->fits; fit < search->fits + search->slot_count; fit++)
        if (cuts > 1 && fit->is_member &&
            hypot(fit->drift[0] - fit->window_drift[0], fit->drift[1] - fit->window_drift[1]) >
                MAX(NEGLIGIBLE_CHANGE, 3 * fit->uncertainty))
            return true;
    return false;
}

spx_status readmit_frames(rigid_search *self, band_view view) {
    registration *search = &self->search;
    for (int slot = 0; slot < search->slot_count; slot++) {
        slot_fit *fit = &search->fits[slot];
        fit->is_placed = fit->is_placed && fit->is_member;
        fit->is_held = fit->is_held && fit->is_member;
        fit->is_member = slot == self->frames->count || !self->frames->frames[slot].is_lost;
        if (slot < self->frames->count)
            self->frames->frames[slot].flag = fit->is_member ? 0 : SPX_FLAG_NO_SIGNAL;
    }
    search->view = view;
    return cut_bands(search, WHOLE_FRAME);
}

bool may_have_still_layer(const layer_survey *survey) {
    const double mobile = 1 - survey->immobile;
    return survey->still > NOTABLE_STILL * mobile ||
           (survey->immobile > NOTABLE_IMMOBILE &&
            survey->unexplained > UNEXPLAINED_BY_EDGES * mobile);
}

spx_status settle_members(rigid_search *self) {
    registration *search = &self->search;
    TRY(search_and_refine(self));
    drop_weak_members(self->frames, search);
    TRY(keep_one_group(self->frames, search, clear_score(search)));
    registration_unwrap(search, self->start);
    for (int cuts = 1; cuts < MOST_CUTS && needs_new_windows(search, cuts); cuts++) {
        TRY(cut_bands(search, WHOLE_FRAME));
        TRY(registration_refine(search, least_score(search)));
        drop_weak_members(self->frames, search);
    }
    TRY(layers_survey(&self->still.model, &self->survey));
    const bool is_notable =
        may_have_still_layer(&self->survey) || self->survey.changing > UNEXPLAINED_BY_EDGES;
    return is_notable && search->view == VIEW_PLAIN
               ? discount_deformation(&self->deformation, search, &self->survey)
               : SPX_OK;
}

/* If the specimen has a lifetime, frames far apart in time no longer match, and could only pull
 * each other to false peaks. They are then held where refine_stretches() puts them. */
spx_status follow_frames(rigid_search *self, band_view view) {
    registration *search = &self->search;
    for (int slot = 0; slot < search->slot_count; slot++)
        search->fits[slot].is_held = false;
    TRY(readmit_frames(self, view));
    TRY(follow_members(search, self->start));
    TRY(measure_lifetime(search, &self->lifetime));
    if (self->lifetime) {
        registration_unwrap(search, self->start);
        TRY(refine_stretches(search, self->scratch, self->lifetime));
        for (int i = 0; i < self->frames->count; i++)
            search->fits[i].is_held = search->fits[i].is_placed;
        TRY(cut_bands(search, WHOLE_FRAME));
    }
    return settle_members(self);
}

/* A still layer can make a specimen seem to have a lifetime. It was the cause only if the frames
 * stop differing once it is removed, and only the plain view can tell that. */
spx_status remove_still_layer(rigid_search *self, bool with_first_frame) {
    model_choice choice;
    if (!self->frames->params->fixed_pattern ||
        (self->lifetime && (with_first_frame || self->search.view != VIEW_PLAIN)))
        return SPX_OK;
    keep_outcome(self, &self->latest);
    TRY(find_still_layer(&self->still, self->frames, self->start, with_first_frame, &choice));
    if (choice == ONLY_A_FEW_THINGS_MOVE && self->search.view == VIEW_PLAIN && !with_first_frame)
        return go_back(self, &self->first);
    if (choice != SPECIMEN_MOVES)
        return go_back(self, &self->latest);
    TRY(readmit_frames(self, self->search.view));
    TRY(settle_members(self));
    self->found_still = self->frames->has_still =
        !self->lifetime || self->survey.changing < NOTABLE_CHANGE;
    self->lifetime = 0;
    return self->found_still ? SPX_OK : go_back(self, &self->latest);
}

bool frames_differ(const rigid_search *self) {
    const double usual = MEDIAN_OF(&self->search, energy);
    for (int i = 0; i < self->frames->count; i++) {
        const slot_fit *fit = &self->search.fits[i];
        if (self->frames->frames[i].flag & (SPX_FLAG_NO_REFERENCE | SPX_FLAG_NOT_CONVERGED) ||
            (fit->is_member && fit->energy > FLASH_ENERGY * usual))
            return true;
    }
    return self->survey.changing > NOTABLE_CHANGE;
}

void keep_outcome(const rigid_search *self, outcome *kept) {
    memcpy(kept->fits, self->search.fits, (size_t)self->search.slot_count * sizeof *kept->fits);
    for (int i = 0; i < self->frames->count; i++)
        kept->flags[i] = self->frames->frames[i].flag;
    kept->view = self->search.view;
    kept->survey = self->survey;
    kept->lifetime = self->lifetime;
    kept->found_still = self->found_still;
}

void restore_outcome(rigid_search *self, const outcome *kept) {
    memcpy(self->search.fits, kept->fits, (size_t)self->search.slot_count * sizeof *kept->fits);
    for (int i = 0; i < self->frames->count; i++)
        self->frames->frames[i].flag = kept->flags[i];
    self->search.view = kept->view;
    self->survey = kept->survey;
    self->lifetime = kept->lifetime;
}

spx_status go_back(rigid_search *self, const outcome *kept) {
    restore_outcome(self, kept);
    return cut_bands(&self->search, WHOLE_FRAME);
}
