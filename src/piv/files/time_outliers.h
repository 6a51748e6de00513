/* Finds the trusted vectors of a block of pairs that do not belong to the flow at their place.
 * docs/statistics.md gives the rules. */
#ifndef SUBPIX_PIV_FILES_TIME_OUTLIERS_H
#define SUBPIX_PIV_FILES_TIME_OUTLIERS_H

#include "piv/files/strips.h"

/* A set of a block's pairs is one word, with a bit for each. */
enum { BLOCK_PAIRS = 64, MOST_COMPONENTS = 3 };
typedef uint64_t pair_set;

/* Takes the lowest pair out of a set that is not empty. */
static inline int take_first(pair_set *set) {
    const int pair = __builtin_ctzll(*set);
    *set &= *set - 1;
    return pair;
}

typedef struct field_shape {
    int columns, rows, components;
} field_shape;

static inline size_t places_of(const field_shape *shape) {
    return (size_t)shape->columns * (size_t)shape->rows;
}

/* A field is a plane of this many floats for each component. They are NaN where no vector is
 * trusted, and after the last place. */
static inline size_t plane_length(const field_shape *shape) {
    return ROUND_UP(places_of(shape), STRIP);
}

typedef struct field_block {
    const float *fields[BLOCK_PAIRS]; /* of consecutive pairs */
    int count;
} field_block;

typedef struct outlier_test {
    field_shape shape;
    pair_set *outliers; /* the result, for each place */
    pair_set mistimed;  /* and the pairs that are left out whole */

    pair_set *doubted; /* for each place: all that have been suspects, in any component */

    /* For each component and place. */
    float *medians;
    float *reaches; /* the furthest from the median that an ordinary vector lies */
    pair_set *suspects;
} outlier_test;

/* The caller frees it even after a failure. */
spx_status outlier_test_create(outlier_test *self, const field_shape *shape);
void outlier_test_free(outlier_test *self);

void find_time_outliers(outlier_test *self, const field_block *block);

#endif
