/* The median of many values, on the host. */
#ifndef SUBPIX_DSP_MEDIAN_H
#define SUBPIX_DSP_MEDIAN_H

#include <stdlib.h>

static inline int by_float_value(const void *a, const void *b) {
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* Sorts the values and returns their median. There must be at least one, and none may be NaN. */
static inline float sorted_median(float *values, int count) {
    qsort(values, (size_t)count, sizeof *values, by_float_value);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

#endif
