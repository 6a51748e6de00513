#include "track/references.h"

#include <stdlib.h>
#include <string.h>

#include "dsp/median.h"

/* Stuck beads tremble by a few nm. These are the least motions that count as more than that: in px
 * sideways, in multiples of the tracking noise, and as a share of the z table's range. */
static const double LEAST_MOTION = 0.05, LEAST_OVER_NOISE = 4, LEAST_Z_SHARE = 0.002;

/* In such least motions: the step of its own at which a reference has slipped, and the distance
 * from the median at which it has no more weight. */
static const double SLIP = 3, DISAGREEMENT = 4;

/* A reference is loose if its mean squared step is over this many times the steadiest one's. Beads
 * of one sample differ in their noise by less. */
static const double LOOSE_RATIO = 4;

/* Tables differ in scale by up to this share, so references part as the focus drifts. */
static const double SCALE_ERROR = 0.03;

typedef struct reference {
    double origin[3];          /* NaN until it is first seen */
    double last[3];            /* its offset from the origin, less the drift, when last seen */
    double jitter[DIRECTIONS]; /* its mean squared step */
    int steps, is_loose;
} reference;

/* The references follow, and then a witness for each bead. */
struct reference_state {
    double drift[3];
    testimony testimony;
    reference references[];
};

/* The references of one frame that are trusted and have an origin. */
typedef struct sighted {
    int count;
    reference *own[MOST_REFERENCES];
    double offsets[MOST_REFERENCES][3], steps[MOST_REFERENCES][3];
    bool counts[MOST_REFERENCES]; /* towards the drift */
    double least[DIRECTIONS];     /* motion that is not noise */
} sighted;

spx_status parse_references(const char *text, int bead_count, reference_list *list) {
    list->count = 0;
    for (const char *next = text; *next && list->count < MOST_REFERENCES;) {
        char *end;
        const long bead = strtol(next, &end, 10);
        const bool is_number = end > next && bead >= 0 && bead < SPX_MAX_BEADS;
        end += strspn(end, " ");
        if (!is_number || (*end && (*end != ',' || !end[1])))
            return FAIL(SPX_ERROR_ARGUMENT,
                        "reference cannot be '%s'; give beads' numbers from 0, between commas",
                        text);
        if (bead >= bead_count)
            return FAIL(SPX_ERROR_ARGUMENT, "reference names bead %ld, but the beads are 0 to %d",
                        bead, bead_count - 1);
        list->beads[list->count++] = (int)bead;
        next = end + (*end == ',');
    }
    return SPX_OK;
}

static witness *witnesses_of(const references *self) {
    return (witness *)(self->state->references + self->list.count);
}

spx_status references_start(references *self, const spx_beads_params *params, int bead_count) {
    /* Each method's error over the limit that noise sets, as in docs/beads.md. */
    static const double noise_factors[] = {[SPX_TRACK_QI] = 1,
                                           [SPX_TRACK_COM] = 9,
                                           [SPX_TRACK_XCOR1D] = 2.6,
                                           [SPX_TRACK_GAUSS2D] = 3.2};
    const spx_zlut *table = params->track.zlut;
    *self =
        (references){.bead_count = bead_count, .noise_factor = noise_factors[params->track.method]};
    self->z_range =
        table ? params->track.z_factor * (table->heights[table->planes - 1] - table->heights[0])
              : NAN;
    TRY(parse_references(params->reference, bead_count, &self->list));
    if (!self->list.count)
        return SPX_OK;
    self->state_size = sizeof *self->state + (size_t)self->list.count * sizeof(reference) +
                       (size_t)bead_count * sizeof(witness);
    self->state = calloc(1, self->state_size);
    if (!self->state)
        return OUT_OF_MEMORY();
    for (int i = 0; i < self->list.count; i++) {
        self->state->references[i].origin[0] = NAN;
        witnesses_of(self)[self->list.beads[i]].is_reference = true;
    }
    return SPX_OK;
}

static void gather(const references *self, const spx_track_result *results, sighted *seen) {
    double noise = 0, z_jitter = INFINITY;
    seen->count = 0;
    for (int i = 0; i < self->list.count; i++) {
        const spx_track_result *result = &results[self->list.beads[i]];
        reference *own = &self->state->references[i];
        if (result->flag || isnan(own->origin[0]))
            continue;
        const int k = seen->count++;
        seen->own[k] = own;
        place_of(result, seen->offsets[k]);
        for (int axis = 0; axis < 3; axis++) {
            seen->offsets[k][axis] -= own->origin[axis];
            seen->steps[k][axis] =
                seen->offsets[k][axis] - own->last[axis] - self->state->drift[axis];
        }
        noise = fmax(noise, self->noise_factor * result->precision);
        z_jitter = fmin(z_jitter, own->jitter[VERTICAL]);
        own->steps = MIN(own->steps + 1, STEP_MEMORY);
        average_in(own->jitter, seen->steps[k], own->steps);
    }
    seen->least[SIDEWAYS] = fmax(LEAST_MOTION, LEAST_OVER_NOISE * noise);
    seen->least[VERTICAL] =
        fmax(LEAST_Z_SHARE * self->z_range, LEAST_OVER_NOISE * sqrt(z_jitter / 2));
}

/* If only loose references are in sight, each is judged against one that does not move. */
static void find_loose(sighted *seen) {
    double steadiest[DIRECTIONS] = {NAN, NAN};
    for (int k = 0; k < seen->count; k++)
        for (int way = 0; way < DIRECTIONS && !seen->own[k]->is_loose; way++)
            steadiest[way] = fmin(steadiest[way], seen->own[k]->jitter[way]);
    for (int k = 0; k < seen->count; k++) {
        reference *own = seen->own[k];
        own->is_loose = own->jitter[SIDEWAYS] >
                        LOOSE_RATIO * fmax(steadiest[SIDEWAYS], 0) + pow(seen->least[SIDEWAYS], 2);
        seen->counts[k] = !own->is_loose;
    }
}

/* The median over the references that count. A tie between two is settled by `tie`, or if that is
 * NaN by their mean. */
static double median_of(const sighted *seen, const double (*values)[3], int axis, double tie) {
    float sorted[MOST_REFERENCES + 1];
    int count = 0;
    for (int k = 0; k < seen->count; k++)
        if (seen->counts[k])
            sorted[count++] = (float)values[k][axis];
    if (count % 2 == 0 && !isnan(tie))
        sorted[count++] = (float)tie;
    return count ? sorted_median(sorted, count) : NAN;
}

static void find_slips(sighted *seen) {
    double shared[3];
    for (int axis = 0; axis < 3; axis++)
        shared[axis] = median_of(seen, (const double(*)[3])seen->steps, axis, 0);
    for (int k = 0; k < seen->count; k++)
        for (int axis = 0; axis < 3; axis++)
            if (fabs(seen->steps[k][axis] - shared[axis]) > SLIP * seen->least[axis / 2])
                seen->counts[k] = false;
}

/* Tukey's biweight about the median, so that one which creeps away fades out without a jump.
 * If none is near the median, it is unknown which to believe, and `agree` is cleared. */
static double agreed_offset(const sighted *seen, int axis, bool *agree) {
    const double median = median_of(seen, seen->offsets, axis, NAN);
    const double limit =
        DISAGREEMENT * seen->least[axis / 2] + (axis == 2 ? SCALE_ERROR * fabs(median) : 0);
    double sum = 0, weights = 0;
    for (int k = 0; k < seen->count; k++) {
        const double away = seen->offsets[k][axis] - median;
        const double root = away == 0 ? 1 : fmax(1 - away * away / (limit * limit), 0);
        sum += seen->counts[k] ? root * root * away : 0;
        weights += seen->counts[k] ? root * root : 0;
    }
    *agree &= weights > 0;
    return weights > 0 ? median + sum / weights : median;
}

/* Gives a reference that is new, loose or has slipped the origin at which it agrees with the
 * drift, so that the drift does not jump when it next counts. */
static void settle_origins(references *self, const spx_track_result *results, const sighted *seen,
                           const double *slip) {
    const double *drift = self->state->drift;
    for (int k = 0; k < seen->count; k++) {
        for (int axis = 0; axis < 3; axis++) {
            const double own = seen->offsets[k][axis] - drift[axis];
            const double moved = seen->counts[k] ? slip[axis] : own - seen->own[k]->last[axis];
            seen->own[k]->origin[axis] += moved;
            seen->own[k]->last[axis] = own - moved;
        }
    }
    for (int i = 0; i < self->list.count; i++) {
        double *origin = self->state->references[i].origin;
        if (results[self->list.beads[i]].flag || !isnan(origin[0]))
            continue;
        place_of(&results[self->list.beads[i]], origin);
        for (int axis = 0; axis < 3; axis++)
            origin[axis] -= drift[axis];
    }
}

/* Whether a reference is seen in this frame, and none was before. */
static bool is_first_sight(const references *self, const spx_track_result *results) {
    bool is_seen = false;
    for (int i = 0; i < self->list.count; i++) {
        if (!isnan(self->state->references[i].origin[0]))
            return false;
        is_seen |= !results[self->list.beads[i]].flag;
    }
    return is_seen;
}

bool references_drift(references *self, const spx_track_result *results, double drift[3]) {
    drift[0] = drift[1] = drift[2] = 0;
    if (!self->list.count)
        return true;
    reference_state *state = self->state;
    sighted seen;
    gather(self, results, &seen);
    find_loose(&seen);
    find_slips(&seen);
    drift_step step = {.least = {seen.least[SIDEWAYS], seen.least[VERTICAL]}};
    for (int k = 0; k < seen.count; k++)
        step.references += seen.counts[k];
    bool agree = true;
    for (int axis = 0; axis < 3 && !is_first_sight(self, results); axis++) {
        step.motion[axis] = agreed_offset(&seen, axis, &agree) - state->drift[axis];
        if (isnan(step.motion[axis]))
            return false;
    }
    const bool is_believed =
        hear_witnesses(&state->testimony, witnesses_of(self), results, self->bead_count, &step);
    for (int axis = 0; axis < 3; axis++)
        drift[axis] = state->drift[axis] += step.motion[axis];
    settle_origins(self, results, &seen, step.slip);
    return agree && is_believed;
}
