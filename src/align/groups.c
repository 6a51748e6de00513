#include "align/groups.h"

/* Grows a group from the slot `seed`, by adding members that score over `clear` against it until no
 * more do. The members outside it are left `is_probed`. */
static spx_status grow_group(registration *search, int seed, double clear, int *inside,
                             int *outside) {
    *inside = 1;
    *outside = 0;
    for (int slot = 0; slot < search->slot_count; slot++) {
        slot_fit *fit = &search->fits[slot];
        fit->is_probed = fit->is_member && slot != seed;
        *outside += fit->is_probed;
    }
    for (int before = 0; *outside > 0 && *inside > before;) {
        before = *inside;
        TRY(registration_probe(search));
        for (slot_fit *fit = search->fits; fit < search->fits + search->slot_count; fit++) {
            const bool joins = fit->is_probed && fit->probe_score > clear;
            fit->is_probed &= !joins;
            *inside += joins;
            *outside -= joins;
        }
    }
    return SPX_OK;
}

static void swap_sides(registration *search) {
    for (slot_fit *fit = search->fits; fit < search->fits + search->slot_count; fit++)
        fit->is_probed = fit->is_member && !fit->is_probed;
}

/* Whether a frame outside the group gets most of its score from other frames outside it. If not,
 * those frames are merely faint. */
static bool shows_another_group(const registration *search) {
    for (const slot_fit *fit = search->fits; fit < search->fits + search->slot_count; fit++)
        if (fit->is_probed && fit->probe_score < fit->score / 2)
            return true;
    return false;
}

/* Frames that are too faint to join a group one by one may still match it together, so this scores
 * the group against their sum, and clears `apart` if it matches. A template needs no such test,
 * because it is already the mean of many frames. */
static spx_status is_apart_from_rest(registration *search, double clear, bool *apart) {
    swap_sides(search);
    TRY(registration_probe(search));
    for (int i = 0; i < search->movie->count; i++)
        *apart &= !search->fits[i].is_probed || search->fits[i].probe_score < clear;
    swap_sides(search);
    return SPX_OK;
}

static void drop_probed(movie *frames, registration *search) {
    for (int i = 0; i < frames->count; i++) {
        if (search->fits[i].is_probed) {
            search->fits[i].is_member = false;
            frames->frames[i].flag = SPX_FLAG_NO_REFERENCE;
        }
    }
}

spx_status keep_one_group(movie *frames, registration *search, double clear) {
    const bool has_template = frames->template_frames > 0;
    for (int seed = has_template ? frames->count : 0; seed < search->slot_count; seed++) {
        if (!search->fits[seed].is_member)
            continue;
        int inside, outside;
        TRY(grow_group(search, seed, clear, &inside, &outside));
        bool apart = inside > 1 && shows_another_group(search);
        if (apart && !has_template)
            TRY(is_apart_from_rest(search, clear, &apart));
        if (!apart)
            break;
        const bool stays = has_template || inside >= outside;
        if (!stays)
            swap_sides(search);
        drop_probed(frames, search);
        if (stays)
            break;
    }
    for (int slot = 0; slot < search->slot_count; slot++)
        search->fits[slot].is_probed = false;
    return SPX_OK;
}
