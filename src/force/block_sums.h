/* Running totals of every bead's motion over blocks of frames, in which to look for plateaus. */
#ifndef SUBPIX_FORCE_BLOCK_SUMS_H
#define SUBPIX_FORCE_BLOCK_SUMS_H

#include "force/statistics.h"

/* Channel i < LAGS is the squared sideways step over 4^i frames, and the last is z. */
enum { LAGS = 5, HEIGHT_CHANNEL = LAGS, CHANNELS };

typedef struct total {
    double sum, count;
} total;

typedef struct block_sums {
    int beads; /* that are not stuck; the others are left out */
    int blocks;
    int64_t steps; /* in a block */
    total (
        *totals)[CHANNELS]; /* [bead][block + 1], of all the blocks before; the caller frees them */
} block_sums;

static inline int lag_of(int channel) {
    return 1 << 2 * channel;
}

spx_status sum_blocks(const spx_force_input *input, spx_plateau frames, int64_t stride,
                      block_sums *self);

/* Over those blocks. Steps that began before the first of them are left out. */
total total_of(const block_sums *self, int bead, int channel, int first, int end);

static inline double mean_of(total own) {
    return own.count > 0 ? own.sum / own.count : NAN;
}

#endif
