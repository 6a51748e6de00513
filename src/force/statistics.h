/* Tests of variances, and the parts of a trace that they are made on. */
#ifndef SUBPIX_FORCE_STATISTICS_H
#define SUBPIX_FORCE_STATISTICS_H

#include <math.h>

#include "base/common.h"
#include "subpix/force.h"

static inline double squared(double value) {
    return value * value;
}

/* How many standard deviations a mean of `count` squared normal numbers lies above what is
 * expected, if it is `ratio` times that (Wilson and Hilferty 1931, PNAS 17, 684). `slack` is the
 * relative error of the expectation. */
static inline double excess_of(double ratio, double count, double slack) {
    const double variance = 2 / (9 * count);
    return (cbrt(ratio) - 1 + variance) / sqrt(variance + squared(slack / 3));
}

/* How many overlapping steps over a lag have the squares of one independent step, at most. It is
 * 1.5 for white noise, and two thirds of the lag for free diffusion. */
static inline double step_memory(int lag) {
    return 0.8 + 0.7 * lag;
}

/* The index of the first sample at or after `frame`. */
static inline int64_t sample_at(const spx_force_trace *trace, int64_t frame) {
    int64_t low = 0, high = trace->count;
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        if (trace->samples[middle].frame < frame)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static inline spx_force_trace part_of(const spx_force_trace *trace, spx_plateau frames) {
    const int64_t first = sample_at(trace, frames.first);
    return (spx_force_trace){trace->count ? trace->samples + first : NULL,
                             sample_at(trace, frames.end) - first};
}

static inline bool has_height(const spx_force_sample *sample) {
    return !sample->flag && isfinite(sample->z);
}

/* A bead that is only out of its z table still has its x and y. */
static inline uint32_t sideways_flag(const spx_force_sample *sample) {
    return sample->flag & ~(uint32_t)SPX_FLAG_OUT_OF_RANGE;
}

#endif
