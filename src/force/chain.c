#include "force/chain.h"

#include <string.h>

#include "base/worm_like_chain.h"
#include "dsp/least_squares.h"
#include "force/options.h"

/* The last three are counted in standard deviations of what is known of them beforehand. */
enum { LOG_CONTOUR, LOG_PERSISTENCE, STRETCH, OFFSET, ARM, UNKNOWNS };
enum { LEAST_POINTS = 3, MOST_ITERATIONS = 100 };

/* A chain also stretches, by the force over a modulus that is near 1,000 pN for double-stranded DNA
 * and RNA to within a factor of 2. This is its inverse, and the spread of its logarithm. */
static const double COMPLIANCE = 1e-3, COMPLIANCE_SPREAD = 0.7;

/* The relative error of an extension that comes from its z table, however long the plateau. */
static const double TABLE_ERROR = 0.002;

/* Across the field, the pendulum is longer by the bead's radius, to within this share. */
static const double ARM_SPREAD = 0.15;

/* In standard deviations of chi squared. */
static const double GREATEST_EXCESS = 3.5;

typedef struct curve {
    const chain_point *points;
    int count;
    double energy, surface_error, radius;
} curve;

static double force_at(const curve *self, const double *values, double extension) {
    const double unit = self->energy / exp(values[LOG_PERSISTENCE]);
    const double compliance = COMPLIANCE * exp(COMPLIANCE_SPREAD * values[STRETCH]) * unit;
    return unit *
           chain_force(unstretched_extension(extension / exp(values[LOG_CONTOUR]), compliance));
}

/* Each point has two residuals, and one of them is 0 if it has no stiffness across the field. Both
 * take the error of the extension by the slope of the curve (Orear 1982, Am. J. Phys. 50, 912).
 * They share that error, so the second is what the first leaves unexplained. */
static void find_residuals(const curve *self, const double *values, const chain_point *point,
                           double residuals[2]) {
    const double extension = point->extension + values[OFFSET] * self->surface_error;
    const double error = hypot(point->extension_error, TABLE_ERROR * point->extension);
    const double force = force_at(self, values, extension);
    const double rise = log(force_at(self, values, extension + error) / force);
    const double along = error / extension - rise;
    const double spread = hypot(point->spread[0], along);
    residuals[0] = log(point->stiffness[0] * extension / force) / spread;
    residuals[1] = 0;
    if (point->stiffness[1] == 0)
        return;
    const double pendulum = extension + self->radius * exp(ARM_SPREAD * values[ARM]);
    const double across = error / pendulum - rise, shared = across * along / spread;
    residuals[1] = (log(point->stiffness[1] * pendulum / force) - shared * residuals[0]) /
                   sqrt(squared(point->spread[1]) + squared(across) - squared(shared));
}

static double chi_squared_of(const curve *self, const double *values) {
    double sum = squared(values[STRETCH]) + squared(values[OFFSET]) + squared(values[ARM]);
    for (int i = 0; i < self->count; i++) {
        double residuals[2];
        find_residuals(self, values, &self->points[i], residuals);
        sum += squared(residuals[0]) + squared(residuals[1]);
    }
    return sum;
}

/* Gives the factored normal equations and the step of Gauss and Newton. */
static bool find_step(const curve *self, const double *values, double *matrix, double *step) {
    memset(matrix, 0, sizeof *matrix * UNKNOWNS * UNKNOWNS);
    for (int i = 0; i < UNKNOWNS; i++) {
        matrix[i * UNKNOWNS + i] = i >= STRETCH;
        step[i] = i >= STRETCH ? -values[i] : 0;
    }
    for (const chain_point *point = self->points; point < self->points + self->count; point++) {
        const double nudge = 1e-6;
        double residuals[2], slopes[UNKNOWNS][2];
        find_residuals(self, values, point, residuals);
        for (int i = 0; i < UNKNOWNS; i++) {
            double moved[UNKNOWNS];
            memcpy(moved, values, sizeof moved);
            moved[i] += nudge;
            find_residuals(self, moved, point, slopes[i]);
            for (int axis = 0; axis < 2; axis++) {
                slopes[i][axis] = (slopes[i][axis] - residuals[axis]) / nudge;
                step[i] -= slopes[i][axis] * residuals[axis];
                for (int j = 0; j <= i; j++)
                    matrix[i * UNKNOWNS + j] += slopes[i][axis] * slopes[j][axis];
            }
        }
    }
    if (!factor_symmetric(matrix, UNKNOWNS))
        return false;
    solve_factored(matrix, UNKNOWNS, step);
    return true;
}

/* Tries chains of every stiffness through the longest extension. */
static void choose_start(const curve *self, const chain_point *longest, double *values) {
    const double force = longest->stiffness[0] * longest->extension;
    double least = INFINITY;
    for (int i = -8; i <= 48; i++) {
        const double reduced = exp2(i / 4.0);
        const double share = chain_extension(reduced) + COMPLIANCE * force;
        const double tried[UNKNOWNS] = {log(longest->extension / share),
                                        log(reduced * self->energy / force)};
        const double chi_squared = chi_squared_of(self, tried);
        if (chi_squared < least) {
            least = chi_squared;
            memcpy(values, tried, sizeof tried);
        }
    }
}

/* Takes as much of the step as helps. Returns by how much chi squared fell. */
static double take_step(const curve *self, const double *step, double *values) {
    const double before = chi_squared_of(self, values);
    for (int halvings = 0; halvings < 16; halvings++) {
        double moved[UNKNOWNS];
        for (int i = 0; i < UNKNOWNS; i++)
            moved[i] = values[i] + ldexp(step[i], -halvings);
        const double gain = before - chi_squared_of(self, moved);
        if (gain > 0) {
            memcpy(values, moved, sizeof moved);
            return gain;
        }
    }
    return 0;
}

static double spread_of(const double *matrix, int unknown) {
    double column[UNKNOWNS] = {0};
    column[unknown] = 1;
    solve_factored(matrix, UNKNOWNS, column);
    return sqrt(column[unknown]);
}

void fit_chain(const chain_point *points, int count, double energy, double surface_error,
               double radius, spx_chain *chain) {
    *chain = (spx_chain){NAN, NAN, NAN, NAN};
    for (int i = 0; i < SPX_FORCE_POINTS; i++)
        chain->extension[i] = chain->force[i] = NAN;
    if (count < LEAST_POINTS)
        return;
    const curve self = {points, count, energy, surface_error, radius};
    int freedom = count - 2;
    const chain_point *shortest = points, *longest = points;
    for (const chain_point *point = points; point < points + count; point++) {
        freedom += point->stiffness[1] > 0;
        shortest = point->extension < shortest->extension ? point : shortest;
        longest = point->extension > longest->extension ? point : longest;
    }
    double values[UNKNOWNS] = {0}, step[UNKNOWNS], matrix[UNKNOWNS * UNKNOWNS];
    choose_start(&self, longest, values);
    for (int i = 0; i < MOST_ITERATIONS; i++) {
        if (!find_step(&self, values, matrix, step))
            return;
        if (take_step(&self, step, values) < 1e-6)
            break;
    }
    const double misfit = chi_squared_of(&self, values) / freedom, widening = sqrt(fmax(misfit, 1));
    const double contour_spread = widening * spread_of(matrix, LOG_CONTOUR);
    const double persistence_spread = widening * spread_of(matrix, LOG_PERSISTENCE);
    if (!(excess_of(misfit, freedom, 0) < GREATEST_EXCESS &&
          fmax(contour_spread, persistence_spread) < GREATEST_SPREAD))
        return;
    chain->contour_length = exp(values[LOG_CONTOUR]);
    chain->contour_uncertainty = chain->contour_length * contour_spread;
    chain->persistence_length = exp(values[LOG_PERSISTENCE]);
    chain->persistence_uncertainty = chain->persistence_length * persistence_spread;
    /* The points crowd towards the top, where the curve is steep. */
    const double low = 0.8 * shortest->extension, high = 1.005 * longest->extension;
    for (int i = 0; i < SPX_FORCE_POINTS; i++) {
        chain->extension[i] = high - (high - low) * squared(1 - i / (SPX_FORCE_POINTS - 1.0));
        chain->force[i] =
            force_at(&self, values, chain->extension[i] + values[OFFSET] * surface_error);
    }
}
