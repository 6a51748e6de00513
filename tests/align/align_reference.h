/* What each stage of alignment does to one place, plainly and in double precision. */
#ifndef SUBPIX_TESTS_ALIGN_REFERENCE_H
#define SUBPIX_TESTS_ALIGN_REFERENCE_H

#include "align/movie.h"

/* `memory` has the stage's buffers in their order, and `sums` are those of the place's plane. */
typedef void reference_stage(place at, const void *setup, double *const *memory, double *sums);

#define DECLARE_REFERENCE(name, kind, setup_type, pointers, sums)                                  \
    reference_stage align_reference_##name;
ALIGN_STAGES(DECLARE_REFERENCE)

/* Begins the definition of a reference, in whose body `setup` has its type. */
#define REFERENCE(name, setup_type)                                                                \
    static void name##_body(place at, setup_type setup, double *const *memory, double *sums);      \
    void align_reference_##name(place at, const void *setup, double *const *memory,                \
                                double *sums) {                                                    \
        name##_body(at, *(const setup_type *)setup, memory, sums);                                 \
    }                                                                                              \
    static void name##_body(place at, setup_type setup, double *const *memory,                     \
                            __attribute__((unused)) double *sums)

typedef double complex term;

static inline term get_term(const double *values, int index) {
    return values[2 * index] + I * values[2 * index + 1];
}

static inline void set_term(double *values, int index, term value) {
    values[2 * index] = creal(value);
    values[2 * index + 1] = cimag(value);
}

/* A band, or a plane like it, has all its real parts and then all its imaginary parts. */
static inline int real_part(place at, band_setup setup, int plane) {
    return (2 * plane * setup.rows + at.y) * setup.columns + at.x;
}

static inline term get_plane(const double *values, place at, band_setup setup, int plane) {
    const double *own = values + real_part(at, setup, plane);
    return own[0] + I * own[setup.rows * setup.columns];
}

static inline void set_plane(double *values, place at, band_setup setup, int plane, term value) {
    double *own = values + real_part(at, setup, plane);
    own[0] = creal(value);
    own[setup.rows * setup.columns] = cimag(value);
}

static inline double squared(term value) {
    return creal(value * conj(value));
}

static inline double clamped(double value, double low, double high) {
    return fmin(fmax(value, low), high);
}

static inline double smooth(double value) {
    const double t = clamped(value, 0, 1);
    return 3 * t * t - 2 * t * t * t;
}

#endif
