#include "align/rigid.h"

#include "align/ambiguity.h"
#include "align/bands.h"
#include "align/flashes.h"
#include "align/jumps.h"
#include "align/outliers.h"
#include "align/second_try.h"
#include "align/stretches.h"
#include "dsp/median.h"

static const double UNSETTLED_STEP = 0.05, MOST_UNCERTAINTY = 1; /* px */

/* An overlay that changes, such as a running clock, leaves at least this share unexplained. */
static const double FLICKERING_SHARE = 0.01;

/* Whether the part that all members show is under half of the frame along either axis. */
static bool travels_far(const registration *search) {
    const region shared = shared_part(search, WHOLE_FRAME);
    return 2 * (shared.high[0] - shared.low[0]) < search->side[0] ||
           2 * (shared.high[1] - shared.low[1]) < search->side[1];
}

/* A later chunk may move too little to reveal a still layer by itself. The movie's first frame,
 * which is further away, can reveal it. */
static spx_status compare_with_first_frame(rigid_search *self) {
    registration *search = &self->search;
    if (!self->frames->has_first_frame || self->frames->first_frame.has_flash ||
        !search->fits[self->frames->count].is_member ||
        self->survey.immobile < 1 - NOTABLE_IMMOBILE || travels_far(search))
        return SPX_OK;
    bool differs;
    TRY(first_frame_differs(&self->still, &differs));
    return differs ? remove_still_layer(self, true) : SPX_OK;
}

/* Makes the first attempt, and follows up any ambiguous peaks or still layer that it shows. The
 * bands must have been cut in the plain view. */
static spx_status align_plainly(rigid_search *self) {
    bool is_doubtful;
    TRY(settle_members(self));
    keep_outcome(self, &self->first);
    still_start(&self->still);
    TRY(has_second_peak(self, &is_doubtful));
    is_doubtful |= frames_differ(self);
    if (is_doubtful)
        TRY(follow_frames(self, VIEW_PLAIN));
    if (may_have_still_layer(&self->survey))
        TRY(remove_still_layer(self, false));
    TRY(compare_with_first_frame(self));
    return is_doubtful || self->found_still ? resolve_ambiguity(self) : SPX_OK;
}

/* Something that stays in place but flickers, such as a clock's digits or a cluster of hot pixels
 * with its shot noise, fits neither layer. The frames then lock onto it, or it corrupts the still
 * layer that was found. */
static bool is_unexplained(const rigid_search *self) {
    if (self->found_still)
        return self->survey.changing > FLICKERING_SHARE ||
               2 * registration_members(&self->search) <= self->frames->count;
    return self->survey.still > FLICKERING_SHARE ||
           (may_have_still_layer(&self->survey) && self->survey.immobile > 1 - NOTABLE_IMMOBILE);
}

/* Whether the new drifts differ from the fallback's, and from 0, by more than their error. The
 * flickering pixels may be the specimen's own, and then the holes left in their place stand still
 * and give a false drift of 0. */
static bool moves_otherwise(rigid_search *self) {
    const registration *search = &self->search;
    const double tolerance = AGREEMENT + MEDIAN_OF(search, uncertainty);
    track drifts = self->still.tracks.scratch[0];
    save_track(search, drifts);
    const int count = measure_departures(search, self->fallback.fits);
    return sorted_median(search->scratch, count) > tolerance &&
           track_size(search, drifts) > 2 * tolerance;
}

static spx_status try_without_flickering_pixels(rigid_search *self) {
    registration *search = &self->search;
    const bool was_unexplained = is_unexplained(self);
    if (!self->frames->params->fixed_pattern || !(was_unexplained || self->found_still))
        return SPX_OK;
    TRY(leave_out_flickering_pixels(self->frames));
    if (self->frames->change_limit == 0)
        return SPX_OK;
    const int before = registration_members(search);
    const double uncertainty = MEDIAN_OF(search, uncertainty);
    const layer_survey first = self->first.survey;
    keep_outcome(self, &self->fallback);
    TRY(start_afresh(self, VIEW_PLAIN));
    TRY(align_plainly(self));
    if (!is_weak(search, before) && self->survey.changing < NOTABLE_CHANGE &&
        (was_unexplained || MEDIAN_OF(search, uncertainty) < uncertainty) && moves_otherwise(self))
        return SPX_OK;
    self->first.survey = first;
    self->frames->change_limit = 0;
    return return_to_fallback(self);
}

/* Once a chunk has been aligned without its flickering pixels, the next one is too. */
static spx_status find_members(rigid_search *self) {
    self->lifetime = 0;
    self->found_still = self->still.tracks.has_swimmer = false;
    if (self->frames->change_limit > 0)
        TRY(leave_out_flickering_pixels(self->frames));
    TRY(cut_bands(&self->search, WHOLE_FRAME));
    TRY(align_plainly(self));
    if (self->frames->change_limit == 0)
        TRY(try_without_flickering_pixels(self));
    return overcome_flashes(self);
}

static void flag_far_frames(movie *frames, registration *search) {
    for (int axis = 0; axis < 2; axis++) {
        int count = 0;
        for (int i = 0; i < frames->count; i++)
            if (search->fits[i].is_member)
                search->sums[count++] = (float)search->fits[i].drift[axis];
        const double median = count ? sorted_median(search->sums, count) : 0;
        for (int i = 0; i < frames->count; i++)
            if (search->fits[i].is_member &&
                fabs(search->fits[i].drift[axis] - median) > frames->params->max_shift)
                frames->frames[i].flag |= SPX_FLAG_OUT_OF_RANGE;
    }
}

/* Flags the members whose drift is out of range, imprecise, unconverged or tied to nothing. The
 * error allowed grows with sqrt(B), as the width of a peak does. */
static void flag_unreliable_frames(movie *frames, registration *search) {
    const slot_fit *template = &search->fits[frames->count];
    const bool has_reference = frames->template_frames
                                   ? template->is_member && template->score > clear_score(search)
                                   : registration_members(search) > 1;
    const double loosest = MOST_UNCERTAINTY * sqrt(frames->params->b_factor / 100);
    flag_far_frames(frames, search);
    for (int i = 0; i < frames->count; i++) {
        const slot_fit *fit = &search->fits[i];
        if (!fit->is_member)
            continue;
        if (fit->uncertainty > loosest || fit->last_step > MAX(UNSETTLED_STEP, fit->uncertainty))
            frames->frames[i].flag |= SPX_FLAG_NOT_CONVERGED;
        if (!has_reference)
            frames->frames[i].flag |= SPX_FLAG_NO_REFERENCE;
    }
}

/* Frames with flashes are left out of the template, unless that would leave it empty. */
static void keep_a_template_frame(movie *frames) {
    bool has_clean = frames->template_frames > 0;
    for (int i = 0; i < frames->count; i++)
        has_clean |= !frames->frames[i].flag && !frames->frames[i].has_flash;
    for (int i = 0; i < frames->count; i++)
        frames->frames[i].has_flash &= has_clean;
}

spx_status find_rigid_drift(rigid_search *self) {
    movie *frames = self->frames;
    registration *search = &self->search;
    for (movie_frame *frame = frames->frames; frame < frames->frames + frames->count; frame++) {
        frame->drift[0] = self->start[0];
        frame->drift[1] = self->start[1];
        frame->flag = frame->is_lost ? SPX_FLAG_NO_SIGNAL : 0;
    }
    registration_start(search);
    TRY(find_members(self));
    TRY(registration_adapt(search));
    TRY(registration_refine(search, least_score(search)));
    TRY(check_jumps(frames, search, self->start, self->scratch, self->changes || self->lifetime));
    if (self->lifetime || travels_far(search))
        TRY(refine_stretches(search, self->scratch, self->lifetime));
    flag_unreliable_frames(frames, search);

    keep_a_template_frame(frames);

    int anchor = frames->template_frames ? frames->count : 0;
    while (anchor < frames->count && frames->frames[anchor].flag)
        anchor++;
    registration_anchor(search, anchor);
    for (int i = 0; i < frames->count; i++) {
        movie_frame *frame = &frames->frames[i];
        for (int axis = 0; axis < 2; axis++) {
            frame->drift[axis] = frame->flag ? 0 : search->fits[i].drift[axis];
            self->start[axis] = frame->flag ? self->start[axis] : frame->drift[axis];
        }
    }
    return SPX_OK;
}
