/* Seeded random numbers that are the same on every machine: SplitMix64 (Steele, Lea and Flood
 * 2014). */
#ifndef SUBPIX_SYNTH_RANDOM_H
#define SUBPIX_SYNTH_RANDOM_H

#include <math.h>
#include <stdint.h>

static inline uint64_t random_bits(uint64_t *state) {
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

/* Uniform in (0, 1). */
static inline double random_uniform(uint64_t *state) {
    return ((double)(random_bits(state) >> 12) + 0.5) / 0x1p52;
}

/* A sum of four uniform numbers, of mean 0 and variance 1: quick, and normal enough for pixels. */
static inline double random_bell(uint64_t *state) {
    const uint64_t bits = random_bits(state);
    const int sum =
        (uint16_t)bits + (uint16_t)(bits >> 16) + (uint16_t)(bits >> 32) + (int)(bits >> 48);
    return (sum - 2 * UINT16_MAX) * (1.7320508075688772 / 65536);
}

/* Box and Muller 1958. */
static inline double random_normal(uint64_t *state) {
    const double radius = sqrt(-2 * log(random_uniform(state)));
    return radius * cos(2 * M_PI * random_uniform(state));
}

/* Draws from Poisson's distribution: by inversion for a small mean, and from an approximately
 * normal one above 30. */
static inline double random_count(uint64_t *state, double mean) {
    if (mean > 30)
        return fmax(round(mean + sqrt(mean) * random_bell(state)), 0);
    double chance = expf((float)-mean), rest = random_uniform(state) - chance;
    int count = 0;
    while (rest > 0 && chance > 1e-12 * (count > mean)) {
        chance *= mean / ++count;
        rest -= chance;
    }
    return count;
}

#endif
