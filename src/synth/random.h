/* Seeded random numbers that are the same on every machine: SplitMix64 (Steele, Lea and Flood
 * 2014). */
#ifndef SUBPIX_SYNTH_RANDOM_H
#define SUBPIX_SYNTH_RANDOM_H

#include <math.h>
#include <stdint.h>

/* Uniform in (0, 1). */
static inline double random_uniform(uint64_t *state) {
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return ((double)((bits ^ (bits >> 31)) >> 12) + 0.5) / 0x1p52;
}

/* Box and Muller 1958. */
static inline double random_normal(uint64_t *state) {
    const double radius = sqrt(-2 * log(random_uniform(state)));
    return radius * cos(2 * M_PI * random_uniform(state));
}

#endif
