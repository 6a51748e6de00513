/* What tracking remembers from frame to frame: where each bead is expected, and where the reference
 * beads began. A frame's regions depend only on frames at least `lag` before it, so the output does
 * not depend on how fast results arrive. */
#ifndef SUBPIX_TRACK_FOLLOWER_H
#define SUBPIX_TRACK_FOLLOWER_H

#include "base/common.h"
#include "subpix/beads.h"

enum { MOST_REFERENCES = 128 };

typedef struct follower {
    int count, lag;
    bool moves;
    int reference_count, references[MOST_REFERENCES];
    double *expected; /* a ring of `lag` frames of positions */
    double origins[MOST_REFERENCES][3];
    double *state; /* as exported: the ring from the next frame on, then the origins */
} follower;

/* Reads the list of reference beads. */
spx_status follower_parse_references(follower *self, const char *text);

/* The caller frees the follower even after a failure. */
spx_status follower_start(follower *self, const spx_beads_params *params, int count);
void follower_free(follower *self);

const double *follower_positions(const follower *self, uint64_t job);

/* Takes in a job's results, and flags a bead whose region has jumped to another. */
void follower_update(follower *self, uint64_t job, spx_track_result *results);

/* How far the reference beads have moved in x, y and z. False if none of them was trusted. */
bool follower_drift(follower *self, const spx_track_result *results, double drift[3]);

/* The size is 0 if nothing is remembered. A restored follower starts at job 0. */
size_t follower_state_size(const follower *self);
const void *follower_export(follower *self, uint64_t next_job);
void follower_restore(follower *self, const void *state);

#endif
