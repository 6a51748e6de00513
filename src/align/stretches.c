#include "align/stretches.h"

#include "align/bands.h"
#include "align/timeline.h"
#include "dsp/median.h"

enum { CUTS = 2 };

/* A stretch travels at most this share of a frame's side, so that two thirds stay in view. */
static const double LONGEST_TRAVEL = 1.0 / 3;
/* Two frames no longer match if they score under this share of what neighbouring frames do. */
static const double FADED_SCORE = 0.25;

/* Keeps only the members at the positions from `first` to `last`, and cuts their bands from the
 * part that they share, however small that is. */
static spx_status cut_stretch(registration *search, const slot_fit *kept, int first, int last) {
    for (int position = 0; position < search->slot_count; position++) {
        const int slot = slot_at(search, position);
        search->fits[slot].is_member =
            kept[slot].is_member && position >= first && position <= last;
    }
    return cut_bands(search, shared_part(search, WHOLE_FRAME));
}

/* Returns where a stretch ends that starts at `from` and goes forwards (`way` 1) or backwards (-1).
 * It takes at most `most` more members, all within `travel` times a side of the one at `from`. If
 * there are none, it returns `from`. */
static int reach_from(const registration *search, const slot_fit *kept, int from, int way,
                      double travel, int most) {
    const double *origin = kept[slot_at(search, from)].drift;
    int end = from;
    for (int position = from + way; position >= 0 && position < search->slot_count && most > 0;
         position += way) {
        const slot_fit *fit = &kept[slot_at(search, position)];
        if (!fit->is_member)
            continue;
        if (fabs(fit->drift[0] - origin[0]) > travel * search->side[0] ||
            fabs(fit->drift[1] - origin[1]) > travel * search->side[1])
            break;
        end = position;
        most--;
    }
    return end;
}

/* Refines the positions from `first` to `last`. Those up to `done` were refined before and keep
 * their drifts, which fixes the offset of the new ones. */
static spx_status refine_stretch(registration *search, slot_fit *kept, int first, int done,
                                 int last) {
    restore_fits(search, kept);
    for (int slot = 0; slot < search->slot_count; slot++)
        search->fits[slot].is_held = false;
    for (int cuts = 0; cuts < CUTS; cuts++) {
        TRY(cut_stretch(search, kept, first, last));
        if (cuts == CUTS - 1)
            TRY(registration_adapt(search));
        TRY(registration_refine(search, least_score(search)));
    }
    double slip[2] = {0}, move[2] = {0};
    int ties = 0;
    for (int position = first; position <= done; position++) {
        const int slot = slot_at(search, position);
        ties += kept[slot].is_member;
        for (int axis = 0; axis < 2 && kept[slot].is_member; axis++)
            slip[axis] += search->fits[slot].drift[axis] - kept[slot].drift[axis];
    }
    for (int position = done + 1; position <= last; position++) {
        const int slot = slot_at(search, position);
        const slot_fit *fit = &search->fits[slot];
        if (!fit->is_member || fit->score < least_score(search))
            continue;
        for (int axis = 0; axis < 2; axis++) {
            move[axis] = fit->drift[axis] - slip[axis] / ties - kept[slot].drift[axis];
            kept[slot].drift[axis] += move[axis];
        }
        kept[slot].uncertainty = fit->uncertainty;
        kept[slot].last_step = fit->last_step;
    }
    move_rest(search, kept, last + 1, 1, move);
    return SPX_OK;
}

/* The last sixteenth of the frames form the reference, and each earlier frame is scored against it.
 * The specimen has a lifetime if the first quarter no longer match. */
spx_status measure_lifetime(registration *search, int *lifetime) {
    const int members = registration_members(search), quarter = members / 4;
    for (int i = 0, seen = 0; i < search->movie->count; i++) {
        slot_fit *fit = &search->fits[i];
        fit->is_probed = fit->is_member && seen++ < members - MAX(members / 16, 1);
    }
    search->fits[search->movie->count].is_probed = true;
    if (quarter > 0)
        TRY(registration_probe(search));
    search->fits[search->movie->count].is_probed = false;
    float *scores = search->scratch;
    int count = 0, matching = 0;
    for (slot_fit *fit = search->fits; fit < search->fits + search->movie->count; fit++) {
        if (fit->is_probed)
            scores[count++] = (float)fit->probe_score;
        fit->is_probed = false;
    }
    *lifetime = 0;
    if (quarter == 0)
        return SPX_OK;
    const double nearest = MIN(scores[count - 1], scores[count - 2]);
    const double least = MIN(FADED_SCORE * nearest, clear_score(search));
    while (matching < count && scores[count - 1 - matching] > least)
        matching++;
    if (nearest > clear_score(search) && sorted_median(scores, quarter) < least)
        *lifetime = matching;
    return SPX_OK;
}

spx_status refine_stretches(registration *search, slot_fit *kept, int lifetime) {
    const int most = lifetime ? MAX(lifetime / 3, 1) : search->slot_count;
    keep_fits(search, kept);
    int done = 0;
    while (done < search->slot_count && !kept[slot_at(search, done)].is_member)
        done++;
    while (done < search->slot_count) {
        const int first = reach_from(search, kept, done, -1, LONGEST_TRAVEL / 2, most);
        int last = reach_from(search, kept, done, 1, LONGEST_TRAVEL / 2, most);
        if (last == done) /* the next frame is a jump away */
            last = reach_from(search, kept, done, 1, INFINITY, 1);
        if (last == done)
            break;
        TRY(refine_stretch(search, kept, first, done, last));
        done = last;
    }
    restore_fits(search, kept);
    return SPX_OK;
}
