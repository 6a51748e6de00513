#include "align/flashes.h"

#include "align/ambiguity.h"
#include "align/bands.h"
#include "align/peaks.h"
#include "align/second_try.h"

/* A frame is suspected of a flash if its residual is over this many times the usual one, and over
 * this share of its energy. */
static const double FLASH_RESIDUAL = 2, FLASH_RESIDUAL_SHARE = 0.1;
/* Changes that last for several frames do not average out, so they mislead the search from a
 * smaller share on than NOTABLE_CHANGE. */
static const double PERSISTENT_CHANGE = 0.03;
/* If a smaller share of the frames is clean, something that blinks may have spoilt the others. */
static const double USUAL_CLEAN_SHARE = 0.8;

/* Sets `is_probed` for the frames that may hold a flash, and returns their number. Flagged frames
 * are among them, unless they are merely faint. */
static int probe_flash_frames(rigid_search *self) {
    registration *search = &self->search;
    const double energy = MEDIAN_OF(search, energy), residual = MEDIAN_OF(search, residual);
    int count = 0;
    for (int i = 0; i < self->frames->count; i++) {
        slot_fit *fit = &search->fits[i];
        const uint32_t flag = self->frames->frames[i].flag;
        self->frames->frames[i].has_flash = energy > 0 && fit->energy > FLASH_ENERGY * energy;
        fit->is_probed = (flag && flag != SPX_FLAG_NO_SIGNAL) ||
                         self->frames->frames[i].has_flash ||
                         (fit->is_member &&
                          fit->residual > MAX(FLASH_RESIDUAL * residual, FLASH_RESIDUAL_SHARE));
        count += fit->is_probed;
    }
    return count;
}

static bool is_clean(const slot_fit *fit) {
    return fit->is_member && !fit->is_probed;
}

/* Holds the clean frames in place. Each of the others starts from the drift of the last clean frame
 * before it, or else of the first after it. */
static void hold_clean_frames(registration *search) {
    const slot_fit *clean = search->fits;
    while (!is_clean(clean))
        clean++;
    for (slot_fit *fit = search->fits; fit < search->fits + search->slot_count; fit++) {
        clean = is_clean(fit) ? fit : clean;
        for (int axis = 0; axis < 2 && fit->is_probed; axis++)
            fit->drift[axis] = clean->drift[axis];
        fit->is_held = fit->is_placed = !fit->is_probed;
        fit->is_member |= fit->is_probed;
    }
}

/* Aligns the frames with flashes to the clean ones, in the clipped view. They stay out of the
 * reference, where their flashes would match each other. */
static spx_status align_flash_frames(rigid_search *self) {
    registration *search = &self->search;
    hold_clean_frames(search);
    search->view = VIEW_CLIPPED;
    TRY(cut_bands(search, WHOLE_FRAME));
    TRY(search_and_refine(self));
    TRY(find_second_peaks(search, self->start, 1));
    for (int i = 0; i < self->frames->count; i++) {
        slot_fit *fit = &search->fits[i];
        uint32_t *flag = &self->frames->frames[i].flag;
        if (!fit->is_probed)
            continue;
        fit->is_member &=
            fit->score > clear_score(search) && fit->second_peak < AMBIGUOUS_SECOND_PEAK;
        *flag = fit->is_member ? 0 : *flag ? *flag : SPX_FLAG_NO_SIGNAL;
    }
    registration_unwrap(search, self->start);
    TRY(cut_bands(search, WHOLE_FRAME));
    return registration_refine(search, least_score(search));
}

static bool all_agree(const registration *search, const slot_fit *kept) {
    measure_departures(search, kept);
    for (int i = 0, k = 0; i < search->frame_slots; i++)
        if (search->fits[i].is_member &&
            search->scratch[k++] > AGREEMENT + AGREEING_UNCERTAINTIES * search->fits[i].uncertainty)
            return false;
    return true;
}

/* Aligns all frames again in the clipped view. If the plain view found a still layer, that explains
 * any lifetime which the frames seem to have, so the lifetime is ignored. */
static spx_status align_clipped(rigid_search *self) {
    const bool expects_still = self->found_still;
    TRY(start_afresh(self, VIEW_CLIPPED));
    TRY(settle_members(self));
    bool is_doubtful;
    TRY(has_second_peak(self, &is_doubtful));
    if (is_doubtful || frames_differ(self))
        TRY(follow_frames(self, VIEW_CLIPPED));
    self->lifetime = expects_still ? 0 : self->lifetime;
    TRY(remove_still_layer(self, false));
    return resolve_ambiguity(self);
}

/* Clipping also removes the signal of a specimen that is a few bright beads. So the plain result
 * stands if the clipped one is weak, or if it agrees but is less precise. */
static spx_status try_clipping(rigid_search *self) {
    registration *search = &self->search;
    const int before = registration_members(search);
    const double uncertainty = MEDIAN_OF(search, uncertainty);
    keep_outcome(self, &self->fallback);
    TRY(align_clipped(self));
    const bool is_worse =
        registration_members(search) < before || MEDIAN_OF(search, uncertainty) > uncertainty;
    if (is_weak(search, before) || (is_worse && all_agree(search, self->fallback.fits)))
        return return_to_fallback(self);
    return SPX_OK;
}

static bool keeps_changing(const layer_survey *survey) {
    return survey->persistence > LEAST_PERSISTENCE && survey->changing > PERSISTENT_CHANGE;
}

/* A few flashes among clean frames are aligned to those frames. Otherwise the whole chunk is tried
 * in the clipped view. If the attempts so far have lost most frames, the survey of the first one
 * tells whether the specimen changes. */
spx_status overcome_flashes(rigid_search *self) {
    registration *search = &self->search;
    const int flashes = probe_flash_frames(self);
    int clean = 0;
    for (int i = 0; i < self->frames->count; i++)
        clean += is_clean(&search->fits[i]);
    const bool changes = keeps_changing(&self->survey) ||
                         (keeps_changing(&self->first.survey) && 2 * clean < self->frames->count);
    const bool loses_many = self->first.survey.changing > NOTABLE_CHANGE &&
                            clean < USUAL_CLEAN_SHARE * self->frames->count;
    self->changes = changes;
    if (flashes && !changes && clean >= MAX(flashes, LEAST_FRAMES_FOR_LAYERS))
        return align_flash_frames(self);
    for (int i = 0; i < self->frames->count; i++)
        search->fits[i].is_probed = false;
    return changes || loses_many || flashes ? try_clipping(self) : SPX_OK;
}
