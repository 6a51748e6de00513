#include "track/follower.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "dsp/median.h"

/* A region has jumped to another bead if its result moved over JUMP px, and lies within SAME_BEAD
 * px of another result that moved less. */
static const double JUMP = 4, SAME_BEAD = 2;

/* A bead comes back within LEAST_REACH px, and SPREADS times its RMS wander, of where it was. */
static const double LEAST_REACH = 3, SPREADS = 4;

/* The reach is at most these shares of a region's side. A stranger comes in at the edge, which is
 * beyond the first, and spends less time within the second than on its way there. */
static const double GREATEST_REACH = 0.25, REACH_IN_DOUBT = 0.125;

enum {
    MEMORY = 1024,     /* frames, which span the slow wander of a tether at a low force */
    MOST_DOUBT = 1024, /* frames that a bead must at most be back for */
    QUICK_DOUBT = 32,  /* is reached quickly, as two beads look like one soon after they overlap */
    LEAST_FOR_DRIFT = 3, /* beads, so that one which floats away does not carry the median */
};

struct whereabouts {
    double start[2], last[2], centre[2];
    double variance; /* about the centre */
    int sightings;   /* up to MEMORY */
    int doubt;       /* frames that it must stay near before it is believed */
    int is_lost;
    int lost_with_others; /* as when the light fails, after which the stage may be elsewhere */
};

static size_t frame_size(const follower *self) {
    return 2 * (size_t)self->count * sizeof(double);
}

static size_t beads_size(const follower *self) {
    return (size_t)self->count * sizeof *self->beads;
}

static double *positions_of(const follower *self, uint64_t job) {
    return self->expected + 2 * (size_t)self->count * (job % (uint64_t)self->lag);
}

spx_status follower_start(follower *self, const spx_beads_params *params, int count, int width,
                          int height) {
    int region_width, region_height;
    spx_beads_region(params, &region_width, &region_height);
    const bool moves = params->positions && params->follow;
    *self = (follower){count,
                       moves ? params->follow_lag : 1,
                       moves,
                       MIN(region_width, region_height),
                       {width - 1, height - 1}};
    self->expected = calloc((size_t)self->lag, frame_size(self));
    self->beads = calloc(1, beads_size(self));
    self->scratch = calloc(2 * (size_t)count, sizeof *self->scratch);
    if (!self->expected || !self->beads || !self->scratch)
        return OUT_OF_MEMORY();
    for (int job = 0; params->positions && job < self->lag; job++)
        memcpy(positions_of(self, (uint64_t)job), params->positions, frame_size(self));
    for (int bead = 0; params->positions && bead < count; bead++) {
        const double x = params->positions[2 * bead], y = params->positions[2 * bead + 1];
        self->beads[bead] = (whereabouts){{x, y}, {x, y}, {x, y}};
    }
    return SPX_OK;
}

void follower_free(follower *self) {
    free(self->expected);
    free(self->beads);
    free(self->scratch);
}

const double *follower_positions(const follower *self, uint64_t job) {
    return positions_of(self, job);
}

static double distance_from(const double *place, const spx_track_result *result) {
    const double dx = result->x - place[0], dy = result->y - place[1];
    return sqrt(dx * dx + dy * dy);
}

/* A region does not follow a bead at its edge, which may be a neighbour of the one that was
 * lost. */
static bool is_located(const spx_track_result *result) {
    return (result->flag & ~(uint32_t)SPX_FLAG_OUT_OF_RANGE) == 0;
}

static void disown(spx_track_result *result) {
    result->x = result->y = result->z = NAN;
    result->flag = SPX_FLAG_OUTLIER;
}

static bool took_another_bead(const follower *self, const double *expected,
                              const spx_track_result *results, int bead) {
    const spx_track_result *own = &results[bead];
    const double moved = distance_from(expected + 2 * bead, own);
    for (int other = 0; moved > JUMP && other < self->count; other++)
        if (fabs(results[other].x - own->x) < SAME_BEAD &&
            fabs(results[other].y - own->y) < SAME_BEAD &&
            distance_from(expected + 2 * other, &results[other]) < moved)
            return true;
    return false;
}

static double usual_reach(const whereabouts *bead) {
    return bead->sightings ? LEAST_REACH + SPREADS * sqrt(bead->variance) : INFINITY;
}

/* Whether a bead that was followed has gone, or has been replaced by one far away. */
static bool has_vanished(const follower *self, const whereabouts *bead,
                         const spx_track_result *result) {
    const double moved = distance_from(bead->last, result);
    return isnan(moved) ||
           (is_located(result) && moved > GREATEST_REACH * self->side && moved > usual_reach(bead));
}

static void note_losses(follower *self, const spx_track_result *results) {
    int followed = 0, vanished = 0;
    for (int i = 0; i < self->count; i++) {
        followed += !self->beads[i].is_lost;
        vanished += !self->beads[i].is_lost && has_vanished(self, &self->beads[i], &results[i]);
    }
    for (int i = 0; vanished && i < self->count; i++) {
        whereabouts *bead = &self->beads[i];
        if (!bead->is_lost && has_vanished(self, bead, &results[i])) {
            bead->is_lost = true;
            bead->lost_with_others =
                vanished > 1 && 2 * vanished > followed && results[i].flag != SPX_FLAG_OUTLIER;
        }
    }
}

/* Moves the lost beads' places as the others have moved. Steps would add up their noise, so this
 * compares the median displacements since the start. */
static void carry_lost_beads(follower *self, const spx_track_result *results) {
    float *before = self->scratch, *now = before + self->count;
    int lost = 0;
    for (int i = 0; i < self->count; i++)
        lost += self->beads[i].is_lost;
    for (int axis = 0; lost && axis < 2; axis++) {
        int count = 0;
        for (int i = 0; i < self->count; i++) {
            const whereabouts *bead = &self->beads[i];
            if (bead->is_lost || !bead->sightings || !is_located(&results[i]))
                continue;
            before[count] = (float)(bead->last[axis] - bead->start[axis]);
            now[count++] = (float)((axis ? results[i].y : results[i].x) - bead->start[axis]);
        }
        if (count < LEAST_FOR_DRIFT)
            return;
        const double drift = sorted_median(now, count) - sorted_median(before, count);
        for (whereabouts *bead = self->beads; bead < self->beads + self->count; bead++) {
            bead->last[axis] += bead->is_lost ? drift : 0;
            bead->centre[axis] += bead->is_lost ? drift : 0;
        }
    }
}

/* Whether what a lost bead's region shows is that bead. Whatever is seen elsewhere in the region,
 * or overlapping, may be a stranger on its way through. A bead must then stay near for longer than
 * that took. */
static bool has_returned(const follower *self, whereabouts *bead, const spx_track_result *result) {
    if (result->flag & SPX_FLAG_NO_SIGNAL)
        return false;
    if (bead->lost_with_others && is_located(result) && !bead->doubt)
        return true;
    const double reach =
        fmin(usual_reach(bead), (bead->doubt ? REACH_IN_DOUBT : GREATEST_REACH) * self->side);
    const bool is_near =
        distance_from(bead->last, result) < reach || distance_from(bead->centre, result) < reach;
    if (is_near && !bead->doubt)
        return true;
    const int for_overlap = bead->doubt < QUICK_DOUBT ? QUICK_DOUBT / 4 : 1;
    bead->doubt = MIN(bead->doubt + (is_near            ? -1
                                     : isnan(result->x) ? for_overlap
                                                        : 2),
                      MOST_DOUBT);
    return false;
}

static void remember(whereabouts *bead, const spx_track_result *result) {
    const double away = bead->sightings ? distance_from(bead->centre, result) : 0;
    bead->sightings = MIN(bead->sightings + 1, MEMORY);
    bead->variance += (away * away - bead->variance) / bead->sightings;
    bead->last[0] = result->x;
    bead->last[1] = result->y;
    for (int axis = 0; axis < 2; axis++)
        bead->centre[axis] += (bead->last[axis] - bead->centre[axis]) / bead->sightings;
    bead->is_lost = bead->lost_with_others = false;
}

void follower_update(follower *self, uint64_t job, spx_track_result *results) {
    double *expected = positions_of(self, job);
    for (int i = 0; self->count > 1 && i < self->count; i++)
        if (took_another_bead(self, expected, results, i))
            disown(&results[i]);
    if (!self->moves)
        return;
    note_losses(self, results);
    carry_lost_beads(self, results);
    for (int i = 0; i < self->count; i++) {
        whereabouts *bead = &self->beads[i];
        if (bead->is_lost && !has_returned(self, bead, &results[i]) && !isnan(results[i].x))
            disown(&results[i]);
        if (is_located(&results[i]))
            remember(bead, &results[i]);
        for (int axis = 0; axis < 2; axis++)
            expected[2 * i + axis] = fmin(fmax(bead->last[axis], 0), self->limits[axis]);
    }
}

size_t follower_state_size(const follower *self) {
    return self->moves ? (size_t)self->lag * frame_size(self) + beads_size(self) : 0;
}

void follower_export(const follower *self, uint64_t next_job, void *state) {
    if (!self->moves)
        return;
    state = mempcpy(state, self->beads, beads_size(self));
    for (uint64_t ahead = 0; ahead < (uint64_t)self->lag; ahead++)
        state = mempcpy(state, positions_of(self, next_job + ahead), frame_size(self));
}

void follower_restore(follower *self, const void *state) {
    if (!self->moves)
        return;
    memcpy(self->beads, state, beads_size(self));
    memcpy(self->expected, (const char *)state + beads_size(self),
           (size_t)self->lag * frame_size(self));
}
