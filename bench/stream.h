/* A PIV plan that is kept busy with a rotation of pairs. */
#ifndef SUBPIX_BENCH_STREAM_H
#define SUBPIX_BENCH_STREAM_H

#include "rotation.h"
#include "scene.h"

typedef struct pair_stream {
    scene *scene;
    void *plan; /* of spx_piv_method() */
    spx_plan_info info;
    rotation frames;
} pair_stream;

pair_stream open_stream(spx_device *device, scene *pairs, bool is_pageable);
void close_stream(pair_stream *self);

/* Jobs for time_jobs(): pairs with the queue full, pairs one at a time, and their uploads alone. */
void stream_pairs(void *stream, int count);
void run_single_pairs(void *stream, int count);
void upload_pairs(void *stream, int count);

#endif
