/* Linear least squares of a few unknowns, one equation at a time. */
#ifndef SUBPIX_PLATE_LINEAR_FIT_H
#define SUBPIX_PLATE_LINEAR_FIT_H

#include "dsp/least_squares.h"

enum { MOST_LINEAR_TERMS = 12 };

/* Start from zeros, but for the count of unknowns. */
typedef struct linear_fit {
    int count;
    double matrix[MOST_LINEAR_TERMS * MOST_LINEAR_TERMS], values[MOST_LINEAR_TERMS];
} linear_fit;

static inline void add_equation(linear_fit *self, const double *terms, double value) {
    for (int i = 0; i < self->count; i++) {
        for (int j = 0; j <= i; j++)
            self->matrix[i * self->count + j] += terms[i] * terms[j];
        self->values[i] += terms[i] * value;
    }
}

/* Leaves the unknowns in `values`. Returns false if the equations do not settle them. */
static inline bool solve_linear_fit(linear_fit *self) {
    if (!factor_symmetric(self->matrix, self->count))
        return false;
    solve_factored(self->matrix, self->count, self->values);
    return true;
}

static inline double fitted_value(const linear_fit *self, const double *terms) {
    double sum = 0;
    for (int i = 0; i < self->count; i++)
        sum += self->values[i] * terms[i];
    return sum;
}

#endif
