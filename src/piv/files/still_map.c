#include "piv/files/still_map.h"

#include <math.h>
#include <stdlib.h>

#include "base/image.h"
#include "dsp/median.h"

/* A tile is judged on bins of 2 x 2 px, each less the mean of its four neighbours. That leaves the
 * scale of particles, and takes off a glow, which the passes do not see either. */
enum { BINS = STILL_TILE / 2, INNER = BINS - 2, DETAILS = INNER * INNER };

/* The factor by which taking off those neighbours raises the variance of white noise. */
static const double DETAIL_NOISE_GAIN = 1.25;

/* A still share of the contrast that is smaller moves no vector by a tenth of a pixel. */
static const double LEAST_STILL_SHARE = 0.08;

typedef struct tile_samples {
    int count;
    float details[MOST_STILL_SAMPLES][DETAILS];
    float checkers[MOST_STILL_SAMPLES][DETAILS]; /* hold a bin's noise, and little of a particle */
} tile_samples;

static double dot(const float *a, const float *b) {
    float parts[4] = {0};
    for (int i = 0; i < DETAILS; i += 4)
        for (int k = 0; k < 4; k++)
            parts[k] += a[i + k] * b[i + k];
    return (double)parts[0] + parts[1] + parts[2] + parts[3];
}

/* A frame that is smaller than a tile repeats its edge. What is not finite counts as no detail. */
static void sample_tile(const spx_image *frame, int left, int top, float *details,
                        float *checkers) {
    float bins[BINS][BINS], crossed[BINS][BINS];
    for (int y = 0; y < BINS; y++) {
        const ptrdiff_t upper = (ptrdiff_t)MIN(top + 2 * y, frame->height - 1) * frame->width;
        const ptrdiff_t lower = (ptrdiff_t)MIN(top + 2 * y + 1, frame->height - 1) * frame->width;
        for (int x = 0; x < BINS; x++) {
            const int near = MIN(left + 2 * x, frame->width - 1),
                      far = MIN(near + 1, frame->width - 1);
            const float falling = pixel_value(frame->data, upper + near, frame->type) +
                                  pixel_value(frame->data, lower + far, frame->type);
            const float rising = pixel_value(frame->data, upper + far, frame->type) +
                                 pixel_value(frame->data, lower + near, frame->type);
            bins[y][x] = falling + rising;
            crossed[y][x] = falling - rising;
        }
    }
    for (int y = 1; y <= INNER; y++) {
        for (int x = 1; x <= INNER; x++) {
            const float detail =
                bins[y][x] -
                (bins[y - 1][x] + bins[y + 1][x] + bins[y][x - 1] + bins[y][x + 1]) / 4;
            *details++ = isfinite(detail) ? detail : 0;
            *checkers++ = isfinite(detail) ? crossed[y][x] : 0;
        }
    }
}

/* The mean product of two different samples, over that of a sample with itself. Unrelated samples
 * reach a little by chance, so four times that is taken off. */
static double still_share(const tile_samples *tile) {
    float total[DETAILS] = {0};
    double own = 0;
    for (int k = 0; k < tile->count; k++) {
        own += dot(tile->details[k], tile->details[k]);
        for (int i = 0; i < DETAILS; i++)
            total[i] += tile->details[k][i];
    }
    const double pairs = tile->count * (tile->count - 1) / 2.0,
                 chance = sqrt(2 / (pairs * DETAILS));
    return own > 0 ? (dot(total, total) - own) / (own * (tile->count - 1)) - 4 * chance : 0;
}

/* Whether every sample has a fair part of what they share. If a flow slows or stops for a while,
 * the samples from that time share its particles, and the others do not. A sample in which the
 * light failed has nothing, and does not count. */
static bool is_shared_by_all(const tile_samples *tile) {
    double shared[MOST_STILL_SAMPLES] = {0}, mean = 0;
    for (int k = 0; k < tile->count; k++) {
        for (int other = 0; other < tile->count; other++)
            shared[k] +=
                other == k ? 0 : dot(tile->details[k], tile->details[other]) / (tile->count - 1);
        mean += shared[k] / tile->count;
    }
    for (int k = 0; k < tile->count; k++)
        if (shared[k] < mean / 3 && dot(tile->details[k], tile->details[k]) > mean / 3)
            return false;
    return true;
}

/* Leaves in each sample only what differs from their median, whatever the light's power was. */
static void take_off_median(float (*samples)[DETAILS], int count, float *median) {
    for (int i = 0; i < DETAILS; i++) {
        float values[MOST_STILL_SAMPLES];
        for (int k = 0; k < count; k++)
            values[k] = samples[k][i];
        median[i] = sorted_median(values, count);
    }
    const double energy = dot(median, median);
    for (int k = 0; k < count && energy > 0; k++) {
        const float gain = (float)(dot(samples[k], median) / energy);
        for (int i = 0; i < DETAILS; i++)
            samples[k][i] -= gain * median[i];
    }
}

/* The mean squared correlation between different samples' changes. It is 1 if the content has
 * barely moved, for then all are copies of its gradient, and under 0.15 once it has moved by 10 px.
 */
static double likeness_of_changes(const tile_samples *tile) {
    double squares = 0, energies = 0;
    for (int k = 0; k < tile->count; k++) {
        for (int other = 0; other < k; other++) {
            squares += pow(dot(tile->details[k], tile->details[other]), 2);
            energies += dot(tile->details[k], tile->details[k]) *
                        dot(tile->details[other], tile->details[other]);
        }
    }
    return squares / energies;
}

/* What the changes are like, as means over the tile and its samples. */
typedef struct changes {
    double energy, noise;
    double skew;
    double crowding; /* their energy where the median has much detail, over that elsewhere */
} changes;

static changes describe_changes(const tile_samples *tile, const float *median) {
    const double typical = dot(median, median) / DETAILS;
    double energies[2] = {0}, counts[2] = {0}, cubes = 0, noise = 0;
    for (int k = 0; k < tile->count; k++) {
        noise += DETAIL_NOISE_GAIN * dot(tile->checkers[k], tile->checkers[k]);
        for (int i = 0; i < DETAILS; i++) {
            const double change = tile->details[k][i];
            const bool is_on_detail = median[i] * median[i] > typical;
            energies[is_on_detail] += change * change;
            counts[is_on_detail]++;
            cubes += change * change * change;
        }
    }
    const double count = counts[0] + counts[1], energy = (energies[0] + energies[1]) / count;
    return (changes){energy, noise / count, fabs(cubes) / count / pow(energy, 1.5),
                     energies[1] * counts[0] / (energies[0] * counts[1])};
}

/* Compression makes a camera's noise look like structure, so a faint change must also be lopsided,
 * as bright or dark particles are. Particles that flicker in place change only on themselves. */
static tile_kind judge_tile(tile_samples *tile) {
    const double least_over_noise = 1.3, least_change = 0.1, least_skew = 0.6;
    const double most_likeness = 0.15, most_crowding = 4;
    const double share = still_share(tile);
    if (share < LEAST_STILL_SHARE)
        return TILE_CLEAR;
    if (!is_shared_by_all(tile)) /* of a small share, one sample may lack its part by chance */
        return share > 2 * LEAST_STILL_SHARE ? TILE_SLOW : TILE_CLEAR;
    float median[DETAILS];
    take_off_median(tile->checkers, tile->count, median);
    take_off_median(tile->details, tile->count, median);
    const changes found = describe_changes(tile, median);
    const bool is_faint = found.energy - found.noise < least_change * dot(median, median) / DETAILS;
    if (!(found.energy > least_over_noise * found.noise))
        return TILE_QUIET;
    if (likeness_of_changes(tile) > most_likeness || found.crowding > most_crowding)
        return TILE_SLOW;
    return is_faint && found.skew < least_skew ? TILE_QUIET : TILE_COVERED;
}

spx_status still_map_make(const spx_image *frames, int count, still_map *map) {
    *map = (still_map){frames->width, frames->height, CEIL_DIV(frames->width, STILL_TILE),
                       CEIL_DIV(frames->height, STILL_TILE)};
    map->kinds = malloc((size_t)map->columns * (size_t)map->rows);
    if (!map->kinds)
        return OUT_OF_MEMORY();
    tile_samples tile = {count};
    for (int i = 0; i < map->columns * map->rows; i++) {
        const int left = MAX(MIN(i % map->columns * STILL_TILE, map->width - STILL_TILE), 0);
        const int top = MAX(MIN(i / map->columns * STILL_TILE, map->height - STILL_TILE), 0);
        for (int k = 0; k < count; k++)
            sample_tile(&frames[k], left, top, tile.details[k], tile.checkers[k]);
        map->kinds[i] = (uint8_t)judge_tile(&tile);
    }
    return SPX_OK;
}

/* One tile alone may be misjudged, so it takes two to spare a corner. A tile at the edge of fluid
 * at rest looks covered, and is spared by its neighbours. */
float still_map_weight(const still_map *map, int column, int row, bool asked) {
    int counts[TILE_SLOW + 1] = {0};
    for (int i = 0; i < 4; i++) {
        const int x = MIN(MAX(column - i % 2, 0), map->columns - 1);
        const int y = MIN(MAX(row - i / 2, 0), map->rows - 1);
        counts[map->kinds[y * map->columns + x]]++;
    }
    if (asked)
        return counts[TILE_SLOW] < 2 && counts[TILE_SLOW] + counts[TILE_QUIET] < 4;
    return counts[TILE_COVERED] > 0 && counts[TILE_SLOW] + counts[TILE_QUIET] < 2;
}
