/* Checks the drift that the reference beads give against the other beads. All beads share the
 * stage's motion, whereas a reference's own motion makes the others seem to move more. */
#ifndef SUBPIX_TRACK_WITNESSES_H
#define SUBPIX_TRACK_WITNESSES_H

#include <math.h>

#include "base/common.h"
#include "subpix/beads.h"

enum { SIDEWAYS, VERTICAL, DIRECTIONS };

/* Frames over which steps are averaged, which gives their mean square to about a tenth. */
enum { STEP_MEMORY = 64 };

/* Both structs start as zeros. */
typedef struct witness {
    double last[3];
    double as_seen[DIRECTIONS], less_drift[DIRECTIONS]; /* mean squared steps */
    int steps;
    bool has_last, is_reference;
} witness;

typedef struct testimony {
    double jitter[DIRECTIONS]; /* the drift's mean squared step */
    double slips;              /* of late, with those in doubt */
    int steps, frames_against;
} testimony;

typedef struct drift_step {
    double motion[3];         /* since the drift was last known */
    double slip[3];           /* what is taken out of that, as the reference's own */
    double least[DIRECTIONS]; /* motion that is not noise */
    int references;           /* that agree on it */
} drift_step;

/* Moves a slip from the step's `motion` to its `slip`. False if the references are not stuck. */
bool hear_witnesses(testimony *self, witness *witnesses, const spx_track_result *results, int count,
                    drift_step *step);

/* z is 0 without a table. */
static inline void place_of(const spx_track_result *result, double place[3]) {
    place[0] = result->x;
    place[1] = result->y;
    place[2] = isnan(result->z) ? 0 : result->z;
}

static inline double squared_length(const double step[3], int direction) {
    return direction == VERTICAL ? step[2] * step[2] : step[0] * step[0] + step[1] * step[1];
}

/* Adds a step to running means of `count` squared steps. */
static inline void average_in(double means[DIRECTIONS], const double step[3], int count) {
    for (int way = 0; way < DIRECTIONS; way++)
        means[way] += (squared_length(step, way) - means[way]) / count;
}

#endif
