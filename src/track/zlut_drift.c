#include "track/zlut_drift.h"

#include <stdlib.h>

#include "dsp/median.h"
#include "track/config.h"
#include "track/zlut_compare.h"

/* In typical steps: the focus has left a height beyond the first, and is back within the second,
 * which a sweep between the planes of an earlier one still is. */
static const double LEFT = 2.5, BACK = 1.2;

/* Profiles are placed along a chord of the table whose ends correlate by this much. That is long
 * against the table's noise, and still nearly straight. */
static const double CHORD_CORRELATION = 0.9;

/* Holds the higher terms towards 0, as a share of the linear term's weight. */
static const double RIDGE = 0.003;

/* A drift is taken off if it is over so many standard errors, and this share of a step. A repeat is
 * compared twice, which makes the errors seem smaller than they are. */
static const double LEAST_SIGNIFICANCE = 4, LEAST_DRIFT = 0.1;

/* The drift is a cubic in time, or a line if there are few repeats. */
enum { TERMS = 3, LEAST_FOR_CUBIC = 8, LEAST_FOR_ERROR = 3 };

/* The normal equations, for the change in drift between two visits. */
typedef struct drift_fit {
    double matrix[TERMS][TERMS], right[TERMS], squares;
    int repeats;
} drift_fit;

typedef struct survey {
    const focus_stack *stack;
    const reference_list *named;
    const spx_zlut *table;
    double *times; /* of the visits, from -1 to 1 */
    float *rises;  /* room for one of each bead or reference */
} survey;

static int plane_below(const spx_zlut *table, double height) {
    int plane = 0;
    while (plane < table->planes - 1 && table->heights[plane + 1] <= height)
        plane++;
    return plane;
}

/* How far one profile lies beyond another, in the direction from one plane to another. */
static double along_chord(const spx_zlut *table, const float *lower, const float *upper,
                          const float *from, const float *to) {
    return profile_correlation(table, to, upper) - profile_correlation(table, to, lower) -
           profile_correlation(table, from, upper) + profile_correlation(table, from, lower);
}

/* Returns how much higher a bead's profile shows it at the second visit, or NaN. The middle half of
 * the chord gives the scale, since the table curves away from its ends. */
static double rise_of(const spx_zlut *table, int bead, const visit *first, const visit *second) {
    const double from = true_height(first), to = true_height(second);
    const int below = plane_below(table, fmin(from, to));
    const int above = MIN(plane_below(table, fmax(from, to)) + 1, table->planes - 1);
    int low = below, high = above;
    const float *lower, *upper;
    do {
        low = MAX(low - 1, 0);
        high = MIN(high + 1, table->planes - 1);
        lower = zlut_profile(table, bead, low);
        upper = zlut_profile(table, bead, high);
    } while (profile_correlation(table, lower, upper) > CHORD_CORRELATION &&
             high - low < table->planes - 1);
    low = (low + below) / 2;
    high = (high + above + 1) / 2;
    const ptrdiff_t own = bead * table->steps;
    return along_chord(table, lower, upper, first->profiles + own, second->profiles + own) /
           along_chord(table, lower, upper, zlut_profile(table, bead, low),
                       zlut_profile(table, bead, high)) *
           (table->heights[high] - table->heights[low]);
}

static void add_repeat(const survey *self, int earlier, int later, drift_fit *fit) {
    const reference_list *named = self->named;
    const visit *first = &self->stack->visits[earlier], *second = &self->stack->visits[later];
    int count = 0;
    for (int i = 0; i < (named->count ? named->count : self->table->beads); i++) {
        const double rise = rise_of(self->table, named->count ? named->beads[i] : i, first, second);
        if (isfinite(rise))
            self->rises[count++] = (float)rise;
    }
    if (!count)
        return;
    const double change = sorted_median(self->rises, count) - (second->height - first->height);
    double terms[TERMS];
    for (int i = 0; i < TERMS; i++)
        terms[i] = pow(self->times[later], i + 1) - pow(self->times[earlier], i + 1);
    for (int i = 0; i < TERMS; i++) {
        for (int k = 0; k < TERMS; k++)
            fit->matrix[i][k] += terms[i] * terms[k];
        fit->right[i] += terms[i] * change;
    }
    fit->squares += change * change;
    fit->repeats++;
}

/* Compares a visit with the next return to its height, and with the last. */
static void add_returns(const survey *self, int first, bool as_stated, drift_fit *fit) {
    const focus_stack *stack = self->stack;
    int next = 0, last = 0;
    bool has_left = false;
    for (int k = first + 1; k < stack->count; k++) {
        const visit *from = &stack->visits[first], *to = &stack->visits[k];
        const double away =
            fabs(as_stated ? to->height - from->height : true_height(to) - true_height(from));
        has_left |= away > LEFT * stack->step;
        if (has_left && away <= BACK * stack->step) {
            next = next ? next : k;
            last = k;
        }
    }
    if (next)
        add_repeat(self, first, next, fit);
    if (last != next)
        add_repeat(self, first, last, fit);
}

/* Gives the polynomial's coefficients, up to the last that is significant. A term that the repeats
 * cannot tell from the lower ones stays 0, as the square does in a sweep up and down. */
static void solve(drift_fit fit, double *coefficients) {
    const int most = fit.repeats < LEAST_FOR_CUBIC ? 1 : TERMS;
    double explained[TERMS] = {0}, left = fit.squares;
    for (int i = 1; i < most; i++)
        fit.matrix[i][i] += RIDGE * fit.matrix[0][0];
    for (int i = 0; i < most; i++) {
        explained[i] = fit.right[i] * fit.right[i] / fit.matrix[i][i];
        left -= explained[i];
        for (int row = i + 1; row < most; row++) {
            const double factor = fit.matrix[row][i] / fit.matrix[i][i];
            for (int k = i; k < most; k++)
                fit.matrix[row][k] -= factor * fit.matrix[i][k];
            fit.right[row] -= factor * fit.right[i];
        }
    }
    const double variance = fit.repeats < LEAST_FOR_ERROR ? 0 : left / (fit.repeats - most);
    int terms = most;
    while (terms > 0 && explained[terms - 1] <= pow(LEAST_SIGNIFICANCE, 2) * variance)
        terms--;
    for (int i = terms - 1; i >= 0; i--) {
        for (int k = i + 1; k < terms; k++)
            fit.right[i] -= fit.matrix[i][k] * coefficients[k];
        coefficients[i] = fit.right[i] / fit.matrix[i][i];
    }
}

static double drift_at(const survey *self, const double *coefficients, int index) {
    double drift = 0;
    for (int i = 0; i < TERMS; i++)
        drift += coefficients[i] * (pow(self->times[index], i + 1) - pow(self->times[0], i + 1));
    return drift;
}

static drift_verdict fit_drift(const survey *self) {
    const focus_stack *stack = self->stack;
    drift_fit fit = {0};
    /* The drift may have taken every return out of the range of the other visits. */
    for (int as_stated = 0; as_stated < 2 && !fit.repeats; as_stated++)
        for (int k = 0; k < stack->count; k++)
            add_returns(self, k, as_stated, &fit);
    if (!fit.repeats)
        return NO_REPEATS;
    double coefficients[TERMS] = {0}, greatest = 0;
    solve(fit, coefficients);
    for (int k = 0; k < stack->count; k++)
        greatest = fmax(greatest, fabs(drift_at(self, coefficients, k)));
    if (!(greatest > LEAST_DRIFT * stack->step))
        return NO_DRIFT;
    for (int k = 0; k < stack->count; k++)
        stack->visits[k].drift = drift_at(self, coefficients, k);
    return DRIFTED;
}

spx_status measure_drift(focus_stack *stack, const reference_list *named, const spx_zlut *table,
                         drift_verdict *verdict) {
    const survey self = {stack, named, table, calloc((size_t)stack->count, sizeof(double)),
                         calloc((size_t)table->beads + MOST_REFERENCES, sizeof(float))};
    const bool ready = self.times && self.rises;
    if (ready) {
        double total = 0;
        for (int k = 0; k < stack->count; k++) {
            self.times[k] = total + stack->visits[k].results / 2;
            total += stack->visits[k].results;
        }
        for (int k = 0; k < stack->count; k++)
            self.times[k] = 2 * self.times[k] / total - 1;
        *verdict = fit_drift(&self);
    }
    free(self.times);
    free(self.rises);
    return ready ? SPX_OK : OUT_OF_MEMORY();
}
