/* A limit on the distance from the median alone would cut the tails off intermittent turbulence. So
 * it only makes a vector a suspect, which is cleared unless something else speaks against it. */
#include "piv/files/time_outliers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/sorting.h"

enum { FEWEST_VECTORS = 5, FEWEST_NEIGHBOURS = 3, REACH_SAMPLES = 1024 };

/* A suspect lies further from the median than this many times the range from the 20th to the 80th
 * percentile, which is 5 standard deviations of a normal distribution. */
static const float SUSPECT_RANGES = 3;
/* The noise of a correlation reaches this far, in px, even where the flow is quite steady. */
static const float LEAST_SUSPECT = 0.25F;
/* An eddy that the windows resolve stirs their neighbours by far more than this share, either way.
 */
static const float LEAST_STIR = 0.125F;
/* The largest of 64 values of an exponential tail is twice the next in 3% of all blocks. */
static const float GAP = 2;
/* An eddy may stray into calm fluid, so what the liveliest places do is allowed everywhere. */
static const double LIVELY_QUANTILE = 0.98, LIVELY_ALLOWANCE = 1.5;

spx_status outlier_test_create(outlier_test *self, const field_shape *shape) {
    const size_t values = plane_length(shape) * (size_t)shape->components;
    *self = (outlier_test){*shape,
                           calloc(plane_length(shape), sizeof(pair_set)),
                           .doubted = calloc(plane_length(shape), sizeof(pair_set)),
                           .medians = calloc(values, sizeof(float)),
                           .reaches = calloc(values, sizeof(float)),
                           .suspects = calloc(values, sizeof(pair_set))};
    return self->outliers && self->doubted && self->medians && self->reaches && self->suspects
               ? SPX_OK
               : OUT_OF_MEMORY();
}

void outlier_test_free(outlier_test *self) {
    free(self->outliers);
    free(self->doubted);
    free(self->medians);
    free(self->reaches);
    free(self->suspects);
}

static pair_set only(int pair) {
    return (pair_set)1 << pair;
}

/* Here and below, an index counts through the planes of all components. */
static float deviation(const outlier_test *self, const field_block *block, int pair, size_t index) {
    return block->fields[pair][index] - self->medians[index];
}

static void order_rows(float *restrict low, float *restrict high) {
    for (int i = 0; i < STRIP; i++) {
        const float least = low[i] < high[i] ? low[i] : high[i];
        high[i] = high[i] > low[i] ? high[i] : low[i];
        low[i] = least;
    }
}

/* Batcher's merge exchange (Knuth, volume 3, section 5.2.2). Its order of comparisons does not
 * depend on the values, so a compiler makes vector code that sorts many places at once. */
static void sort_rows(float (*rows)[STRIP], int count) {
    for (int bit = BLOCK_PAIRS / 2; bit > 0; bit /= 2) {
        for (int span = BLOCK_PAIRS / 2, distance = bit, wanted = 0; distance > 0;
             distance = span - bit, span /= 2, wanted = bit) {
            for (int i = 0; i + distance < count; i++)
                if ((i & bit) == wanted)
                    order_rows(rows[i], rows[i + distance]);
        }
    }
}

/* `sorted` is a column of a strip's rows. The range of a few values is uncertain, so their limit
 * is wider. */
static void find_suspects_at(outlier_test *self, const field_block *block, size_t index,
                             const float *sorted, int count) {
    self->suspects[index] = 0;
    self->medians[index] = self->reaches[index] = NAN;
    if (count < FEWEST_VECTORS)
        return;
    const float median = (sorted[(count - 1) / 2 * STRIP] + sorted[count / 2 * STRIP]) / 2;
    const float range = sorted[(count - 1 - count / 5) * STRIP] - sorted[count / 5 * STRIP];
    const float limit =
        MAX(SUSPECT_RANGES * range * (1 + 100 / (float)(count * count)), LEAST_SUSPECT);
    int low = 0, high = count - 1;
    while (low < high && median - sorted[low * STRIP] > limit)
        low++;
    while (high > low && sorted[high * STRIP] - median > limit)
        high--;
    self->medians[index] = median;
    self->reaches[index] =
        MAX(MAX(median - sorted[low * STRIP], sorted[high * STRIP] - median), LEAST_SUSPECT);
    for (int pair = 0; pair < block->count && high - low + 1 < count; pair++)
        self->suspects[index] |=
            fabsf(deviation(self, block, pair, index)) > limit ? only(pair) : 0;
}

static void find_suspects(outlier_test *self, const field_block *block, size_t first) {
    float rows[BLOCK_PAIRS][STRIP];
    int counts[STRIP] = {0};
    for (int pair = 0; pair < block->count; pair++) {
        const float *values = block->fields[pair] + first;
        prefetch_next_strip(values);
        for (int i = 0; i < STRIP; i++) {
            rows[pair][i] = isnan(values[i]) ? INFINITY : values[i];
            counts[i] += !isnan(values[i]);
        }
    }
    sort_rows(rows, block->count);
    for (int i = 0; i < STRIP; i++)
        find_suspects_at(self, block, first + (size_t)i, (const float *)rows + i, counts[i]);
}

/* Whether most of its neighbours in the same pair stay close to their own medians. */
static bool is_alone(const outlier_test *self, const field_block *block, int pair, size_t index,
                     int place) {
    const field_shape *shape = &self->shape;
    const int x = place % shape->columns, y = place / shape->columns;
    const float stir = LEAST_STIR * fabsf(deviation(self, block, pair, index));
    int neighbours = 0, stirred = 0;
    for (int dy = -(y > 0); dy <= (y < shape->rows - 1); dy++) {
        for (int dx = -(x > 0); dx <= (x < shape->columns - 1); dx++) {
            const float other =
                deviation(self, block, pair, (size_t)((ptrdiff_t)index + dy * shape->columns + dx));
            neighbours += (dx || dy) && !isnan(other);
            stirred += (dx || dy) && fabsf(other) >= stir;
        }
    }
    return neighbours >= FEWEST_NEIGHBOURS && 2 * stirred < neighbours;
}

/* The pairs that lie in runs of four or more. */
static pair_set lasting(pair_set set) {
    const pair_set starts = set & set >> 1 & set >> 2 & set >> 3;
    return starts | starts << 1 | starts << 2 | starts << 3;
}

/* The sizes of one pair's suspects in one component, but for those that are alone. */
typedef struct suspect_sizes {
    double count, sum, absolute_sum, squares;
} suspect_sizes;

static void add_sizes(suspect_sizes *self, suspect_sizes more) {
    self->count += more.count;
    self->sum += more.sum;
    self->absolute_sum += more.absolute_sum;
    self->squares += more.squares;
}

/* Settles the suspects that are alone, that last, or that continue the tail of the ordinary
 * vectors. Those that remain lie beyond a gap. */
static void judge_suspects(outlier_test *self, const field_block *block, size_t index, size_t place,
                           suspect_sizes sizes[BLOCK_PAIRS]) {
    pair_set alone = 0;
    for (pair_set left = self->suspects[index]; left;) {
        const int pair = take_first(&left);
        const double size = deviation(self, block, pair, index);
        if (is_alone(self, block, pair, index, (int)place))
            alone |= only(pair);
        else
            add_sizes(&sizes[pair], (suspect_sizes){1, size, fabs(size), size * size});
    }
    self->outliers[place] |= alone;
    self->doubted[place] |= self->suspects[index];
    pair_set *suspects = &self->suspects[index], before = 0;
    *suspects &= ~alone;
    const pair_set events = lasting(*suspects);
    while (*suspects != before) {
        before = *suspects;
        for (pair_set left = before; left;) {
            const int pair = take_first(&left);
            const float distance = fabsf(deviation(self, block, pair, index));
            if (events & only(pair) || distance <= GAP * self->reaches[index]) {
                *suspects &= ~only(pair);
                self->reaches[index] = MAX(self->reaches[index], distance);
            }
        }
    }
}

static double lively_reach(const outlier_test *self) {
    const size_t places = places_of(&self->shape), length = plane_length(&self->shape);
    const size_t wanted = MIN(places, REACH_SAMPLES);
    double reaches[REACH_SAMPLES];
    int count = 0;
    for (size_t i = 0; i < wanted; i++) {
        /* Steps of the golden ratio fall evenly on the rows and on the columns. */
        const size_t place =
            wanted == places ? i : (size_t)(fmod((double)i * 0.6180339887, 1) * (double)places);
        reaches[count] = self->reaches[place];
        for (size_t k = 1; k < (size_t)self->shape.components; k++)
            reaches[count] = MAX(reaches[count], self->reaches[k * length + place]);
        count += !isnan(reaches[count]);
    }
    sort_doubles(reaches, count);
    return count ? reaches[(int)(LIVELY_QUANTILE * (count - 1) + 0.5)] : 0;
}

/* A repeated, dropped or swapped frame multiplies the whole flow by 0, 2 or -1. The pair's
 * deviation is then a large multiple of the median flow, and little else. */
static bool is_mistimed(const outlier_test *self, const field_block *block, int pair) {
    const double least_gain = 0.4, least_explained = 0.5;
    const size_t components = (size_t)self->shape.components;
    double product = 0, flow = 0, departure = 0;
    for (size_t i = 0; i < components * plane_length(&self->shape); i++) {
        const double own = deviation(self, block, pair, i), median = self->medians[i];
        if (isnan(own))
            continue;
        product += own * median;
        flow += median * median;
        departure += own * own;
    }
    return fabs(product) > least_gain * flow &&
           product * product > least_explained * flow * departure;
}

/* A burst of turbulence fills much of the field with suspects of both signs and all sizes, whereas
 * a jolt or a piece of debris moves all that it touches alike. The squared mean of values over
 * their mean square is 1 if they are equal. */
static bool is_burst(const suspect_sizes *sizes, size_t tested_places) {
    const double least_share = 0.1, equal = sizes->count * sizes->squares;
    return sizes->count > least_share * (double)tested_places &&
           sizes->sum * sizes->sum < 0.5 * equal &&
           sizes->absolute_sum * sizes->absolute_sum < 0.95 * equal;
}

typedef struct judging {
    outlier_test *test;
    const field_block *block;
    suspect_sizes sizes[PARTS][MOST_COMPONENTS][BLOCK_PAIRS];
} judging;

static void find_suspects_of_part(void *context, int part, size_t first, size_t end) {
    const judging *self = context;
    const field_shape *shape = &self->test->shape;
    (void)part;
    for (size_t k = 0; k < (size_t)shape->components; k++)
        for (size_t place = first; place < end; place += STRIP)
            find_suspects(self->test, self->block, k * plane_length(shape) + place);
}

static void judge_part(void *context, int part, size_t first, size_t end) {
    judging *self = context;
    outlier_test *test = self->test;
    memset(test->outliers + first, 0, (end - first) * sizeof *test->outliers);
    memset(test->doubted + first, 0, (end - first) * sizeof *test->doubted);
    for (size_t k = 0, plane = 0; k < (size_t)test->shape.components;
         k++, plane += plane_length(&test->shape))
        for (size_t place = first; place < end; place++)
            if (test->suspects[plane + place])
                judge_suspects(test, self->block, plane + place, place, self->sizes[part][k]);
}

static pair_set find_bursts(const judging *self, size_t tested_places) {
    pair_set bursts = 0;
    for (int k = 0; k < self->test->shape.components; k++) {
        for (int pair = 0; pair < self->block->count; pair++) {
            suspect_sizes all = {0};
            for (int part = 0; part < PARTS; part++)
                add_sizes(&all, self->sizes[part][k][pair]);
            bursts |= is_burst(&all, tested_places) ? only(pair) : 0;
        }
    }
    return bursts;
}

/* Windows on the rim of a fault hold part of it, and so fill the gap at their own places. */
static void reject_with_rim(outlier_test *self, int pair, int place) {
    const int columns = self->shape.columns, x = place % columns, y = place / columns;
    for (int row = MAX(y - 1, 0); row <= MIN(y + 1, self->shape.rows - 1); row++)
        for (int near = MAX(x - 1, 0); near <= MIN(x + 1, columns - 1); near++)
            self->outliers[row * columns + near] |=
                self->doubted[row * columns + near] & only(pair);
}

/* Also counts, for each pair, the places that have a suspect beyond a gap. */
static void reject_beyond(outlier_test *self, const field_block *block, double limit,
                          pair_set bursts, size_t counts[BLOCK_PAIRS]) {
    const size_t length = plane_length(&self->shape);
    for (size_t place = 0; place < places_of(&self->shape); place++) {
        pair_set any = 0;
        for (size_t i = place; i < length * (size_t)self->shape.components; i += length) {
            any |= self->suspects[i];
            for (pair_set left = self->suspects[i] & ~bursts; left;) {
                const int pair = take_first(&left);
                if (fabsf(deviation(self, block, pair, i)) > limit)
                    reject_with_rim(self, pair, (int)place);
            }
        }
        while (any)
            counts[take_first(&any)]++;
    }
}

void find_time_outliers(outlier_test *self, const field_block *block) {
    judging work = {self, block};
    work_in_parts(plane_length(&self->shape), find_suspects_of_part, &work);
    work_in_parts(plane_length(&self->shape), judge_part, &work);
    size_t tested_places = 0, counts[BLOCK_PAIRS] = {0};
    for (size_t place = 0; place < places_of(&self->shape); place++)
        tested_places += isnan(self->medians[place]) ? 0 : 1;
    reject_beyond(self, block, LIVELY_ALLOWANCE * lively_reach(self),
                  find_bursts(&work, tested_places), counts);
    self->mistimed = 0;
    for (int pair = 0; pair < block->count; pair++)
        if (counts[pair] > tested_places / 4 && is_mistimed(self, block, pair))
            self->mistimed |= only(pair);
}
