#include "align/jumps.h"

#include "align/bands.h"
#include "align/timeline.h"
#include "dsp/median.h"

/* Two frames have no clear peak if they overlap by less than so many px, which is two tapers, or by
 * less than this share of a side. */
static const double LEAST_OVERLAP = 16, LEAST_OVERLAP_SHARE = 1.0 / 8;
/* A step is a jump if it is longer than so many px, which is about a peak's width, and than so many
 * times the median step. */
static const double SHORTEST_JUMP = 5, JUMP_STEPS = 4;
/* A pair of whole frames scores at least a member's score over the root of the number of members. A
 * pair with the least overlap keeps about this share of that. */
static const double LEAST_PAIR_SHARE = 0.4;
/* A step that wraps around the other way is taken only if it scores this many times as much. A
 * still layer holds ghosts of what has left the frame, and those match there too. */
static const double WRAP_MARGIN = 2;

static double step_length(const slot_fit *a, const slot_fit *b) {
    return hypot(a->drift[0] - b->drift[0], a->drift[1] - b->drift[1]);
}

/* Returns a bit for each axis along which the step could really be a longer one in the opposite
 * direction, which the periodic correlation would show at the same place. */
static int wrapping_axes(const registration *search, const slot_fit *a, const slot_fit *b) {
    const int period[2] = {search->band.fft_width, search->band.fft_height};
    int axes = 0;
    for (int axis = 0; axis < 2; axis++) {
        const double other = period[axis] - fabs(a->drift[axis] - b->drift[axis]);
        if (search->side[axis] - other >
            MAX(LEAST_OVERLAP_SHARE * search->side[axis], LEAST_OVERLAP))
            axes |= 1 << axis;
    }
    return axes;
}

/* Scores the frame at position `next` against the one at `sure`, on the part that they share. It
 * tries each step that is the same modulo the FFT's size, and moves that frame and all beyond it by
 * the best. */
static spx_status try_step(registration *search, slot_fit *kept, int sure, int next,
                           double *score) {
    const double period[2] = {search->band.fft_width, search->band.fft_height};
    const int slot = slot_at(search, next), other = slot_at(search, sure);
    const int axes = wrapping_axes(search, &kept[slot], &kept[other]);
    double best[2] = {0};
    *score = 0;
    for (int wraps = 0; wraps < 4; wraps++) {
        if (wraps & ~axes)
            continue;
        double move[2];
        restore_fits(search, kept);
        for (int axis = 0; axis < 2; axis++) {
            const double step = kept[slot].drift[axis] - kept[other].drift[axis];
            move[axis] = wraps >> axis & 1 ? -copysign(period[axis], step) : 0;
            search->fits[slot].drift[axis] += move[axis];
        }
        for (int i = 0; i < search->slot_count; i++)
            search->fits[i].is_member = i == slot || i == other;
        search->fits[slot].is_held = search->fits[other].is_held = false;
        search->fits[slot].is_probed = search->fits[other].is_probed = false;
        TRY(cut_bands(search, shared_part(search, WHOLE_FRAME)));
        TRY(registration_refine(search, least_score(search)));
        const double own = search->fits[slot].is_member ? search->fits[slot].score : 0;
        if (!wraps || own > MAX(WRAP_MARGIN * *score, least_score(search))) {
            *score = own;
            memcpy(best, move, sizeof best);
        }
    }
    move_rest(search, kept, next, next > sure ? 1 : -1, best);
    return SPX_OK;
}

static double median_step(const registration *search) {
    int count = 0;
    for (int i = 0, before = -1; i < search->movie->count; i++) {
        if (!search->fits[i].is_member)
            continue;
        if (before >= 0)
            search->scratch[count++] = (float)step_length(&search->fits[i], &search->fits[before]);
        before = i;
    }
    return count ? sorted_median(search->scratch, count) : 0;
}

static bool is_jump(const registration *search, const slot_fit *a, const slot_fit *b,
                    double usual) {
    return step_length(a, b) > MAX(SHORTEST_JUMP, JUMP_STEPS * usual) ||
           wrapping_axes(search, a, b);
}

/* Returns the position to check outwards from: the template's, or else the start of the longest run
 * of members without a jump. */
static int surest_position(const registration *search, double usual) {
    if (search->band.template_slot >= 0 && search->fits[search->band.template_slot].is_member)
        return 0;
    int best = 0, longest = 0;
    const slot_fit *before = NULL;
    for (int position = 0, first = 0, length = 0; position < search->slot_count; position++) {
        const slot_fit *fit = &search->fits[slot_at(search, position)];
        if (!fit->is_member)
            continue;
        if (!before || is_jump(search, fit, before, usual)) {
            first = position;
            length = 0;
        }
        before = fit;
        best = ++length > longest ? first : best;
        longest = MAX(length, longest);
    }
    return best;
}

/* In a specimen that changes, one object can match a different one. A pair of frames is then
 * clipped, and must score twice clear_score(). */
spx_status check_jumps(movie *frames, registration *search, const double last_drift[2],
                       slot_fit *kept, bool changes) {
    const double usual = median_step(search);
    const double expected = MEDIAN_OF(search, score) / sqrt(MAX(registration_members(search), 1));
    const double least = MAX(LEAST_PAIR_SHARE * expected, changes ? 2 * clear_score(search) : 0);
    const int start = surest_position(search, usual);
    const band_view view = search->view;
    search->view = changes ? VIEW_CLIPPED : view;
    keep_fits(search, kept);
    for (int way = -1; way <= 1; way += 2) {
        bool is_adrift = false;
        for (int sure = start, next = start + way; next >= 0 && next < search->slot_count;
             next += way) {
            const int slot = slot_at(search, next), other = slot_at(search, sure);
            if (!kept[slot].is_member)
                continue;
            double score = INFINITY;
            slot_fit neighbour = kept[other];
            for (int axis = 0; axis < 2 && other == frames->count; axis++)
                neighbour.drift[axis] += last_drift[axis];
            const bool follows_neighbour =
                !is_adrift && !is_jump(search, &kept[slot], &neighbour, usual);
            if (!follows_neighbour || wrapping_axes(search, &kept[slot], &kept[other]))
                TRY(try_step(search, kept, sure, next, &score));
            is_adrift = !follows_neighbour && score < least;
            kept[slot].is_member = !is_adrift;
            if (is_adrift)
                frames->frames[slot].flag |= SPX_FLAG_NO_REFERENCE;
            else
                sure = next;
        }
    }
    restore_fits(search, kept);
    search->view = view;
    return SPX_OK;
}
