#include "track/witnesses.h"

/* A step is sudden if it is this many times the usual one, which noise never makes it. */
static const double SUDDEN = 5;

/* Natural logarithms of likelihood ratios. A slip needs odds of 400 to 1, and a doubt 3 to 1. One
 * witness can give the first, but cannot outvote two. */
static const double ODDS_OF_SLIP = 6, ODDS_OF_DOUBT = 1, MOST_ODDS_OF_ONE = 8;

/* The references are not stuck if taking their drift off raises the others' mean squared steps by
 * over this factor. With stuck ones it is below 1, give or take 0.04. */
static const double MOST_HARM = 1.15;

/* References that slip so often within STEP_MEMORY frames, or do harm for so many frames in a row,
 * are given up. Their origin means nothing after that. */
enum { MOST_SLIPS = 4, MOST_FRAMES_AGAINST = 32 };

/* Gives a bead's step as it was seen, and with the drift taken off. */
static bool steps_of(const witness *own, const spx_track_result *result, const double *motion,
                     double *as_seen, double *less_drift) {
    place_of(result, as_seen);
    for (int axis = 0; axis < 3; axis++) {
        as_seen[axis] -= own->last[axis];
        less_drift[axis] = as_seen[axis] - motion[axis];
    }
    return own->has_last && !own->is_reference && !result->flag;
}

/* Returns the odds that a sudden step of a lone reference is its own, or 0 if there is none. */
static double odds_of_slip(const testimony *self, const witness *witnesses,
                           const spx_track_result *results, int count, const drift_step *step,
                           int way) {
    const double usual = SUDDEN * SUDDEN * self->jitter[way] + pow(2 * step->least[way], 2);
    if (step->references > 1 || !(squared_length(step->motion, way) > usual))
        return 0;
    double odds = 0;
    for (int i = 0; i < count; i++) {
        double as_seen[3], less_drift[3];
        if (!steps_of(&witnesses[i], &results[i], step->motion, as_seen, less_drift) ||
            witnesses[i].steps < 2)
            continue;
        const double variance = witnesses[i].less_drift[way] / (way == SIDEWAYS ? 2 : 1);
        const double own = (squared_length(less_drift, way) - squared_length(as_seen, way)) / 2;
        odds += fmax(fmin(own / variance, MOST_ODDS_OF_ONE), -MOST_ODDS_OF_ONE);
    }
    return odds;
}

static void take_in_steps(witness *witnesses, const spx_track_result *results, int count,
                          const double *motion) {
    for (int i = 0; i < count; i++) {
        witness *own = &witnesses[i];
        double as_seen[3], less_drift[3];
        if (steps_of(own, &results[i], motion, as_seen, less_drift)) {
            own->steps = MIN(own->steps + 1, STEP_MEMORY);
            average_in(own->as_seen, as_seen, own->steps);
            average_in(own->less_drift, less_drift, own->steps);
        }
        place_of(&results[i], own->last);
        own->has_last = !results[i].flag;
    }
}

/* Returns the geometric mean over the witnesses of the factor that MOST_HARM limits, or NaN. */
static double harm_to(const witness *witnesses, int count) {
    double sum = 0, heard = 0;
    for (const witness *own = witnesses; own < witnesses + count; own++) {
        if (own->has_last && own->steps) {
            sum += log(own->less_drift[SIDEWAYS] / own->as_seen[SIDEWAYS]);
            heard++;
        }
    }
    return exp(sum / heard);
}

static bool has_given_up(const testimony *self) {
    return self->slips > MOST_SLIPS || self->frames_against > MOST_FRAMES_AGAINST;
}

bool hear_witnesses(testimony *self, witness *witnesses, const spx_track_result *results, int count,
                    drift_step *step) {
    if (has_given_up(self))
        return false;
    const double odds = odds_of_slip(self, witnesses, results, count, step, SIDEWAYS) +
                        odds_of_slip(self, witnesses, results, count, step, VERTICAL);
    const bool slipped = odds > ODDS_OF_SLIP;
    for (int axis = 0; slipped && axis < 3; axis++) {
        step->slip[axis] = step->motion[axis];
        step->motion[axis] = 0;
    }
    self->slips += (odds > ODDS_OF_DOUBT) - self->slips / STEP_MEMORY;
    if (step->references && !slipped) {
        self->steps = MIN(self->steps + 1, STEP_MEMORY);
        average_in(self->jitter, step->motion, self->steps);
    }
    take_in_steps(witnesses, results, count, step->motion);
    const bool does_harm = self->jitter[SIDEWAYS] > pow(2 * step->least[SIDEWAYS], 2) &&
                           harm_to(witnesses, count) > MOST_HARM;
    self->frames_against = does_harm ? self->frames_against + 1 : 0;
    if (has_given_up(self))
        spx_log(SPX_LOG_WARNING,
                "the reference moves in a way that the other beads do not, so it is not stuck, and "
                "all further frames are flagged; choose another");
    /* A second slip, or a step that is in doubt, may be a bead that comes loose. */
    const bool is_in_doubt = self->slips > 1.5 || (odds > ODDS_OF_DOUBT && !slipped);
    return !does_harm && !is_in_doubt && !has_given_up(self);
}
