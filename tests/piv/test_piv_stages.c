/* Each stage of PIV that works on pixels, alone and on seeded input, against its double-precision
 * reference. test_piv_windows.c has the correlator, and test_piv_vectors.c the stages that work on
 * vectors.
 *
 * To add a case: set up a bench, fill the stage's inputs, run it and compare. */
#include <stdlib.h>

#include "piv_bench.h"

/* For a stage to write. */
static piv_frames add_floats(bench *self, int width, int height, const float *planes[2]) {
    const int pitch = ROUND_UP(width, 32);
    const size_t bytes = sizeof(float) * (size_t)pitch * (size_t)height;
    piv_frames frames = {{.pitch = pitch}, {.pitch = pitch}, width, height, SPX_F32};
    planes[0] = add_buffer(&self->memory, bytes, &frames.first.memory);
    planes[1] = add_buffer(&self->memory, bytes, &frames.second.memory);
    return frames;
}

/* Every third is in one frame alone. */
static void make_hot_pixels(bench *self, const test_pair *pair) {
    const int width = pair->first.width, height = pair->first.height;
    for (int i = 0; i < width * height / 40; i++) {
        const int x = (int)between(&self->memory, 0, width);
        const int y = (int)between(&self->memory, 0, height);
        for (int side = i % 3 == 0; side < 2; side++)
            set_pixel(side_of(pair, side), x, y, pair->first.type == SPX_U16 ? 65535 : 255);
    }
}

/* Returns how many pixels were changed. */
static int repair_pair(const test_pair *pair, const test_pair *repaired) {
    const int width = pair->first.width, pixels = width * pair->first.height;
    int count = 0;
    for (int i = 0; i < 2 * pixels; i++) {
        const int side = i / pixels, x = i % width, y = i % pixels / width;
        const double value = reference_repair(side_of(pair, side), side_of(pair, !side), x, y);
        count += value < get_pixel(side_of(pair, side), x, y);
        set_pixel(side_of(repaired, side), x, y, value);
    }
    return count;
}

static double finite_or_nan(double value) {
    return isfinite(value) ? value : NAN;
}

static void check_flatten(spx_pixel type, int width, int height, bool is_cleaned) {
    bench self = set_up((piv_needs){type, is_cleaned, is_cleaned});
    const spx_synth_piv_params flow = uniform_flow(width, height, 1, 1);
    test_pair pair = make_pair(&flow, type), cleaned = make_pair(&flow, SPX_F32);
    test_pair repaired = make_pair(&flow, SPX_F32);
    make_hot_pixels(&self, &pair);
    if (type == SPX_F32)
        make_holes(&self, &pair);
    const int pixels = width * height, columns = CEIL_DIV(width, 4), rows = CEIL_DIV(height, 4);
    const float *flat[2];
    device_image mask = {.pitch = width};
    device_memory backgrounds;
    piv_flattening job = {add_frames(&self, &pair),    add_floats(&self, width, height, flat),
                          is_cleaned ? &mask : NULL,   is_cleaned ? &backgrounds : NULL,
                          .binned_pitch = columns + 1, .binned_rows = rows};
    const float *binned = add_buffer(
        &self.memory, sizeof(float) * 2 * (size_t)rows * (size_t)job.binned_pitch, &job.binned);
    uint8_t *masked = add_buffer(&self.memory, (size_t)pixels, &mask.memory);
    float *still = add_buffer(&self.memory, sizeof(float) * 2 * (size_t)pixels, &backgrounds);
    for (int i = 0; i < 2 * pixels; i++) {
        const int side = i / pixels, x = i % width, y = i % pixels / width;
        masked[i % pixels] = is_cleaned && hypot(x - 30, y - 20) < 15;
        still[i] = is_cleaned ? (float)between(&self.memory, 0, 50) : 0;
        set_pixel(side_of(&cleaned, side), x, y,
                  masked[i % pixels] ? NAN : get_pixel(side_of(&pair, side), x, y) - still[i]);
    }
    RUN(self, flatten, job);

    assert_true(repair_pair(&cleaned, &repaired) >= (is_cleaned ? 1 : pixels / 100));
    const double tolerance = type == SPX_U16 ? 0.04 : 2e-4;
    for (int i = 0; i < 2 * pixels; i++) {
        const int side = i / pixels, x = i % width, y = i % pixels / width;
        assert_close(finite_or_nan(flat[side][y * job.flat.first.pitch + x]),
                     finite_or_nan(reference_flatten(side_of(&repaired, side), x, y)), tolerance);
        assert_close(binned[(side * rows + y / 4) * job.binned_pitch + x / 4],
                     reference_block_mean(side_of(&repaired, side), x / 4, y / 4), tolerance);
    }
    free_pair(&pair);
    free_pair(&cleaned);
    free_pair(&repaired);
    tear_down(&self);
}

static void flatten_takes_off_hot_pixels_and_the_mean_of_blocks(void **state) {
    (void)state;
    check_flatten(SPX_U8, 1061, 35, false);
    check_flatten(SPX_U8, 9, 8, false);
    check_flatten(SPX_U16, 131, 150, true);
    check_flatten(SPX_F32, 128, 74, false);
    check_flatten(SPX_F32, 70, 33, true);
}

static void check_warp(int width, int height, int step, double reach, int margin) {
    const piv_grid grid = grid_for(width, height, 32, step);
    bench self = set_up((piv_needs){SPX_F32});
    test_pair pair = flat_pair(width, height, 1, 1, 1);
    set_pixel(&pair.first, width / 2, height / 2, NAN);
    const float *warped[2];
    piv_pass pass = {grid, .margin = margin, .frames = add_frames(&self, &pair)};
    pass.warped = add_floats(&self, width, height, warped);
    const float *predictor = add_predictor(&self.memory, grid, reach, &pass.predictor);
    RUN(self, warp, pass);

    for (int i = 0; i < width * height; i++) {
        const int x = i % width, y = i / width, at = y * pass.warped.first.pitch + x;
        const double first = reference_warp(&pair.first, predictor, grid, margin, x, y, -1);
        const double second = reference_warp(&pair.second, predictor, grid, margin, x, y, 1);
        assert_close(warped[0][at], isnan(second) ? NAN : first, 255e-4);
        assert_close(warped[1][at], isnan(first) ? NAN : second, 255e-4);
    }
    free_pair(&pair);
    tear_down(&self);
}

static void warp_matches_cubic_convolution(void **state) {
    (void)state;
    for (int margin = 0; margin <= 4; margin += 4) {
        check_warp(131, 75, 16, 12, margin);
        check_warp(1061, 35, 11, 0.8, margin);
    }
    check_warp(32, 32, 16, 3, 2);
    check_warp(70, 90, 32, 150, 0);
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
        bench self = set_up((piv_needs){SPX_F32});
        piv_pass pass = {to, from};
        const float *carried = add_predictor(&self.memory, from, 5, &pass.carried);
        const float *predictor = add_planes(&self.memory, to, PREDICTOR_PLANES, &pass.predictor);
        RUN(self, predict, pass);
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
        cmocka_unit_test(flatten_takes_off_hot_pixels_and_the_mean_of_blocks),
        cmocka_unit_test(warp_matches_cubic_convolution),
        cmocka_unit_test(predict_matches_its_filters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
