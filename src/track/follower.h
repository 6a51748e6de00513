/* Keeps each region on its own bead from frame to frame. A frame's regions depend only on frames at
 * least `lag` before it, so the output does not depend on how fast results arrive. */
#ifndef SUBPIX_TRACK_FOLLOWER_H
#define SUBPIX_TRACK_FOLLOWER_H

#include "base/common.h"
#include "subpix/beads.h"

typedef struct whereabouts whereabouts;

typedef struct follower {
    int count, lag;
    bool moves;
    double side;      /* the shorter of a region, px */
    double limits[2]; /* the last pixel of a frame in x and y */
    double *expected; /* a ring of `lag` frames of positions */
    whereabouts *beads;
    float *scratch;
} follower;

/* The caller frees the follower even after a failure. */
spx_status follower_start(follower *self, const spx_beads_params *params, int count, int width,
                          int height);
void follower_free(follower *self);

const double *follower_positions(const follower *self, uint64_t job);

/* Takes in a job's results, and flags those that are of another bead than their region's. */
void follower_update(follower *self, uint64_t job, spx_track_result *results);

/* The size is 0 if nothing is remembered. A restored follower starts at job 0. */
size_t follower_state_size(const follower *self);
void follower_export(const follower *self, uint64_t next_job, void *state);
void follower_restore(follower *self, const void *state);

#endif
