#include "force/field.h"

#include <stdlib.h>

/* One field serves all beads, so a sample of the rows is enough. */
enum { MOST_ROWS = 32 };

/* Beads differ in shape by about this much, however long they are watched. */
static const double BEAD_SCATTER = 0.03;

/* The camera is taken to be square to the field unless the traces say otherwise by this many
 * standard deviations, and by enough degrees to change a force by 1%. */
static const double TURNED_SIGMAS = 3, LEAST_TURN = 4;

/* (b - a) / (b + a), for the variances along a direction and across it. For a field at an angle to
 * that direction, it is proportional to the cosine of twice the angle. */
typedef struct contrast {
    double value, weight;
    int lone_axis; /* 1 if only the first has a trace, and -1 if only the second */
} contrast;

typedef struct survey {
    int rows[MOST_ROWS], count;
    contrast square[MOST_ROWS], diagonal[MOST_ROWS];
} survey;

static spx_status compare_axes(const experiment *self, const force_row *row, double angle,
                               contrast *found) {
    axis_fit a, b;
    TRY(fit_row(self, row, angle, &a, NULL));
    TRY(fit_row(self, row, angle + 90, &b, NULL));
    *found = (contrast){.lone_axis = is_blank(&b, &a) - is_blank(&a, &b)};
    /* A diagonal with the wrong drag is no motion of a bead, as when y only repeats x. */
    if (is_blank(&a, &b) || is_blank(&b, &a) ||
        (angle != 0 && !(a.has_right_drag && b.has_right_drag)))
        return SPX_OK;
    const double variance =
        (squared(a.level_spread) + squared(b.level_spread)) / 4 + squared(BEAD_SCATTER);
    /* Stuck beads show the tracking's own bias, so they count only if there is nothing else. */
    const bool is_free = !(a.is_white && b.is_white) && (a.has_right_drag || b.has_right_drag);
    found->value = (b.level - a.level) / (b.level + a.level);
    found->weight = (is_free ? 1 : 1e-3) / variance;
    return SPX_OK;
}

static spx_status survey_row(const experiment *self, int index, void *context) {
    survey *found = context;
    const force_row *row = &self->rows[found->rows[index / 2]];
    return index % 2 ? compare_axes(self, row, 45, &found->diagonal[index / 2])
                     : compare_axes(self, row, 0, &found->square[index / 2]);
}

static contrast mean_contrast(const contrast *each, int count) {
    contrast mean = {0};
    for (int i = 0; i < count; i++) {
        mean.value += each[i].weight * each[i].value;
        mean.weight += each[i].weight;
        mean.lone_axis += each[i].lone_axis;
    }
    mean.value = mean.weight > 0 ? mean.value / mean.weight : 0;
    return mean;
}

spx_status find_field(const experiment *self, double *angle) {
    *angle = self->params->axis == SPX_AXIS_Y ? 90 : 0;
    if (self->params->axis != SPX_AXIS_AUTO)
        return SPX_OK;
    /* Each row that has frames is as likely to be taken, whatever its bead and plateau. */
    survey found = {0};
    for (uint64_t row = 0, seen = 0; row < (uint64_t)self->row_count; row++) {
        if (self->rows[row].trace.count == 0)
            continue;
        const uint64_t place = seen < MOST_ROWS
                                   ? seen
                                   : (hash_bytes(HASH_START, &seen, sizeof seen) >> 8) % (seen + 1);
        if (place < MOST_ROWS)
            found.rows[place] = (int)row;
        seen++;
        found.count = (int)MIN(seen, MOST_ROWS);
    }
    TRY(run_steps(self, 2 * found.count, survey_row, &found));
    const contrast square = mean_contrast(found.square, found.count);
    const contrast diagonal = mean_contrast(found.diagonal, found.count);
    const double turned = atan2(diagonal.value, square.value) * 90 / M_PI;
    const bool has_both_axes = square.weight > 0;
    *angle = (has_both_axes ? square.value < 0 : square.lone_axis < 0) ? 90 : 0;
    if (has_both_axes && fabs(diagonal.value) * sqrt(diagonal.weight) > TURNED_SIGMAS &&
        fabs(remainder(turned, 90)) > LEAST_TURN)
        *angle = turned;
    if (has_both_axes)
        spx_log(SPX_LOG_INFO, "the field lies at %.0f degrees from x towards y", *angle);
    else if (square.lone_axis)
        spx_log(SPX_LOG_INFO, "only %c moves, so that is taken to lie along the field",
                *angle == 0 ? 'x' : 'y');
    return SPX_OK;
}
