#include "view/series.h"

#include <math.h>
#include <stdbool.h>

enum { LEAST_DIFFERENCES = 3 };

static void halve(series *self) {
    for (int i = 0; i < SERIES_POINTS; i++) {
        const bool kept = i < SERIES_POINTS / 2;
        self->sums[i] = kept ? self->sums[2 * i] + self->sums[2 * i + 1] : 0;
        self->counts[i] = kept ? self->counts[2 * i] + self->counts[2 * i + 1] : 0;
    }
    self->halvings++;
}

/* A block with a gap is NaN, and is compared with none. */
static void add_to_octaves(series *self, double mean) {
    for (int level = 0; level < OCTAVES; level++) {
        octave *own = &self->octaves[level];
        const int64_t block = self->length >> level;
        if (block > 0 && !isnan(mean - own->previous)) {
            own->squares += pow(mean - own->previous, 2);
            own->differences++;
        }
        own->previous = mean;
        if (block % 2 == 0) {
            own->waiting = mean;
            return;
        }
        mean = (own->waiting + mean) / 2;
    }
}

void series_add(series *self, double value) {
    if (self->length >> self->halvings == SERIES_POINTS)
        halve(self);
    if (!isnan(value)) {
        self->sums[self->length >> self->halvings] += value;
        self->counts[self->length >> self->halvings]++;
    }
    add_to_octaves(self, value);
    self->length++;
}

int series_points(const series *self, double *frames, double *values) {
    const int count = self->length ? (int)((self->length - 1) >> self->halvings) + 1 : 0;
    for (int i = 0; i < count; i++) {
        frames[i] = ldexp(i + 0.5, self->halvings) - 0.5;
        values[i] = self->sums[i] / self->counts[i];
    }
    return count;
}

int series_allan_deviations(const series *self, double *frames, double *deviations) {
    int level = 0;
    for (; level < OCTAVES && self->octaves[level].differences >= LEAST_DIFFERENCES; level++) {
        frames[level] = ldexp(1, level);
        deviations[level] =
            sqrt(self->octaves[level].squares / self->octaves[level].differences / 2);
    }
    return level;
}
