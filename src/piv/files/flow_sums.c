#include "piv/files/flow_sums.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/threads.h"

enum { RING_PAIRS = 2 * BLOCK_PAIRS };

const int PRODUCT_FACTORS[MOST_PRODUCTS][2] = {{0, 0}, {1, 1}, {0, 1}, {2, 2}, {0, 2}, {1, 2}};

static size_t field_length(const flow_sums *self) {
    return plane_length(&self->shape) * (size_t)self->shape.components;
}

static size_t segment_values(const flow_sums *self) {
    return plane_length(&self->shape) *
           (size_t)(1 + self->shape.components + product_count(&self->shape));
}

static float *ring_field(const flow_sums *self, int64_t pair) {
    return self->ring + (size_t)(pair % RING_PAIRS) * field_length(self);
}

static float *head_field(const flow_sums *self, int64_t pair) {
    return self->head + (size_t)(pair % BLOCK_PAIRS) * field_length(self);
}

/* The head has the pairs from the first up to this one. */
static int64_t head_end(const sums_progress *progress) {
    return MIN(ROUND_UP(progress->first, BLOCK_PAIRS), progress->summed);
}

/* The last block's worth of pairs starts here. */
static int64_t tail_start(const sums_progress *progress) {
    return MAX(progress->first, progress->end - BLOCK_PAIRS);
}

/* What a short recording never touches of this memory costs nothing. */
spx_status flow_sums_create(flow_sums *self, const field_shape *shape, bool keeps_outliers,
                            int64_t first) {
    *self = (flow_sums){*shape, keeps_outliers, {first, first, first, .segment_length = 1}};
    self->sums = calloc(SEGMENTS * segment_values(self), sizeof *self->sums);
    self->outliers = calloc(plane_length(shape), sizeof *self->outliers);
    self->flags = calloc(plane_length(shape), sizeof *self->flags);
    self->ring = calloc(RING_PAIRS * field_length(self), sizeof *self->ring);
    self->head = calloc(first % BLOCK_PAIRS ? BLOCK_PAIRS * field_length(self) : 1, sizeof(float));
    if (!self->sums || !self->outliers || !self->flags || !self->ring || !self->head)
        return OUT_OF_MEMORY();
    memset(self->flags, 0xff, plane_length(shape) * sizeof *self->flags);
    return outlier_test_create(&self->test, shape);
}

void flow_sums_settle(flow_sums *self) {
    if (self->has_worker)
        pthread_join(self->worker, NULL);
    self->has_worker = false;
}

void flow_sums_free(flow_sums *self) {
    flow_sums_settle(self);
    outlier_test_free(&self->test);
    free(self->sums);
    free(self->outliers);
    free(self->flags);
    free(self->ring);
    free(self->head);
    *self = (flow_sums){0};
}

static void add_values(double *restrict sums, const double *restrict values, size_t count) {
    for (size_t i = 0; i < count; i++)
        sums[i] += values[i];
}

static void double_segments(flow_sums *self) {
    const size_t count = segment_values(self);
    for (int segment = 1; segment < SEGMENTS; segment++) {
        add_values(sums_plane(self, segment / 2, 0), sums_plane(self, segment, 0), count);
        memset(sums_plane(self, segment, 0), 0, count * sizeof(double));
    }
    self->progress.segment_length *= 2;
}

static void make_room(flow_sums *self, int64_t end) {
    while (end > SEGMENTS * self->progress.segment_length)
        double_segments(self);
}

static void add_products(double *restrict sums, const double *first, const double *second) {
    for (int i = 0; i < STRIP; i++)
        sums[i] += first[i] * second[i];
}

/* `kept` is the field's first component, with NaN for the outliers too. */
static void sum_strip(flow_sums *self, int64_t segment, size_t first, const float *field,
                      const float *kept) {
    const int components = self->shape.components;
    double counts[STRIP], values[MOST_COMPONENTS][STRIP];
    for (int i = 0; i < STRIP; i++)
        counts[i] = !isnan(kept[i]);
    add_values(sums_plane(self, segment, 0) + first, counts, STRIP);
    for (int k = 0; k < components; k++, field += plane_length(&self->shape)) {
        float known[STRIP];
        prefetch_next_strip(field);
        for (int i = 0; i < STRIP; i++) {
            const float value = field[i];
            known[i] = isnan(kept[i]) ? 0 : value;
        }
        for (int i = 0; i < STRIP; i++)
            values[k][i] = known[i];
        add_values(sums_plane(self, segment, 1 + k) + first, values[k], STRIP);
    }
    for (int k = 0; k < product_count(&self->shape); k++)
        add_products(sums_plane(self, segment, 1 + components + k) + first,
                     values[PRODUCT_FACTORS[k][0]], values[PRODUCT_FACTORS[k][1]]);
}

static void sum_pairs_of_strip(flow_sums *self, size_t first) {
    const pair_set *outliers = self->test.outliers + first;
    const pair_set mistimed = self->test.mistimed;
    const int first_new = (int)(self->block_new - self->block_first);
    float kept[BLOCK_PAIRS][STRIP];
    for (int pair = first_new; pair < self->block.count; pair++) {
        prefetch_next_strip(self->block.fields[pair] + first);
        memcpy(kept[pair], self->block.fields[pair] + first, sizeof *kept);
    }
    for (int i = 0; i < STRIP; i++) {
        for (pair_set left = (outliers[i] | mistimed) >> first_new << first_new; left;) {
            float *value = &kept[take_first(&left)][i];
            self->outliers[first + (size_t)i] += isnan(*value) ? 0 : 1;
            *value = NAN;
        }
    }
    for (int pair = first_new; pair < self->block.count; pair++)
        sum_strip(self, (self->block_first + pair) / self->progress.segment_length, first,
                  self->block.fields[pair] + first, kept[pair]);
}

static void sum_part(void *context, int number, size_t first, size_t end) {
    (void)number;
    for (; first < end; first += STRIP)
        sum_pairs_of_strip(context, first);
}

static void count_mistimed(sums_progress *progress, int64_t count, int64_t first) {
    if (count && (!progress->mistimed_pairs || first < progress->first_mistimed))
        progress->first_mistimed = first;
    progress->mistimed_pairs += count;
}

static void *sum_block(void *context) {
    flow_sums *self = context;
    if (!self->keeps_outliers)
        find_time_outliers(&self->test, &self->block);
    make_room(self, self->block_first + self->block.count);
    work_in_parts(plane_length(&self->shape), sum_part, self);
    for (int64_t pair = self->block_new; pair < self->block_first + self->block.count; pair++)
        count_mistimed(&self->progress, self->test.mistimed >> (pair - self->block_first) & 1,
                       pair);
    return NULL;
}

/* Tests the pairs from `first` to `end` together, and sums those from `first_new` on. */
static void start_block(flow_sums *self, float *field_of(const flow_sums *, int64_t), int64_t first,
                        int64_t first_new, int64_t end) {
    flow_sums_settle(self);
    self->block_first = first;
    self->block_new = first_new;
    self->block.count = (int)(end - first);
    for (int i = 0; i < self->block.count; i++)
        self->block.fields[i] = field_of(self, first + i);
    self->has_worker = start_thread(&self->worker, sum_block, self) == SPX_OK;
    if (!self->has_worker)
        sum_block(self);
}

static void copy_field(const flow_sums *self, float *target, const float *source) {
    memcpy(target, source, field_length(self) * sizeof *target);
}

static void close_full_block(flow_sums *self) {
    sums_progress *progress = &self->progress;
    if (progress->end % BLOCK_PAIRS || progress->end == progress->summed)
        return;
    if (progress->summed % BLOCK_PAIRS == 0)
        start_block(self, ring_field, progress->summed, progress->summed, progress->end);
    else
        for (int64_t pair = progress->first; pair < progress->end; pair++)
            copy_field(self, head_field(self, pair), ring_field(self, pair));
    progress->summed = progress->end;
}

static void fill_with_nan(float *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        values[i] = NAN;
}

/* The pairs before `pair` that have not come count as having no vectors. */
static void advance_to(flow_sums *self, int64_t pair) {
    for (close_full_block(self); self->progress.end < pair; close_full_block(self))
        fill_with_nan(ring_field(self, self->progress.end++), field_length(self));
}

static float *next_field(flow_sums *self, int64_t pair) {
    advance_to(self, pair);
    return ring_field(self, self->progress.end++);
}

static void keep_common_flags(flow_sums *self, const uint32_t *restrict flags) {
    uint32_t *restrict common = self->flags;
    for (size_t i = 0, places = places_of(&self->shape); i < places; i++)
        common[i] &= flags[i];
}

void flow_sums_add(flow_sums *self, int64_t pair, const spx_record *record) {
    const size_t places = places_of(&self->shape), length = plane_length(&self->shape);
    const uint32_t *flags = record->columns[self->shape.components];
    float *field = next_field(self, pair);
    for (int k = 0; k < self->shape.components; k++, field += length) {
        const float *values = record->columns[k];
        for (size_t i = 0; i < places; i++) {
            const float value = values[i];
            field[i] = flags[i] ? NAN : value;
        }
        fill_with_nan(field + places, length - places);
    }
    keep_common_flags(self, flags);
}

static void add_segments(flow_sums *self, flow_sums *later) {
    flow_sums_settle(self);
    make_room(self, later->progress.summed);
    make_room(later, SEGMENTS * self->progress.segment_length);
    add_values(self->sums, later->sums, SEGMENTS * segment_values(self));
    for (size_t i = 0; i < places_of(&self->shape); i++)
        self->outliers[i] += later->outliers[i];
    count_mistimed(&self->progress, later->progress.mistimed_pairs, later->progress.first_mistimed);
}

void flow_sums_join(flow_sums *self, flow_sums *later) {
    const sums_progress *next = &later->progress;
    keep_common_flags(self, later->flags);
    for (int64_t pair = next->first; pair < head_end(next); pair++)
        copy_field(self, next_field(self, pair), head_field(later, pair));
    advance_to(self, head_end(next));
    add_segments(self, later);
    for (int64_t pair = tail_start(next); pair < next->end; pair++)
        copy_field(self, ring_field(self, pair), ring_field(later, pair));
    self->progress.end = next->end;
    if (next->summed > next->first)
        self->progress.summed = next->summed;
}

/* A last block that is short is tested together with the pairs before it. */
void flow_sums_finish(flow_sums *self) {
    const sums_progress *progress = &self->progress;
    if (progress->end > progress->summed)
        start_block(self, ring_field, tail_start(progress), progress->summed, progress->end);
    if (head_end(progress) > progress->first)
        start_block(self, head_field, progress->first, progress->first, head_end(progress));
    flow_sums_settle(self);
}

spx_status flow_sums_visit(flow_sums *self, part_visitor *visit, void *context) {
    const sums_progress *progress = &self->progress;
    const size_t places = places_of(&self->shape), field_bytes = field_length(self) * sizeof(float);
    const size_t segments =
        (size_t)MIN(CEIL_DIV(progress->summed, progress->segment_length), SEGMENTS);
    TRY(visit(context, self->sums, segments * segment_values(self) * sizeof(double)));
    TRY(visit(context, self->outliers, places * sizeof *self->outliers));
    TRY(visit(context, self->flags, places * sizeof *self->flags));
    for (int64_t pair = progress->first; pair < head_end(progress); pair++)
        TRY(visit(context, head_field(self, pair), field_bytes));
    for (int64_t pair = tail_start(progress); pair < progress->end; pair++)
        TRY(visit(context, ring_field(self, pair), field_bytes));
    return SPX_OK;
}
