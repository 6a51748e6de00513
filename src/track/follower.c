#include "track/follower.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A region has jumped to another bead if its result moved over JUMP px, and lies within SAME_BEAD
 * px of another result that moved less. */
static const double JUMP = 4, SAME_BEAD = 2;

spx_status follower_parse_references(follower *self, const char *text) {
    self->reference_count = 0;
    for (const char *next = text; *next && self->reference_count < MOST_REFERENCES;) {
        char *end;
        const long bead = strtol(next, &end, 10);
        const bool is_number = end > next && bead >= 0 && bead < SPX_MAX_BEADS;
        end += strspn(end, " ");
        if (!is_number || (*end && (*end != ',' || !end[1])))
            return FAIL(SPX_ERROR_ARGUMENT,
                        "reference cannot be '%s'; give beads' numbers from 0, between commas",
                        text);
        self->references[self->reference_count++] = (int)bead;
        next = end + (*end == ',');
    }
    return SPX_OK;
}

static size_t frame_size(const follower *self) {
    return 2 * (size_t)self->count * sizeof(double);
}

static size_t origins_size(const follower *self) {
    return (size_t)self->reference_count * sizeof *self->origins;
}

static double *positions_of(const follower *self, uint64_t job) {
    return self->expected + 2 * (size_t)self->count * (job % (uint64_t)self->lag);
}

spx_status follower_start(follower *self, const spx_beads_params *params, int count) {
    self->count = count;
    self->moves = params->positions && params->follow;
    self->lag = self->moves ? params->follow_lag : 1;
    TRY(follower_parse_references(self, params->reference));
    for (int i = 0; i < self->reference_count; i++) {
        if (self->references[i] >= count)
            return FAIL(SPX_ERROR_ARGUMENT, "reference names bead %d, but the beads are 0 to %d",
                        self->references[i], count - 1);
        self->origins[i][0] = self->origins[i][1] = self->origins[i][2] = NAN;
    }
    self->expected = calloc((size_t)self->lag, frame_size(self));
    self->state = malloc((size_t)self->lag * frame_size(self) + origins_size(self));
    if (!self->expected || !self->state)
        return OUT_OF_MEMORY();
    for (int job = 0; params->positions && job < self->lag; job++)
        memcpy(positions_of(self, (uint64_t)job), params->positions, frame_size(self));
    return SPX_OK;
}

void follower_free(follower *self) {
    free(self->expected);
    free(self->state);
}

const double *follower_positions(const follower *self, uint64_t job) {
    return positions_of(self, job);
}

static double distance_moved(const double *expected, const spx_track_result *result) {
    const double *from = expected + 2 * result->job.bead;
    return hypot(result->x - from[0], result->y - from[1]);
}

static bool took_another_bead(const follower *self, const double *expected,
                              const spx_track_result *results, int bead) {
    const spx_track_result *own = &results[bead];
    const double moved = distance_moved(expected, own);
    for (const spx_track_result *other = results; moved > JUMP && other < results + self->count;
         other++)
        if (fabs(other->x - own->x) < SAME_BEAD && fabs(other->y - own->y) < SAME_BEAD &&
            distance_moved(expected, other) < moved)
            return true;
    return false;
}

/* A region does not follow a bead at its edge, which may be a neighbour of the one that was
 * lost. */
void follower_update(follower *self, uint64_t job, spx_track_result *results) {
    double *expected = positions_of(self, job);
    for (int bead = 0; self->count > 1 && bead < self->count; bead++) {
        spx_track_result *own = &results[bead];
        if (took_another_bead(self, expected, results, bead)) {
            own->x = own->y = own->z = NAN;
            own->flag = SPX_FLAG_OUTLIER;
        }
    }
    const double *latest = positions_of(self, job + (uint64_t)self->lag - 1);
    for (int bead = 0; self->moves && bead < self->count; bead++) {
        const bool found = (results[bead].flag & ~(uint32_t)SPX_FLAG_OUT_OF_RANGE) == 0;
        expected[2 * bead] = found ? results[bead].x : latest[2 * bead];
        expected[2 * bead + 1] = found ? results[bead].y : latest[2 * bead + 1];
    }
}

/* A reference that is first seen late gets an origin that agrees with the others' drift, so that
 * the mean does not jump. */
bool follower_drift(follower *self, const spx_track_result *results, double drift[3]) {
    int known = 0;
    bool any_origin = false;
    drift[0] = drift[1] = drift[2] = 0;
    for (int i = 0; i < self->reference_count; i++) {
        const spx_track_result *bead = &results[self->references[i]];
        const double place[3] = {bead->x, bead->y, bead->z};
        any_origin |= !isnan(self->origins[i][0]);
        if (bead->flag || isnan(self->origins[i][0]))
            continue;
        known++;
        for (int axis = 0; axis < 3; axis++)
            drift[axis] += (place[axis] - self->origins[i][axis] - drift[axis]) / known;
    }
    if (any_origin && !known)
        return false;
    for (int i = 0; i < self->reference_count; i++) {
        const spx_track_result *bead = &results[self->references[i]];
        const double place[3] = {bead->x, bead->y, bead->z};
        if (bead->flag || !isnan(self->origins[i][0]))
            continue;
        known++;
        for (int axis = 0; axis < 3; axis++)
            self->origins[i][axis] = place[axis] - drift[axis];
    }
    return known > 0 || self->reference_count == 0;
}

size_t follower_state_size(const follower *self) {
    return self->moves || self->reference_count
               ? (size_t)self->lag * frame_size(self) + origins_size(self)
               : 0;
}

const void *follower_export(follower *self, uint64_t next_job) {
    char *end = (char *)self->state;
    for (uint64_t ahead = 0; ahead < (uint64_t)self->lag; ahead++)
        end = mempcpy(end, positions_of(self, next_job + ahead), frame_size(self));
    memcpy(end, self->origins, origins_size(self));
    return self->state;
}

void follower_restore(follower *self, const void *state) {
    const size_t ring = (size_t)self->lag * frame_size(self);
    memcpy(self->expected, state, ring);
    memcpy(self->origins, (const char *)state + ring, origins_size(self));
}
