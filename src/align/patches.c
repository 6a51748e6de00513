#include "align/patches.h"

#include <string.h>

#include "dsp/fft_size.h"

/* The least score of a frame in a patch, and the least median score of a patch. They are lower than
 * in a sweep, because noise scores far less at the nearest peak than at the highest anywhere. */
static const double LEAST_SCORE = 2.5, LEAST_MEDIAN_SCORE = 4;
/* If the local motion exceeds so many px, patches may be cut again to follow it. */
static const double WORTH_FOLLOWING = 0.5;
/* A bias of this share of the noise adds 3% to the error. */
static const double PULL_IN_NOISE = 0.25;
/* This floor, in px, keeps the weight of a patch without noise finite. */
static const double LEAST_UNCERTAINTY = 0.001;

static int patch_count(const patch_grid *self) {
    return self->measured.patches[0] * self->measured.patches[1];
}

spx_status patches_create(patch_grid *self, const movie *frames) {
    workspace *work = frames->work;
    const int *counts = frames->params->patches;
    const int side[2] = {patch_side(frames->size[0], counts[0]),
                         patch_side(frames->size[1], counts[1])};
    TRY(registration_create_local(&self->search, frames, side));
    patch_shifts *measured = &self->measured;
    *measured = (patch_shifts){{counts[0], counts[1]}};
    const size_t patches = (size_t)patch_count(self), shifts = patches * (size_t)frames->capacity;
    TRY(workspace_host(work, patches, sizeof *measured->centres, &measured->centres));
    TRY(workspace_host(work, patches, sizeof *self->states, &self->states));
    TRY(workspace_host(work, shifts, sizeof *measured->shifts, &measured->shifts));
    return workspace_host(work, shifts, sizeof *measured->scratch, &measured->scratch);
}

/* The patches cover what all trusted frames show, or if that is little, the whole frame. */
static region covered_part(const movie *frames, int margin) {
    region part;
    for (int axis = 0; axis < 2; axis++) {
        const double length = frames->size[axis];
        double least = 0, most = 0;
        for (int i = 0; i < frames->count; i++) {
            least = MIN(least, frames->frames[i].drift[axis]);
            most = MAX(most, frames->frames[i].drift[axis]);
        }
        const bool shared = 2 * (most - least) < length;
        part.low[axis] = margin - 0.5 - (shared ? least : 0);
        part.high[axis] = length - margin - 0.5 - (shared ? most : 0);
    }
    return part;
}

static region place_patch(const patch_grid *self, const movie *frames, int patch) {
    const region all = covered_part(frames, blind_margin(&self->search));
    const int *counts = self->measured.patches, index[2] = {patch % counts[0], patch / counts[0]};
    region own;
    for (int axis = 0; axis < 2; axis++) {
        const double step = (all.high[axis] - all.low[axis]) / (counts[axis] + 1);
        const double centre = all.low[axis] + (index[axis] + 1) * step;
        own.low[axis] = centre - MIN(step, self->search.side[axis] / 2.0);
        own.high[axis] = 2 * centre - own.low[axis];
        self->measured.centres[patch][axis] = (float)(2 * centre / (frames->size[axis] - 1) - 1);
    }
    return own;
}

/* Stores a patch's shifts, and returns whether it has enough signal. All its frames are weighted by
 * their median uncertainty, since that of a single frame is too noisy. */
static bool record_patch(patch_grid *self, const movie *frames, int patch) {
    const double uncertainty = MAX(MEDIAN_OF(&self->search, uncertainty), LEAST_UNCERTAINTY);
    const bool good =
        MEDIAN_OF(&self->search, score) > LEAST_MEDIAN_SCORE && uncertainty < INFINITY;
    for (int i = 0; i < frames->count; i++) {
        const slot_fit *fit = &self->search.fits[i];
        const double *drift = frames->frames[i].drift;
        const bool usable = good && fit->is_member && fit->score > LEAST_SCORE;
        self->measured.shifts[patch * frames->count + i] =
            (patch_shift){{(float)(fit->drift[0] - drift[0]), (float)(fit->drift[1] - drift[1])},
                          usable ? (float)(1 / (uncertainty * uncertainty)) : 0};
    }
    return good;
}

static spx_status measure_patch(patch_grid *self, const movie *frames, int patch) {
    registration *search = &self->search;
    patch_state *state = &self->states[patch];
    const region own = place_patch(self, frames, patch);
    registration_start(search);
    for (int i = 0; i < frames->count; i++)
        for (int axis = 0; axis < 2; axis++)
            search->fits[i].drift[axis] +=
                local_motion(frames->frames[i].local[axis], self->measured.centres[patch]);
    TRY(cut_bands(search, own));
    TRY(registration_refine(search, LEAST_SCORE));
    state->is_pulled =
        window_pull(search) > MAX(NEGLIGIBLE_PULL, PULL_IN_NOISE * MEDIAN_OF(search, uncertainty));
    if (self->measured.is_anchored)
        registration_anchor(search, frames->count);
    state->is_good = record_patch(self, frames, patch);
    return SPX_OK;
}

/* A patch that followed the field would give the same shifts again, unless its windows pulled them,
 * or a frame found no peak or an outlying one. */
static bool gains_by_following(const patch_grid *self, const movie *frames, int patch) {
    for (int i = 0; i < frames->count; i++)
        if (!frames->frames[i].flag && self->measured.shifts[patch * frames->count + i].weight == 0)
            return true;
    return self->states[patch].is_pulled;
}

static spx_status measure_patches(patch_grid *self, const movie *frames, bool is_again,
                                  int *measured, int *good) {
    *measured = *good = 0;
    for (int patch = 0; patch < patch_count(self); patch++) {
        if (!is_again || gains_by_following(self, frames, patch)) {
            TRY(measure_patch(self, frames, patch));
            ++*measured;
        }
        *good += self->states[patch].is_good;
    }
    return SPX_OK;
}

/* Sets the trusted frames' local motion, and returns the greatest at any patch, in px. Without a
 * template, it is measured from the first trusted frame. */
static double apply_field(const patch_grid *self, const motion_field *field, movie *frames) {
    float origin[2][SPACE_TERMS] = {0};
    bool has_origin = self->measured.is_anchored;
    double greatest = 0;
    for (int i = 0; i < frames->count; i++) {
        movie_frame *frame = &frames->frames[i];
        if (frame->flag)
            continue;
        field_in_frame(field, i, frame->local);
        if (!has_origin)
            memcpy(origin, frame->local, sizeof origin);
        has_origin = true;
        for (int axis = 0; axis < 2; axis++) {
            for (int k = 0; k < SPACE_TERMS; k++)
                frame->local[axis][k] -= origin[axis][k];
            for (int patch = 0; patch < patch_count(self); patch++)
                greatest =
                    MAX(greatest,
                        fabs(local_motion(frame->local[axis], self->measured.centres[patch])));
        }
    }
    return greatest;
}

spx_status find_local_motion(patch_grid *self, movie *frames, bool *fitted) {
    self->measured.frames = frames->count;
    self->measured.is_anchored = frames->template_frames > 0;
    registration_start(&self->search);
    TRY(prepare_whole_frames(&self->search));
    int measured, good;
    bool follow = true;
    for (int round = 0; round < 2 && follow; round++) {
        motion_field field = {frames->count};
        TRY(measure_patches(self, frames, round > 0, &measured, &good));
        if (!measured)
            break;
        *fitted = 2 * good > patch_count(self) && fit_field(&self->measured, &field);
        follow = apply_field(self, &field, frames) > WORTH_FOLLOWING;
    }
    if (2 * good <= patch_count(self))
        spx_log(SPX_LOG_WARNING,
                "keeping the rigid result: only %d of %d patches have enough signal for local "
                "motion; ask for fewer",
                good, patch_count(self));
    else if (!*fitted)
        spx_log(SPX_LOG_WARNING,
                "keeping the rigid result: no local motion stands out from the noise");
    return SPX_OK;
}
