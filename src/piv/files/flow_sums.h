/* The sums over a recording that its statistics are made from, in memory that does not grow.
 *
 * Pairs are tested for outliers in blocks, and summed in segments whose length doubles as the
 * recording grows. Both are counted from the first pair of the whole recording, so a run that is
 * resumed, or joined from shards, makes the same blocks and segments as one that is not. */
#ifndef SUBPIX_PIV_FILES_FLOW_SUMS_H
#define SUBPIX_PIV_FILES_FLOW_SUMS_H

#include <pthread.h>

#include "piv/files/time_outliers.h"
#include "run/summary.h"

enum { SEGMENTS = 32, MOST_PRODUCTS = 6 };

/* The products of two components, in the order of the sums: uu, vv, uv, ww, uw, vw. */
extern const int PRODUCT_FACTORS[MOST_PRODUCTS][2];

static inline int product_count(const field_shape *shape) {
    return shape->components * (shape->components + 1) / 2;
}

/* What says how far the sums have come. Pairs count from the first of the whole recording. */
typedef struct sums_progress {
    int64_t first, end; /* the pairs that it has taken */
    int64_t summed;     /* those before it are in the sums, or in the head */
    int64_t segment_length;
    int64_t mistimed_pairs, first_mistimed;
} sums_progress;

typedef struct flow_sums {
    field_shape shape;
    bool keeps_outliers;
    sums_progress progress;

    /* For each segment, a plane of counts, one for each component and one for each product. */
    double *sums;
    uint32_t *outliers; /* how many were left out, at each place */
    uint32_t *flags;    /* the bits that every pair has had there */
    float *ring;        /* the fields of the last two blocks */
    float *head;        /* those of a first block that another shard has begun */

    /* One block is summed by this thread while the next is gathered. */
    pthread_t worker;
    bool has_worker;
    field_block block;
    int64_t block_first, block_new; /* its first pair, and the first that is still to be summed */
    outlier_test test;
} flow_sums;

/* The caller frees it even after a failure. */
spx_status flow_sums_create(flow_sums *self, const field_shape *shape, bool keeps_outliers,
                            int64_t first);
void flow_sums_free(flow_sums *self);

/* Pairs come in order, but some may be missing. The record starts with components and a flag. */
void flow_sums_add(flow_sums *self, int64_t pair, const spx_record *record);

/* Adds the sums of the next shard, and leaves them unusable. */
void flow_sums_join(flow_sums *self, flow_sums *later);

/* Sums the pairs that are still held. Nothing can be added after it. */
void flow_sums_finish(flow_sums *self);

/* Hands over each part of the memory that defines the sums, to be saved or filled. The progress
 * must be in place, since it decides which parts there are. */
spx_status flow_sums_visit(flow_sums *self, part_visitor *visit, void *context);

/* Waits for the worker, after which the fields above may be read. */
void flow_sums_settle(flow_sums *self);

/* Plane 0 has the counts, and the components and products follow. */
static inline double *sums_plane(const flow_sums *self, int64_t segment, int plane) {
    const int planes = 1 + self->shape.components + product_count(&self->shape);
    return self->sums + (size_t)(segment * planes + plane) * plane_length(&self->shape);
}

#endif
