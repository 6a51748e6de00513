#include "align/ambiguity.h"

#include "align/bands.h"
#include "align/peaks.h"

/* try_whitening() puts every so many frames to its test. */
enum { TESTED_STEP = 4 };

/* A group of frames can stay on a wrong peak only if the right one is at least about half as high,
 * so a lower second peak needs no further look. */
static const double NOTABLE_SECOND_PEAK = 0.4;
/* An ambiguous frame is trusted if its step from its neighbour is too short to be chance: at most
 * so many px, and at most this share of the distance to its second peak. */
static const double LONGEST_STEP = 5, LONGEST_STEP_SHARE = 1.0 / 3;
/* A step is erratic, as matches by chance are, if it differs from the step before by more than this
 * share of the frame's shorter side. */
static const double ERRATIC_TURN = 1.0 / 6;
/* Whitening has resolved a lattice if it leaves at most this share of the frames ambiguous. */
static const double FEW_AMBIGUOUS = 0.1;

spx_status has_second_peak(rigid_search *self, bool *found) {
    registration *search = &self->search;
    TRY(find_second_peaks(search, self->start, self->frames->count));
    *found = false;
    for (const slot_fit *fit = search->fits; fit < search->fits + self->frames->count; fit++)
        *found |= fit->second_peak > NOTABLE_SECOND_PEAK &&
                  fit->second_peak * fit->score > least_score(search);
    return SPX_OK;
}

static int count_ambiguous(const registration *search) {
    int count = 0;
    for (int i = 0; i < search->frame_slots; i++)
        count += search->fits[i].is_member && search->fits[i].second_peak > AMBIGUOUS_SECOND_PEAK;
    return count;
}

/* Whether a frame is ambiguous, and too far from its neighbour to be trusted. */
static bool leaps(const slot_fit *fit, const double step[2]) {
    const double way = hypot(fit->second_peak_offset[0], fit->second_peak_offset[1]);
    return fit->second_peak > AMBIGUOUS_SECOND_PEAK &&
           hypot(step[0], step[1]) > MIN(LONGEST_STEP_SHARE * way, LONGEST_STEP);
}

/* Flags the frames that leap. All are flagged in two cases: if over a third are ambiguous and any
 * one leaps, or if the frames differ in content and most steps are erratic, which means that each
 * frame has matched some single feature by chance. */
static void flag_ambiguous(rigid_search *self) {
    registration *search = &self->search;
    movie_frame *frames = self->frames->frames;
    const int members = registration_members(search);
    const double erratic_turn = ERRATIC_TURN * MIN(search->side[0], search->side[1]);
    double last_step[2] = {0};
    int erratic = 0;
    bool any_leaps = false;
    for (int i = 0, before = -1; i < self->frames->count; i++) {
        const slot_fit *fit = &search->fits[i];
        if (fit->is_member && before >= 0) {
            const slot_fit *other = &search->fits[before];
            const double step[2] = {fit->drift[0] - other->drift[0],
                                    fit->drift[1] - other->drift[1]};
            frames[i].flag |= leaps(fit, step) ? SPX_FLAG_NOT_CONVERGED : 0;
            frames[before].flag |= leaps(other, step) ? SPX_FLAG_NOT_CONVERGED : 0;
            any_leaps |= frames[i].flag || frames[before].flag;
            erratic += hypot(step[0] - last_step[0], step[1] - last_step[1]) > erratic_turn;
            last_step[0] = step[0];
            last_step[1] = step[1];
        }
        before = fit->is_member ? i : before;
    }
    const bool differ = self->survey.changing > NOTABLE_CHANGE || search->view == VIEW_CLIPPED;
    const bool doubts_all =
        (any_leaps && 3 * count_ambiguous(search) > members) || (differ && 2 * erratic > members);
    for (int i = 0; i < self->frames->count; i++) {
        if (doubts_all && search->fits[i].is_member)
            frames[i].flag |= SPX_FLAG_NOT_CONVERGED;
        search->fits[i].is_member &= !frames[i].flag;
    }
}

static void move_tested_frames(registration *search, const slot_fit *ambiguous, int way) {
    for (int i = 1; i < search->frame_slots; i += TESTED_STEP)
        for (int axis = 0; axis < 2; axis++)
            search->fits[i].drift[axis] += way * ambiguous[i].second_peak_offset[axis];
}

/* Whitening brings out whatever does not repeat in a lattice. But it also brings out the windows'
 * edges, which match at the drift that they were cut for. As a test, some frames are cut as if
 * their second peak were the right one, and they must still prefer their first. */
static spx_status try_whitening(rigid_search *self) {
    registration *search = &self->search;
    const int before = registration_members(search);
    keep_outcome(self, &self->latest);
    TRY(follow_frames(self, VIEW_WHITENED));
    move_tested_frames(search, self->latest.fits, 1);
    TRY(cut_bands(search, WHOLE_FRAME));
    move_tested_frames(search, self->latest.fits, -1);
    TRY(find_second_peaks(search, self->start, 1));
    const int members = registration_members(search);
    if (2 * members <= before || count_ambiguous(search) > FEW_AMBIGUOUS * members)
        return go_back(self, &self->latest);
    search->view = VIEW_PLAIN;
    self->survey = self->latest.survey;
    TRY(cut_bands(search, WHOLE_FRAME));
    return registration_refine(search, least_score(search));
}

spx_status resolve_ambiguity(rigid_search *self) {
    registration *search = &self->search;
    TRY(find_second_peaks(search, self->start, 1));
    const bool repeats = 2 * count_ambiguous(search) > registration_members(search) &&
                         search->view == VIEW_PLAIN && self->survey.changing < NOTABLE_CHANGE;
    if (repeats)
        TRY(try_whitening(self));
    flag_ambiguous(self);
    return SPX_OK;
}
