/* Solves normal equations by Cholesky's method. A matrix is [count][count], and only its lower half
 * is read. */
#ifndef SUBPIX_DSP_LEAST_SQUARES_H
#define SUBPIX_DSP_LEAST_SQUARES_H

#include <math.h>
#include <stdbool.h>

/* Factors the matrix in place. Returns false if it is singular or nearly so. */
static inline bool factor_symmetric(double *matrix, int count) {
    for (int i = 0; i < count; i++) {
        double *row = matrix + i * count;
        for (int j = 0; j <= i; j++) {
            double rest = row[j];
            for (int k = 0; k < j; k++)
                rest -= row[k] * matrix[j * count + k];
            if (j == i && !(rest > 1e-9 * row[i]))
                return false;
            row[j] = j == i ? sqrt(rest) : rest / matrix[j * count + j];
        }
    }
    return true;
}

/* Turns the right side into the solution. */
static inline void solve_factored(const double *matrix, int count, double *values) {
    for (int i = 0; i < count; i++) {
        for (int k = 0; k < i; k++)
            values[i] -= matrix[i * count + k] * values[k];
        values[i] /= matrix[i * count + i];
    }
    for (int i = count - 1; i >= 0; i--) {
        for (int k = i + 1; k < count; k++)
            values[i] -= matrix[k * count + i] * values[k];
        values[i] /= matrix[i * count + i];
    }
}

#endif
