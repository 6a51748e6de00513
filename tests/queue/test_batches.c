/* Pairs that share a launch, or run side by side, give the very bits that they give alone. Each
 * pair is another part of one scene, so a kernel that reads the wrong pair's memory shows. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

enum { WHOLE = 304, WIDTH = 261, HEIGHT = 257, JOBS = 7, DEPTH = 6 };

static spx_camera_model models[2];
static uint8_t pixels[4][WHOLE * WHOLE], mask_pixels[WHOLE * WHOLE];

/* One of the two. */
typedef struct flow_plan {
    spx_piv *piv;
    spx_stereo *stereo;
    bool has_masks;
} flow_plan;

static spx_image part_of(const uint8_t *whole, int job) {
    return (spx_image){whole + job * (5 * WHOLE + 7), WIDTH, HEIGHT, WHOLE, SPX_U8};
}

static void submit(flow_plan plan, int job) {
    const spx_image mask = part_of(mask_pixels, job);
    spx_stereo_frames pairs = {.masks = {mask, mask}};
    for (int i = 0; i < 4; i++)
        pairs.frames[i / 2][i % 2] = part_of(pixels[i], job);
    assert_ok(plan.stereo
                  ? spx_stereo_submit(plan.stereo, &pairs, 0)
                  : spx_piv_submit_masked(plan.piv, &pairs.frames[0][0], &pairs.frames[0][1],
                                          plan.has_masks ? &mask : NULL, 0));
}

static void write_array(spx_array *array, FILE *results) {
    void *planes;
    assert_ok(spx_array_host(array, SPX_READ, &planes));
    assert_int_equal(fwrite(planes, spx_array_size(array), 1, results), 1);
}

static void fetch(flow_plan plan, FILE *results) {
    spx_stereo_field whole;
    spx_piv_field *field = &whole.flow;
    assert_ok(plan.stereo ? spx_stereo_fetch(plan.stereo, SPX_FOREVER, &whole)
                          : spx_piv_fetch(plan.piv, SPX_FOREVER, field));
    const size_t count = (size_t)field->columns * (size_t)field->rows;
    size_t measured = 0;
    for (size_t i = 0; i < count; i++)
        measured += field->correlation[i] > 0.3F;
    assert_true(2 * measured > count);
    write_array(field->array, results);
    if (field->derivatives)
        assert_int_equal(fwrite(field->derivatives, sizeof(float), count, results), count);
    if (plan.stereo)
        return;
    assert_ok(spx_piv_first_pass(plan.piv, field));
    write_array(field->array, results);
}

static void check_plan(flow_plan plan) {
    char *results[2];
    size_t sizes[2];
    for (int round = 0; round < 2; round++) {
        FILE *stream = open_memstream(&results[round], &sizes[round]);
        const int depth = round ? DEPTH : 1;
        for (int job = 0; job < JOBS + depth; job++) {
            if (job >= depth)
                fetch(plan, stream);
            if (job < JOBS)
                submit(plan, job);
        }
        fclose(stream);
    }
    assert_int_equal(sizes[0], sizes[1]);
    assert_true(memcmp(results[0], results[1], sizes[0]) == 0);
    free(results[0]);
    free(results[1]);
    spx_piv_destroy(&plan.piv);
    spx_stereo_destroy(&plan.stereo);
}

static void check_piv(spx_piv_params params) {
    flow_plan plan = {.has_masks = params.mask_each_pair};
    params.queue_depth = DEPTH;
    assert_ok(spx_piv_create(tested_device, WIDTH, HEIGHT, SPX_U8, &params, &plan.piv));
    check_plan(plan);
}

static void with_masks_backgrounds_and_derived_values(void **state) {
    (void)state;
    const spx_image background = part_of(mask_pixels, 3);
    spx_piv_params params = spx_piv_defaults();
    params.mask_each_pair = params.uncertainty = params.derivatives = 1;
    params.backgrounds[0] = &background;
    check_piv(params);
}

static void with_filters_and_windows_in_parts(void **state) {
    (void)state;
    const spx_image mask = part_of(mask_pixels, 0);
    spx_piv_params params = spx_piv_defaults();
    params.passes[0] = 128;
    params.mask = &mask;
    params.high_pass = 4;
    params.cap = 3;
    params.first_blur = 1;
    check_piv(params);
}

static void with_the_dense_field(void **state) {
    (void)state;
    spx_piv_params params = spx_piv_defaults();
    params.dense = params.uncertainty = 1;
    check_piv(params);
}

static void with_two_cameras(void **state) {
    (void)state;
    const spx_image mask = part_of(mask_pixels, 0);
    spx_stereo_params params = spx_stereo_defaults();
    params.cameras[0] = (spx_stereo_camera){&models[0], SPX_U8, .mask = &mask};
    params.cameras[1] = (spx_stereo_camera){&models[1], SPX_U8, .mask_each_pair = 1};
    params.piv.derivatives = 1;
    params.piv.queue_depth = DEPTH;
    flow_plan plan = {0};
    assert_ok(spx_stereo_create(tested_device, &params, &plan.stereo));
    check_plan(plan);
}

int main(int count, char **words) {
    open_tested_device(count, words);
    spx_synth_stereo_params jet = spx_synth_stereo_defaults();
    jet.width = jet.height = WHOLE;
    for (int i = 0; i < 4; i++)
        assert_ok(spx_synth_stereo(&jet, i / 2, i % 2, SPX_U8, pixels[i]));
    jet.width = WIDTH;
    jet.height = HEIGHT;
    for (int i = 0; i < 2; i++)
        models[i] = spx_synth_stereo_camera(&jet, i);
    for (int y = 60; y < 90; y++)
        memset(mask_pixels + y * WHOLE + 70, 1, 40);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_masks_backgrounds_and_derived_values),
        cmocka_unit_test(with_filters_and_windows_in_parts),
        cmocka_unit_test(with_the_dense_field),
        cmocka_unit_test(with_two_cameras),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    spx_device_close(&tested_device);
    return failures;
}
