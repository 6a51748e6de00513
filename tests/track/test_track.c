/* Locating a bead: known answers, identities, plain references and flags. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/image.h"
#include "bead_support.h"
#include "track/config.h"

enum { SIDE = 64 };

static spx_device *cpu;
static spx_synth_beads_params optics;
static spx_zlut *table;
static spx_track_params with_z;
static const double PLACE[3] = {33.27, 29.61, 11.4};

static spx_image bead_at(double x, double y, double z) {
    return draw_beads(&optics, SIDE, SIDE, SPX_F32, (double[]){x, y, z}, 1);
}

static spx_track_result locate_once(spx_image region, const spx_track_params *params) {
    const spx_track_result result = locate_on(tested_device, &region, params);
    free_image(&region);
    return result;
}

static void assert_at(spx_track_result found, double x, double y, double tolerance) {
    assert_int_equal(found.flag, 0);
    assert_close(found.x, x, tolerance);
    assert_close(found.y, y, tolerance);
}

static void assert_found_alike(int width, int height, spx_pixel type,
                               const spx_track_params *params, double tolerance) {
    const double place[3] = {width / 2.0 + 1.27, height / 2.0 - 1.61, width < 32 ? -8 : 5};
    spx_image region = draw_beads(&optics, width, height, type, place, 1);
    const spx_track_result found = locate_on(tested_device, &region, params);
    const spx_track_result on_cpu = locate_on(cpu, &region, params);
    assert_at(found, place[0], place[1], tolerance);
    assert_at(found, on_cpu.x, on_cpu.y, 2e-4);
    assert_close(found.z, NAN, 0);
    free_image(&region);
}

static void regions_of_any_shape_and_type(void **state) {
    (void)state;
    assert_found_alike(16, 16, SPX_F32, NULL, 0.02);
    assert_found_alike(47, 81, SPX_U8, NULL, 0.02);
    assert_found_alike(256, 131, SPX_U16, NULL, 0.003);
}

static void every_method(void **state) {
    (void)state;
    const double tolerances[] = {0.002, 0.05, 0.005, 0.005};
    spx_track_params params = spx_track_defaults();
    for (params.method = 0; params.method < LENGTH(tolerances); params.method++)
        assert_found_alike(SIDE, SIDE, SPX_F32, &params, tolerances[params.method]);
}

/* A background that is windowed with the profile holds the answer back at its start. */
static void one_iteration_removes_the_error_on_any_background(void **state) {
    (void)state;
    spx_track_params params = spx_track_defaults();
    params.qi_iterations = 1;
    spx_image region = bead_at(PLACE[0], PLACE[1], PLACE[2]);
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++)
            set_pixel(&region, x, y, 0.05 * get_pixel(&region, x, y) + 60000);
    const spx_track_result found = locate_once(region, &params);
    assert_true(hypot(found.guess_x - PLACE[0], found.guess_y - PLACE[1]) > 0.005);
    assert_close(found.x, PLACE[0], 0.002);
    assert_close(found.y, PLACE[1], 0.002);
}

static void mirrors_gain_and_level_change_nothing(void **state) {
    (void)state;
    spx_synth_beads_params noisy = optics;
    noisy.photons = 500;
    spx_image region = draw_beads(&noisy, SIDE, SIDE, SPX_F32, (double[]){24.3, 36.8, 9}, 1);
    spx_image turned = bead_at(0, 0, 0);
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++)
            set_pixel(&turned, y, SIDE - 1 - x, 1e-3 * get_pixel(&region, x, y) - 7);
    const spx_track_result before = locate_once(region, &with_z);
    const spx_track_result after = locate_once(turned, &with_z);
    assert_at(after, before.y, SIDE - 1 - before.x, 2e-4);
    assert_close(after.z, before.z, 2e-3);
    assert_close(after.mean, 1e-3 * before.mean - 7, 1e-4);
}

static void centre_of_mass_is_the_plain_formula(void **state) {
    (void)state;
    spx_track_params params = spx_track_defaults();
    params.method = SPX_TRACK_COM;
    params.com_bgcorrection = 0.5;
    const spx_image region = bead_at(PLACE[0], PLACE[1], PLACE[2]);
    const float *pixels = region.data;
    double mean = 0, variance = 0, mass = 0, x = 0, y = 0;
    for (int i = 0; i < SIDE * SIDE; i++)
        mean += (double)pixels[i] / (SIDE * SIDE);
    for (int i = 0; i < SIDE * SIDE; i++)
        variance += pow(pixels[i] - mean, 2) / (SIDE * SIDE);
    for (int i = 0; i < SIDE * SIDE; i++) {
        const double own = fmax(fabs(pixels[i] - mean) - 0.5 * sqrt(variance), 0);
        const int column = i % SIDE, row = i / SIDE;
        mass += own;
        x += own * column;
        y += own * row;
    }
    const spx_track_result found = locate_once(region, &params);
    assert_at(found, x / mass, y / mass, 1e-4);
    assert_close(found.mean, mean, 0.05);
}

static double bilinear(const spx_image *image, double x, double y) {
    double sum = 0;
    for (int row = (int)y; row <= (int)y + 1; row++)
        for (int column = (int)x; column <= (int)x + 1; column++)
            sum += get_pixel(image, column, row) * (1 - fabs(x - column)) * (1 - fabs(y - row));
    return sum;
}

static void a_profile_is_the_mean_of_each_ring(void **state) {
    (void)state;
    spx_track_params params = spx_track_defaults();
    spx_track *track;
    spx_track_result found;
    params.keep_profiles = params.batch_size = 1;
    spx_image region = bead_at(PLACE[0], PLACE[1], PLACE[2]);
    assert_ok(spx_track_create(tested_device, SIDE, SIDE, SPX_F32, &params, &track));
    assert_ok(spx_track_run(track, &region, &(spx_track_job){0}, &found));
    const int spokes = 4 * (int)(M_PI_2 * 0.7 * SIDE / 2);
    for (int step = 0; spx_zlut_radius(table, step) < 28; step++) {
        const double radius = spx_zlut_radius(table, step);
        double sum = 0;
        for (int spoke = 0; spoke < spokes; spoke++) {
            const double angle = 2 * M_PI * (spoke + 0.5) / spokes;
            sum += bilinear(&region, found.x + radius * cos(angle), found.y + radius * sin(angle));
        }
        assert_close(found.profile[step], sum / spokes - found.mean, 0.05);
    }
    spx_track_destroy(&track);
    free_image(&region);
}

static void spokes_grow_to_the_full_number_and_span_the_quadrant(void **state) {
    (void)state;
    const spx_track_params params = spx_track_defaults();
    const int wanted[] = {35, 4, 8, 17, 35};
    track_config config;
    assert_ok(track_config_make(SIDE, 2 * SIDE, SPX_U8, &params, &config));
    const float *spokes = config.tables[SPOKES];
    for (int set = 0; set < LENGTH(wanted); spokes += 1 + 2 * wanted[set++]) {
        assert_int_equal(spokes[0], wanted[set]);
        assert_close(spokes[1], spokes[2 * wanted[set]], 1e-6);
    }
    track_config_free_tables(&config);
}

static void z_has_no_bias_between_planes_or_at_the_ends(void **state) {
    (void)state;
    for (int uneven = 0; uneven < 2; uneven++) {
        spx_zlut *own = make_table(&optics, SIDE, SIDE, NULL, uneven);
        spx_track_params params = with_z;
        spx_track *track;
        params.zlut = own;
        params.z_factor = 0.88;
        assert_ok(spx_track_create(tested_device, SIDE, SIDE, SPX_F32, &params, &track));
        for (int step = 0; step <= 64; step++) {
            const double z = step * (TABLE_PLANES - 1) / 64.0;
            spx_image region = bead_at(30 + 0.047 * step, 33 - 0.031 * step, z);
            spx_track_result found;
            assert_ok(spx_track_run(track, &region, &(spx_track_job){.bead = step}, &found));
            assert_int_equal(found.flag, 0);
            assert_close(found.z, 0.88 * z, 0.006);
            assert_close(found.match, 1, 1e-3);
            free_image(&region);
        }
        spx_track_destroy(&track);
        spx_zlut_destroy(&own);
    }
}

static void z_outside_the_table_is_flagged(void **state) {
    (void)state;
    const double heights[] = {-12, -5, -0.3, TABLE_PLANES - 0.7, 30, 45};
    for (int i = 0; i < LENGTH(heights); i++) {
        const spx_track_result found =
            locate_once(bead_at(PLACE[0], PLACE[1], heights[i]), &with_z);
        assert_int_equal(found.flag, SPX_FLAG_OUT_OF_RANGE);
        assert_close(found.z, NAN, 0);
        assert_close(found.x, PLACE[0], 0.01);
    }
}

static void assert_no_signal(spx_track_result found) {
    assert_int_equal(found.flag, SPX_FLAG_NO_SIGNAL);
    assert_true(isnan(found.x) && isnan(found.y) && isnan(found.z));
}

static void a_region_without_a_bead_is_flagged(void **state) {
    (void)state;
    spx_synth_beads_params noisy = optics;
    spx_track *track;
    spx_track_result found;
    noisy.photons = 1000;
    assert_ok(spx_track_create(tested_device, SIDE, SIDE, SPX_F32, &with_z, &track));
    for (int trial = 0; trial < 100; trial++) {
        spx_image region = draw_beads(&noisy, SIDE, SIDE, SPX_F32, NULL, 0);
        for (int y = 0; y < SIDE; y++)
            for (int x = 0; x < SIDE; x++)
                set_pixel(&region, x, y,
                          trial < 2 ? 255 * trial
                                    : get_pixel(&region, x, y) + trial * (x - 0.5 * y));
        assert_ok(spx_track_run(track, &region, &(spx_track_job){0}, &found));
        assert_no_signal(found);
        free_image(&region);
    }
    spx_track_destroy(&track);
    for (int i = 0; i < 2; i++) {
        const spx_image region = bead_at(PLACE[0], PLACE[1], PLACE[2]);
        ((float *)region.data)[70] = i ? NAN : INFINITY;
        assert_no_signal(locate_once(region, &with_z));
    }
}

static void a_bead_off_centre_is_right_or_flagged(void **state) {
    (void)state;
    for (int x = 0; x < SIDE; x += 3) {
        const spx_track_result found = locate_once(bead_at(x + 0.3, PLACE[1], PLACE[2]), &with_z);
        if (x > 14 && x < SIDE - 15)
            assert_int_equal(found.flag, 0);
        if (found.flag == 0) {
            assert_at(found, x + 0.3, PLACE[1], 0.01);
            assert_close(found.z, PLACE[2], 0.02);
        }
        if (x < 12 || x > SIDE - 13)
            assert_int_not_equal(found.flag, 0);
    }
}

static void a_fit_that_is_still_moving_is_flagged(void **state) {
    (void)state;
    spx_track_params params = spx_track_defaults();
    spx_image region = bead_at(PLACE[0], PLACE[1], PLACE[2]);
    for (int y = 0; y < 3; y++)
        for (int x = 0; x < 3; x++)
            set_pixel(&region, 45 + x, 41 + y, 33000);
    assert_at(locate_on(tested_device, &region, &params), PLACE[0], PLACE[1], 0.1);
    params.qi_iterations = 1;
    assert_int_equal(locate_once(region, &params).flag, SPX_FLAG_NOT_CONVERGED);
}

static void gain_and_offset_undo_a_sensor(void **state) {
    (void)state;
    spx_image clean = bead_at(PLACE[0], PLACE[1], PLACE[2]), seen = bead_at(0, 0, 0);
    spx_image gain = draw_beads(&optics, SIDE, 2 * SIDE, SPX_F32, NULL, 0);
    spx_image offset = draw_beads(&optics, SIDE, 2 * SIDE, SPX_U16, NULL, 0);
    for (int y = 0; y < SIDE; y++) {
        for (int x = 0; x < SIDE; x++) {
            const double factor = 1 + 0.3 * sin(x * y), dark = 40 * x + 9 * (y % 7);
            set_pixel(&gain, x, SIDE + y, factor);
            set_pixel(&offset, x, SIDE + y, dark);
            set_pixel(&seen, x, y, get_pixel(&clean, x, y) / (3 * factor) + 2 * dark);
        }
    }
    const spx_track_result wanted = locate_once(clean, &with_z);
    spx_track_params params = with_z;
    params.gain = &gain;
    params.offset = &offset;
    params.gain_factor = 3;
    params.offset_factor = -2;
    for (params.per_bead = 0; params.per_bead < 2; params.per_bead++) {
        const int top = params.per_bead ? 0 : SIDE;
        spx_track *track;
        spx_track_result found;
        assert_ok(spx_track_create(tested_device, SIDE, SIDE, SPX_F32, &params, &track));
        assert_ok(spx_track_run(track, &seen, &(spx_track_job){.bead = 1, .top = top}, &found));
        assert_at(found, wanted.x, wanted.y + top, 1e-4);
        assert_close(found.mean, wanted.mean, 0.05);
        assert_fails(spx_track_submit(track, &seen, &(spx_track_job){.bead = 2, .top = SIDE + 1}),
                     SPX_ERROR_ARGUMENT, "does not cover");
        spx_track_destroy(&track);
    }
    free_image(&seen);
    free_image(&gain);
    free_image(&offset);
}

static void downsampling_keeps_the_frames_coordinates(void **state) {
    (void)state;
    spx_track_params params = spx_track_defaults();
    params.downsample = 1;
    spx_zlut *coarse = make_table(&optics, 2 * SIDE, 2 * SIDE + 1, &params, false);
    params.zlut = coarse;
    const spx_track_result found = locate_once(
        draw_beads(&optics, 2 * SIDE, 2 * SIDE + 1, SPX_F32, (double[]){66.2, 61.9, 12.3}, 1),
        &params);
    assert_at(found, 66.2, 61.9, 0.01);
    assert_close(found.z, 12.3, 0.03);
    spx_zlut_destroy(&coarse);
}

static void a_plan_refuses_by_name(void **state) {
    (void)state;
    spx_track *track;
    spx_track_params params = with_z;
    assert_fails(spx_track_create(cpu, 15, SIDE, SPX_U8, NULL, &track), SPX_ERROR_ARGUMENT,
                 "16 to 256");
    assert_fails(spx_track_create(cpu, SIDE, 257, SPX_U8, NULL, &track), SPX_ERROR_ARGUMENT,
                 "16 to 256");
    assert_fails(spx_track_create(cpu, SIDE, 60, SPX_U8, &params, &track), SPX_ERROR_ARGUMENT,
                 "roi");
    params.zlut_roi_coverage = 0.9;
    assert_fails(spx_track_create(cpu, SIDE, SIDE, SPX_U8, &params, &track), SPX_ERROR_ARGUMENT,
                 "zlut_roi_coverage 1, not 0.9");
    assert_null(track);
}

int main(int count, char **words) {
    open_tested_device(count, words);
    if (spx_device_open("cpu", &cpu) != SPX_OK)
        return 1;
    optics = quiet_optics();
    table = make_table(&optics, SIDE, SIDE, NULL, false);
    with_z = spx_track_defaults();
    with_z.zlut = table;
    with_z.batch_size = 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(regions_of_any_shape_and_type),
        cmocka_unit_test(every_method),
        cmocka_unit_test(one_iteration_removes_the_error_on_any_background),
        cmocka_unit_test(mirrors_gain_and_level_change_nothing),
        cmocka_unit_test(centre_of_mass_is_the_plain_formula),
        cmocka_unit_test(a_profile_is_the_mean_of_each_ring),
        cmocka_unit_test(spokes_grow_to_the_full_number_and_span_the_quadrant),
        cmocka_unit_test(z_has_no_bias_between_planes_or_at_the_ends),
        cmocka_unit_test(z_outside_the_table_is_flagged),
        cmocka_unit_test(a_region_without_a_bead_is_flagged),
        cmocka_unit_test(a_bead_off_centre_is_right_or_flagged),
        cmocka_unit_test(a_fit_that_is_still_moving_is_flagged),
        cmocka_unit_test(gain_and_offset_undo_a_sensor),
        cmocka_unit_test(downsampling_keeps_the_frames_coordinates),
        cmocka_unit_test(a_plan_refuses_by_name),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    spx_zlut_destroy(&table);
    spx_device_close(&cpu);
    spx_device_close(&tested_device);
    return failures;
}
