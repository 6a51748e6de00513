/* One attempt to align a chunk, from the search for peaks to a survey of what is left
 * unexplained. */
#ifndef SUBPIX_ALIGN_ATTEMPT_H
#define SUBPIX_ALIGN_ATTEMPT_H

#include "align/deformation.h"
#include "align/still.h"

/* Frames differ in content if the survey's `changing` share exceeds this. Their edges and a
 * camera's noise give less. */
static const double NOTABLE_CHANGE = 0.1;
/* If the survey's `immobile` share is below this, the frames have moved too far to be locked onto
 * something that stands still. */
static const double NOTABLE_IMMOBILE = 0.3;

/* The result of an attempt, kept while another is made. */
typedef struct outcome {
    slot_fit *fits;
    uint32_t *flags;
    band_view view;
    layer_survey survey;
    int lifetime;
    bool found_still;
} outcome;

typedef struct rigid_search {
    movie *frames;
    registration search;
    still_finder still;
    deformation_finder deformation;
    double start[2]; /* the drift of the last trusted frame, from which the search starts */
    layer_survey survey;
    int lifetime;     /* as measure_lifetime() gives it */
    bool found_still; /* whether the movie's still layer is from this attempt */
    bool changes;     /* whether the plain view has shown a specimen that keeps changing */
    outcome first, latest;
    outcome fallback; /* the result to return to if a second try does no better */
    slot_fit *scratch;
} rigid_search;

/* The grid `on` must hold a whole frame. */
spx_status rigid_create(rigid_search *self, movie *frames, fft_grid on);

/* Sweeps and refines the members in turn, until none moves. */
spx_status search_and_refine(rigid_search *self);

/* Clears the flags of all frames that are not lost, keeps their drifts, and cuts the bands in that
 * view. */
spx_status readmit_frames(rigid_search *self, band_view view);

/* Searches for the members that are not placed, and flags those that do not belong. It then cuts
 * the windows again at the new drifts, and surveys the result. */
spx_status settle_members(rigid_search *self);

/* Readmits the frames, aligns each to the few before it, and then calls settle_members(). */
spx_status follow_frames(rigid_search *self, band_view view);

/* A still layer shows in the survey directly. If the frames have locked onto it, it shows as a
 * drift near 0 that leaves the specimen unexplained. */
bool may_have_still_layer(const layer_survey *survey);

/* Looks for a still layer as find_still_layer() does, and settles the frames without it. */
spx_status remove_still_layer(rigid_search *self, bool with_first_frame);

/* Whether the frames differ by more than drift and noise. */
bool frames_differ(const rigid_search *self);

void keep_outcome(const rigid_search *self, outcome *kept);
void restore_outcome(rigid_search *self, const outcome *kept);

/* Restores the outcome, and cuts its bands again. */
spx_status go_back(rigid_search *self, const outcome *kept);

#endif
