/* Each stage alone, on seeded input, against its double-precision reference. Every buffer ends in
 * a guard that must stay as it was, and starts full of the same pattern.
 *
 * To add a case: set up a bench, fill the stage's inputs, call run_stage() and compare. */
#include <stdlib.h>
#include <string.h>

#include "device/array.h"
#include "piv_reference.h"
#include "synth/random.h"

enum { GUARD_BYTES = 512, GUARD = 0x5a, MOST_BUFFERS = 8, FRAME_OFFSET = 3, FRAME_PADDING = 5 };

static const spx_pixel types[] = {SPX_U8, SPX_U16, SPX_F32};

typedef struct bench {
    const piv_stages *stages;
    void *engine;
    piv_pass pass;
    uint64_t random;
    spx_array *arrays[MOST_BUFFERS];
    int array_count;
} bench;

static piv_grid grid_for(int width, int height, int window, int step) {
    return (piv_grid){(width - window) / step + 1,
                      (height - window) / step + 1,
                      {window, window},
                      {(float)(window - 1) / 2, (float)(window - 1) / 2},
                      {(float)step, (float)step}};
}

static bench set_up(spx_pixel type, piv_grid previous, piv_grid grid, bool is_first) {
    bench self = {.stages = is_host(tested_device) ? &piv_host_stages : &piv_gpu_stages,
                  .pass = {grid, previous, is_first, {2, 3}},
                  .random = 7};
    const piv_grid grids[] = {grid, grid};
    assert_ok(self.stages->create(tested_device, type, grids, 2, &self.engine));
    return self;
}

/* The host's copy, which run_stage() sends to the device and brings back. */
static void *add_buffer(bench *self, size_t bytes, device_memory *memory) {
    spx_array **array = &self->arrays[self->array_count++];
    void *host;
    assert_ok(spx_array_create(tested_device, bytes + GUARD_BYTES, array));
    assert_ok(spx_array_host(*array, SPX_OVERWRITE, &host));
    *memory = (*array)->memory;
    return memset(host, GUARD, bytes + GUARD_BYTES);
}

static void *add_planes(bench *self, piv_grid grid, int planes, device_memory *memory) {
    return add_buffer(self, sizeof(float) * (size_t)planes * (size_t)vector_count(grid), memory);
}

static double between(bench *self, double low, double high) {
    return low + (high - low) * random_uniform(&self->random);
}

static float *add_predictor(bench *self, piv_grid grid, double reach, device_memory *memory) {
    float *planes = add_planes(self, grid, PREDICTOR_PLANES, memory);
    for (int i = 0; i < PREDICTOR_PLANES * vector_count(grid); i++)
        planes[i] = (float)between(self, -reach, reach);
    return planes;
}

/* At an odd offset, with gaps between rows. */
static void add_frame(bench *self, const spx_image *image, device_image *target) {
    *target = (device_image){.offset = FRAME_OFFSET, .pitch = image->width + FRAME_PADDING};
    const size_t row = (size_t)image->width * image->type,
                 stride = (size_t)target->pitch * image->type;
    const size_t start = (size_t)FRAME_OFFSET * image->type;
    char *pixels = add_buffer(self, start + stride * (size_t)image->height, &target->memory);
    for (size_t y = 0; y < (size_t)image->height; y++)
        memcpy(pixels + start + y * stride, (const char *)image->data + y * row, row);
}

static void add_frames(bench *self, const test_pair *pair, piv_frames *frames) {
    *frames = (piv_frames){
        .width = pair->first.width, .height = pair->first.height, .type = pair->first.type};
    add_frame(self, &pair->first, &frames->first);
    add_frame(self, &pair->second, &frames->second);
}

static void run_stage(bench *self, piv_stage *stage) {
    void *memory;
    for (int i = 0; i < self->array_count; i++)
        assert_ok(spx_array_device(self->arrays[i], SPX_READ_WRITE, &memory));
    assert_ok(stage(self->engine, &self->pass));
    for (int i = 0; i < self->array_count; i++) {
        assert_ok(spx_array_host(self->arrays[i], SPX_READ, &memory));
        const uint8_t *end = (uint8_t *)memory + spx_array_size(self->arrays[i]);
        for (const uint8_t *guard = end - GUARD_BYTES; guard < end; guard++)
            assert_int_equal(*guard, GUARD);
    }
}

static void tear_down(bench *self) {
    self->stages->destroy(self->engine);
    for (int i = 0; i < self->array_count; i++)
        spx_array_destroy(&self->arrays[i]);
}

/* The first window is blank, and floats get holes: some small, and one that swallows a window. */
static void spoil(bench *self, const test_pair *pair, int window) {
    const spx_image *first = &pair->first, *second = &pair->second;
    for (int i = 0; i < window * window; i++)
        set_pixel(first, i % window, i / window, first->type == SPX_U16 ? 60001 : 77.7);
    if (first->type != SPX_F32)
        return;
    for (int i = 0; i < 40; i++)
        set_pixel(i % 2 ? first : second, (int)between(self, 0, first->width),
                  (int)between(self, 0, first->height), i % 3 ? NAN : INFINITY);
    for (int i = 0; i < window * window; i++)
        set_pixel(second, second->width - 1 - i % window, second->height - 1 - i / window, NAN);
}

static void check_correlate(spx_pixel type, int window, bool is_first, double dx) {
    const int step = window * 5 / 8 + 1, columns = window == 64 ? 3 : 7;
    const spx_synth_piv_params flow =
        uniform_flow(window + (columns - 1) * step, window + 2 * step + 1, dx, -1.3);
    const piv_grid grid = grid_for(flow.width, flow.height, window, step);
    bench self = set_up(type, grid, grid, is_first);
    test_pair pair = make_pair(&flow, type);
    spoil(&self, &pair, window);
    add_frames(&self, &pair, is_first ? &self.pass.frames : &self.pass.warped);
    const float *predictor = add_predictor(&self, grid, 5, &self.pass.predictor);
    const float *raw = add_planes(&self, grid, FIELD_PLANES, &self.pass.raw);
    run_stage(&self, self.stages->correlate);

    unsigned flags_seen = 0;
    for (int i = 0; i < vector_count(grid); i++) {
        const reference_vector wanted = reference_correlate(&pair, grid, i, is_first);
        const piv_vector found = load_vector(raw, grid, i);
        assert_int_equal(found.flag, wanted.flag);
        assert_close(found.u, wanted.u + (is_first ? 0 : predictor[i]), 1e-4);
        assert_close(found.v, wanted.v + (is_first ? 0 : predictor[vector_count(grid) + i]), 1e-4);
        assert_close(found.correlation, wanted.correlation, 1e-5);
        assert_close(found.ratio, wanted.ratio, 1e-4 * wanted.ratio);
        flags_seen |= found.flag;
    }
    assert_true(flags_seen & SPX_FLAG_NO_SIGNAL);
    assert_true(dx < window / 2.0 - 1 || (flags_seen & SPX_FLAG_OUT_OF_RANGE));
    free_pair(&pair);
    tear_down(&self);
}

static void correlate_matches_direct_sums(void **state) {
    (void)state;
    for (int window = 16; window <= 64; window *= 2) {
        for (int i = 0; i < LENGTH(types); i++)
            check_correlate(types[i], window, true, 2.6);
        check_correlate(SPX_F32, window, false, -0.4);
    }
    check_correlate(SPX_U8, 32, true, 15.1);
}

static void check_warp(spx_pixel type, int width, int height, int step, double reach) {
    const spx_synth_piv_params flow = uniform_flow(width, height, 1, 1);
    const piv_grid grid = grid_for(width, height, 32, step);
    bench self = set_up(type, grid, grid, false);
    test_pair pair = make_pair(&flow, type);
    if (type == SPX_F32)
        set_pixel(&pair.first, width / 2, height / 2, NAN);
    add_frames(&self, &pair, &self.pass.frames);
    const float *predictor = add_predictor(&self, grid, reach, &self.pass.predictor);
    const int pitch = ROUND_UP(width, 32);
    const size_t bytes = sizeof(float) * (size_t)pitch * (size_t)height;
    self.pass.warped = (piv_frames){{.pitch = pitch}, {.pitch = pitch}, width, height, SPX_F32};
    const float *first = add_buffer(&self, bytes, &self.pass.warped.first.memory);
    const float *second = add_buffer(&self, bytes, &self.pass.warped.second.memory);
    run_stage(&self, self.stages->warp);

    const double tolerance = 255e-4 * (type == SPX_U16 ? 200 : 1);
    for (int y = 0; y < height; y++) {
        for (int x = 0; x < width; x++) {
            assert_close(first[y * pitch + x],
                         reference_warp(&pair.first, predictor, grid, x, y, -1), tolerance);
            assert_close(second[y * pitch + x],
                         reference_warp(&pair.second, predictor, grid, x, y, 1), tolerance);
        }
    }
    free_pair(&pair);
    tear_down(&self);
}

static void warp_matches_cubic_convolution(void **state) {
    (void)state;
    for (int i = 0; i < LENGTH(types); i++) {
        check_warp(types[i], 131, 75, 16, 12);
        check_warp(types[i], 1061, 35, 11, 0.8);
    }
    check_warp(SPX_U8, 32, 32, 16, 3);
    check_warp(SPX_U8, 70, 90, 32, 150);
}

#define SPACED                                                                                     \
    {32, 32}, {15.5F, 15.5F}, {                                                                    \
        16, 16                                                                                     \
    }
static const piv_grid small_grids[] = {
    {23, 31, SPACED}, {9, 1, SPACED}, {1, 2, SPACED}, {1, 1, SPACED}};

/* Smooth but for outliers of every size, with flagged patches of every density. */
static float *add_raw_field(bench *self) {
    const piv_grid grid = self->pass.grid;
    float *raw = add_planes(self, grid, FIELD_PLANES, &self->pass.raw);
    for (int i = 0; i < vector_count(grid); i++) {
        const double scatter = i % 5 == 0 ? 8 : i % grid.columns * 0.2;
        piv_vector vector = {(float)(2 + between(self, -scatter, scatter)),
                             (float)between(self, -scatter, scatter), 0, (float)between(self, 0, 1),
                             (float)pow(3, between(self, 0, 1))};
        if (between(self, 0, vector_count(grid)) < i && i % 3)
            vector = (piv_vector){NAN, NAN, SPX_FLAG_NO_SIGNAL, NAN, NAN};
        else if (between(self, 0, 2 * vector_count(grid)) < i)
            vector.flag = SPX_FLAG_OUT_OF_RANGE;
        store_vector(raw, grid, i, vector);
    }
    return raw;
}

static void judge_matches_sorted_medians(void **state) {
    (void)state;
    int trusted = 0, outliers = 0;
    for (int i = 0; i < LENGTH(small_grids); i++) {
        const piv_grid grid = small_grids[i];
        bench self = set_up(SPX_U8, grid, grid, true);
        self.pass.limits = (piv_limits){2.5F, 2.75F};
        const float *raw = add_raw_field(&self);
        const unsigned *verdicts = add_planes(&self, grid, 1, &self.pass.verdicts);
        run_stage(&self, self.stages->judge);
        for (int index = 0; index < vector_count(grid); index++) {
            assert_int_equal(verdicts[index], reference_judge(raw, grid, index, self.pass.limits));
            trusted += verdicts[index] == 0;
            outliers += verdicts[index] == SPX_FLAG_OUTLIER;
        }
        tear_down(&self);
    }
    assert_true(trusted > 50 && outliers > 50);
}

static void check_settle(piv_grid grid, bool is_first) {
    const int count = vector_count(grid);
    bench self = set_up(SPX_U8, grid, grid, is_first);
    const float *raw = add_raw_field(&self);
    const float *predictor = add_predictor(&self, grid, 5, &self.pass.predictor);
    const float *field = add_planes(&self, grid, FIELD_PLANES, &self.pass.field);
    const float *carried = add_planes(&self, grid, PREDICTOR_PLANES, &self.pass.carried);
    unsigned *verdicts = add_planes(&self, grid, 1, &self.pass.verdicts);
    for (int i = 0; i < count; i++)
        verdicts[i] = reference_judge(raw, grid, i, self.pass.limits);
    run_stage(&self, self.stages->settle);

    for (int both = 0; both < 2 * count; both++) {
        const int i = both % count;
        const double median = reference_neighbour_median(raw + both - i, verdicts, grid, i);
        const bool replaced = (verdicts[i] & SPX_FLAG_OUTLIER) && !isnan(median);
        const double earlier = is_first ? 0 : predictor[both];
        assert_close(field[both], !verdicts[i] ? raw[both] : replaced ? median : NAN, 1e-6);
        assert_close(carried[both],
                     !verdicts[i]    ? raw[both]
                     : isnan(median) ? earlier
                                     : median,
                     1e-6);
        assert_int_equal(flags_of(field, grid)[i],
                         verdicts[i] | (replaced ? SPX_FLAG_REPLACED : 0));
        assert_close(plane_of(field, grid, PLANE_CORRELATION)[both],
                     plane_of(raw, grid, PLANE_CORRELATION)[both], 0);
    }
    tear_down(&self);
}

static void settle_replaces_only_outliers(void **state) {
    (void)state;
    for (int i = 0; i < LENGTH(small_grids); i++) {
        check_settle(small_grids[i], true);
        check_settle(small_grids[i], false);
    }
}

static void predict_matches_its_filters(void **state) {
    (void)state;
    static const int cases[][5] = {/* height, then window and step of each grid */
                                   {201, 64, 32, 32, 16},
                                   {201, 32, 16, 32, 16},
                                   {201, 16, 5, 32, 10},
                                   {70, 64, 64, 16, 16},
                                   {70, 32, 3, 32, 3}};
    for (int i = 0; i < LENGTH(cases); i++) {
        const piv_grid from = grid_for(333, cases[i][0], cases[i][1], cases[i][2]);
        const piv_grid to = grid_for(333, cases[i][0], cases[i][3], cases[i][4]);
        bench self = set_up(SPX_U8, from, to, false);
        const float *carried = add_predictor(&self, from, 5, &self.pass.carried);
        const float *predictor = add_planes(&self, to, PREDICTOR_PLANES, &self.pass.predictor);
        run_stage(&self, self.stages->predict);
        for (int plane = PLANE_U; plane <= PLANE_V; plane++)
            for (int index = 0; index < vector_count(to); index++)
                assert_close(plane_of(predictor, to, plane)[index],
                             reference_predict(plane_of(carried, from, plane), from, to, index),
                             2e-4);
        tear_down(&self);
    }
}

int main(int count, char **words) {
    open_tested_device(count, words);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(correlate_matches_direct_sums),
        cmocka_unit_test(warp_matches_cubic_convolution),
        cmocka_unit_test(judge_matches_sorted_medians),
        cmocka_unit_test(settle_replaces_only_outliers),
        cmocka_unit_test(predict_matches_its_filters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
