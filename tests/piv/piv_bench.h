/* One of PIV's stages that work on pixels, with the memory of stage_bench.h. */
#ifndef SUBPIX_TESTS_PIV_BENCH_H
#define SUBPIX_TESTS_PIV_BENCH_H

#include "piv_reference.h"

typedef struct bench {
    stage_bench memory;
    const piv_stages *stages;
    void *engine;
} bench;

static inline bench set_up(piv_needs needs) {
    bench self = {{.random = 7}, is_host(tested_device) ? &piv_host_stages : &piv_gpu_stages};
    assert_ok(self.stages->create(tested_device, needs, &self.engine));
    return self;
}

#define RUN(self, stage, job)                                                                      \
    (send_buffers(&(self).memory), assert_ok((self).stages->stage((self).engine, &(job))),         \
     fetch_buffers(&(self).memory))

static inline void tear_down(bench *self) {
    self->stages->destroy(self->engine);
    free_buffers(&self->memory);
}

static inline piv_frames add_frames(bench *self, const test_pair *pair) {
    piv_frames frames = {
        .width = pair->first.width, .height = pair->first.height, .type = pair->first.type};
    add_frame(&self->memory, &pair->first, &frames.first);
    add_frame(&self->memory, &pair->second, &frames.second);
    return frames;
}

static inline const spx_image *side_of(const test_pair *pair, int side) {
    return side ? &pair->second : &pair->first;
}

/* The level is about 0, as after flattening. */
static inline test_pair flat_pair(int width, int height, double dx, double dy, int seed) {
    spx_synth_piv_params flow = uniform_flow(width, height, dx, dy);
    flow.seed = seed;
    const test_pair pair = make_pair(&flow, SPX_F32);
    for (int side = 0; side < 2; side++) {
        float *pixels = (float *)side_of(&pair, side)->data;
        double sum = 0;
        for (int i = 0; i < width * height; i++)
            sum += pixels[i];
        for (int i = 0; i < width * height; i++)
            pixels[i] -= (float)(sum / (width * height));
    }
    return pair;
}

static inline void make_holes(bench *self, const test_pair *pair) {
    for (int i = 0; i < 40; i++)
        set_pixel(side_of(pair, i % 2), (int)between(&self->memory, 0, pair->first.width),
                  (int)between(&self->memory, 0, pair->first.height), i % 3 ? NAN : INFINITY);
}

#endif
