/* Numbers in rising order. */
#ifndef SUBPIX_BASE_SORTING_H
#define SUBPIX_BASE_SORTING_H

#include <stdint.h>
#include <stdlib.h>

static inline int by_rising_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* None may be NaN. */
static inline void sort_doubles(double *values, int64_t count) {
    qsort(values, (size_t)count, sizeof *values, by_rising_value);
}

#endif
