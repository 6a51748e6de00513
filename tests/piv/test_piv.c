/* PIV as a whole, through the public functions: identities that hold whatever the answer is, and
 * flows whose answer is known. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"
#include "synth/random.h"

typedef struct measured {
    spx_piv *piv;
    spx_piv_field field;
    int count;
} measured;

static measured measure_on(spx_device *device, const test_pair *pair,
                           const spx_piv_params *params) {
    measured self;
    assert_ok(spx_piv_create(device, pair->first.width, pair->first.height, pair->first.type,
                             params, &self.piv));
    assert_ok(spx_piv_run(self.piv, &pair->first, &pair->second, &self.field));
    self.count = self.field.columns * self.field.rows;
    return self;
}

static measured measure(const test_pair *pair) {
    return measure_on(tested_device, pair, NULL);
}

static test_pair vortex_pair(int width, int height, spx_pixel type) {
    spx_synth_piv_params flow = uniform_flow(width, height, 0, 0);
    flow.flow = SPX_FLOW_VORTEX;
    flow.amplitude = 3;
    return make_pair(&flow, type);
}

/* Fills `target` with gain * source + level, transposed if it is of the transposed size. */
static void copy_pair(const test_pair *source, double gain, double level, const test_pair *target) {
    const bool transposed = source->first.width != target->first.width;
    for (int y = 0; y < source->first.height; y++) {
        for (int x = 0; x < source->first.width; x++) {
            const int to_x = transposed ? y : x, to_y = transposed ? x : y;
            set_pixel(&target->first, to_x, to_y, gain * get_pixel(&source->first, x, y) + level);
            set_pixel(&target->second, to_x, to_y, gain * get_pixel(&source->second, x, y) + level);
        }
    }
}

/* Destroys `other`. */
static void assert_same_field(const measured *own, measured other, double sign, double tolerance) {
    assert_int_equal(own->count, other.count);
    for (int i = 0; i < own->count; i++) {
        assert_int_equal(own->field.flag[i], other.field.flag[i]);
        assert_close(own->field.u[i], sign * other.field.u[i], tolerance);
        assert_close(own->field.v[i], sign * other.field.v[i], tolerance);
        assert_close(own->field.correlation[i], other.field.correlation[i], tolerance);
    }
    spx_piv_destroy(&other.piv);
}

/* The RMS error of a uniform flow's trusted vectors, of which there must be that share. */
static double uniform_error(const spx_piv_field *field, double u, double v, double share) {
    double sum = 0, trusted = 0;
    for (int i = 0; i < field->columns * field->rows; i++) {
        if (field->flag[i] == 0) {
            sum += pow(field->u[i] - u, 2) + pow(field->v[i] - v, 2);
            trusted++;
        }
    }
    assert_true(trusted >= share * field->columns * field->rows);
    return sqrt(sum / trusted);
}

static void swapping_the_pair_negates_the_field(void **state) {
    (void)state;
    test_pair pair = vortex_pair(211, 173, SPX_U8);
    measured forwards = measure(&pair);
    assert_same_field(&forwards, measure(&(test_pair){pair.second, pair.first}), -1, 1e-3);
    spx_piv_destroy(&forwards.piv);
    free_pair(&pair);
}

static void transposing_swaps_u_and_v(void **state) {
    (void)state;
    test_pair pair = vortex_pair(211, 173, SPX_U8), turned = vortex_pair(173, 211, SPX_U8);
    copy_pair(&pair, 1, 0, &turned);
    measured own = measure(&pair), other = measure(&turned);
    for (int i = 0; i < own.count; i++) {
        const int mirror = i % own.field.columns * own.field.rows + i / own.field.columns;
        assert_close(own.field.u[i], other.field.v[mirror], 1e-3);
        assert_close(own.field.v[i], other.field.u[mirror], 1e-3);
    }
    spx_piv_destroy(&own.piv);
    spx_piv_destroy(&other.piv);
    free_pair(&pair);
    free_pair(&turned);
}

static void gain_level_and_type_change_nothing(void **state) {
    (void)state;
    static const struct {
        spx_pixel type;
        double gain, level;
    } cases[] = {{SPX_U16, 257, 0}, {SPX_U16, 1, 60000}, {SPX_F32, 1e-9, 0}, {SPX_F32, 3e6, -1e9}};
    test_pair pair = vortex_pair(160, 130, SPX_U8);
    measured own = measure(&pair);
    for (int i = 0; i < LENGTH(cases); i++) {
        test_pair other = vortex_pair(160, 130, cases[i].type);
        copy_pair(&pair, cases[i].gain, cases[i].level, &other);
        assert_same_field(&own, measure(&other), 1, 1e-3);
        free_pair(&other);
    }
    /* One laser pulse may be far brighter than the other. */
    test_pair dim = vortex_pair(160, 130, SPX_F32), bright = vortex_pair(160, 130, SPX_F32);
    copy_pair(&pair, 1, 0, &dim);
    copy_pair(&pair, 1e5, 0, &bright);
    assert_same_field(&own, measure(&(test_pair){dim.first, bright.second}), 1, 1e-3);
    free_pair(&dim);
    free_pair(&bright);
    spx_piv_destroy(&own.piv);
    free_pair(&pair);
}

static void it_agrees_with_one_host_thread(void **state) {
    (void)state;
    spx_device *host;
    assert_ok(spx_device_open("cpu", &host));
    assert_ok(spx_device_set_threads(host, 1));
    test_pair pair = vortex_pair(333, 257, SPX_U16);
    measured own = measure(&pair);
    assert_same_field(&own, measure_on(host, &pair, NULL), 1, tested_backend_is("cpu") ? 0 : 1e-3);
    spx_piv_destroy(&own.piv);
    spx_device_close(&host);
    free_pair(&pair);
}

static void any_size_passes_and_overlap_find_the_shift(void **state) {
    (void)state;
    static const struct {
        int width, height, passes[4];
        double overlap;
        int columns, rows;
    } cases[] = {{64, 64, {64}, 0.5, 1, 1},        {32, 32, {32, 32}, 0.5, 1, 1},
                 {1101, 49, {32, 32}, 0.5, 67, 2}, {65, 301, {64, 32, 16, 16}, 0.5, 7, 36},
                 {151, 97, {32, 64}, 0.75, 6, 3},  {151, 97, {64, 32}, 0, 4, 3},
                 {151, 97, {32, 16}, 0.3, 13, 8},  {70, 41, {32, 32}, 0.95, 20, 5}};
    for (int i = 0; i < LENGTH(cases); i++) {
        const spx_synth_piv_params flow = uniform_flow(cases[i].width, cases[i].height, 2.3, -1.6);
        test_pair pair = make_pair(&flow, SPX_U8);
        spx_piv_params params = spx_piv_defaults();
        memcpy(params.passes, cases[i].passes, sizeof cases[i].passes);
        params.overlap = cases[i].overlap;
        measured own = measure_on(tested_device, &pair, &params);
        assert_int_equal(own.field.columns, cases[i].columns);
        assert_int_equal(own.field.rows, cases[i].rows);
        assert_close(own.field.origin, (own.field.window - 1) / 2.0, 0);
        /* An RMS scatters about the typical error, by less the more whole windows fit. */
        const double typical = own.field.window > 16 ? 0.04 : 0.08;
        const double scatter = own.field.window / sqrt(flow.width * flow.height);
        assert_close(uniform_error(&own.field, 2.3, -1.6, 0.97), 0, typical * (1 + 2 * scatter));
        spx_piv_destroy(&own.piv);
        free_pair(&pair);
    }
}

static void many_passes_do_not_diverge(void **state) {
    (void)state;
    const spx_synth_piv_params flow = uniform_flow(160, 128, 4.6, 0.3);
    test_pair pair = make_pair(&flow, SPX_U8);
    spx_piv_params params = spx_piv_defaults();
    for (int i = 1; i < SPX_PIV_MAX_PASSES; i++)
        params.passes[i] = 32;
    for (int i = 0; i < 2; i++) {
        params.overlap = i ? 0.9 : 0.5;
        measured own = measure_on(tested_device, &pair, &params);
        assert_close(uniform_error(&own.field, 4.6, 0.3, 1), 0, 0.045);
        spx_piv_destroy(&own.piv);
    }
    free_pair(&pair);
}

static void blank_and_missing_pixels_give_no_numbers(void **state) {
    (void)state;
    const spx_synth_piv_params flow = uniform_flow(320, 128, 2.3, -1.6);
    test_pair pair = make_pair(&flow, SPX_F32);
    for (int i = 0; i < 96 * 128; i++) {
        set_pixel(&pair.first, i % 96, i / 96, 1234.567);
        set_pixel(&pair.second, i % 96, i / 96, 0);
        set_pixel(&pair.second, 319 - i % 96, i / 96, NAN);
    }
    set_pixel(&pair.first, 160, 60, INFINITY);
    measured own = measure(&pair);
    for (int i = 0; i < own.count; i++) {
        const int column = i % own.field.columns;
        if (column < 4 || column > 14) {
            assert_int_equal(own.field.flag[i], SPX_FLAG_NO_SIGNAL);
            assert_true(isnan(own.field.u[i]) && isnan(own.field.v[i]));
        } else if (column > 7 && column < 12) {
            assert_int_equal(own.field.flag[i], 0);
            assert_close(own.field.u[i], 2.3, 0.15);
        }
    }
    spx_piv_destroy(&own.piv);
    free_pair(&pair);
}

static void noise_is_not_trusted(void **state) {
    (void)state;
    test_pair pair = vortex_pair(400, 400, SPX_U8);
    uint64_t random = 1;
    for (int i = 0; i < 2 * 400 * 400; i++)
        set_pixel(i % 2 ? &pair.first : &pair.second, i / 2 % 400, i / 800,
                  256 * random_uniform(&random));
    measured own = measure(&pair);
    int trusted = 0;
    for (int i = 0; i < own.count; i++) {
        trusted += own.field.flag[i] == 0;
        assert_true(!isnan(own.field.u[i]) ==
                    (own.field.flag[i] == 0 || (own.field.flag[i] & SPX_FLAG_REPLACED)));
    }
    assert_true(trusted < 0.02 * own.count);
    spx_piv_destroy(&own.piv);
    free_pair(&pair);
}

/* Only in shear does a first pass take the mean motion, where a single pass takes the summit. */
static void the_first_pass_is_a_plan_of_one_pass(void **state) {
    (void)state;
    const spx_synth_piv_params flow = uniform_flow(211, 173, 1.2, -0.7);
    test_pair pair = make_pair(&flow, SPX_U8);
    spx_piv_params one = spx_piv_defaults();
    one.passes[1] = 0;
    measured whole = measure(&pair), first = whole;
    assert_ok(spx_piv_first_pass(whole.piv, &first.field));
    first.count = first.field.columns * first.field.rows;
    assert_int_equal(first.field.window, 64);
    assert_same_field(&first, measure_on(tested_device, &pair, &one), 1, 0);
    spx_piv_destroy(&whole.piv);
    free_pair(&pair);
}

static void views_with_a_stride_read_the_same_pixels(void **state) {
    (void)state;
    enum { WIDTH = 101, HEIGHT = 90, WHOLE = 130, START = 2 * (7 * WHOLE + 3) };
    test_pair large = vortex_pair(WHOLE, WHOLE, SPX_U16),
              packed = vortex_pair(WIDTH, HEIGHT, SPX_U16);
    const spx_image shape = {NULL, WIDTH, HEIGHT, (size_t)2 * WHOLE, SPX_U16, NULL, START};
    test_pair on_host = {shape, shape}, on_device = {shape, shape};
    on_host.first.data = (const char *)large.first.data + START;
    on_host.second.data = (const char *)large.second.data + START;
    copy_pair(&on_host, 1, 0, &packed);

    /* The second array belongs to another device, as it may after a fallback. */
    spx_device *other;
    const size_t bytes = (size_t)2 * WHOLE * WHOLE;
    assert_ok(spx_device_open("cpu", &other));
    assert_ok(spx_array_wrap_host(tested_device, (void *)large.first.data, bytes,
                                  &on_device.first.array));
    assert_ok(
        spx_array_wrap_host(other, (void *)large.second.data, bytes, &on_device.second.array));
    measured own = measure(&packed);
    assert_same_field(&own, measure(&on_host), 1, 0);
    assert_same_field(&own, measure(&on_device), 1, 0);

    on_device.first.offset = bytes / 2;
    assert_fails(spx_piv_submit(own.piv, &on_device.first, &on_device.second, 0),
                 SPX_ERROR_ARGUMENT, "past the end");
    spx_piv_destroy(&own.piv);
    spx_array_destroy(&on_device.first.array);
    spx_array_destroy(&on_device.second.array);
    spx_device_close(&other);
    free_pair(&large);
    free_pair(&packed);
}

static void senseless_arguments_are_refused(void **state) {
    (void)state;
    spx_piv *piv;
    spx_piv_field field;
    spx_piv_params params = spx_piv_defaults();
    assert_fails(spx_piv_create(tested_device, 63, 100, SPX_U8, NULL, &piv), SPX_ERROR_ARGUMENT,
                 "larger than the image");
    assert_null(piv);
    assert_fails(spx_piv_create(tested_device, 60000, 60000, SPX_U8, NULL, &piv),
                 SPX_ERROR_ARGUMENT, "limits");
    params.overlap = NAN;
    assert_fails(spx_piv_create(tested_device, 99, 99, SPX_U8, &params, &piv), SPX_ERROR_ARGUMENT,
                 "overlap");
    assert_fails(spx_piv_create(tested_device, 99, 99, SPX_U8, &(spx_piv_params){0}, &piv),
                 SPX_ERROR_ARGUMENT, "passes");

    test_pair pair = vortex_pair(99, 98, SPX_U8);
    assert_ok(spx_piv_create(tested_device, 99, 99, SPX_U8, NULL, &piv));
    assert_fails(spx_piv_first_pass(piv, &field), SPX_EMPTY, "nothing");
    assert_fails(spx_piv_run(piv, &pair.first, &pair.second, &field), SPX_ERROR_ARGUMENT,
                 "99 x 98");
    assert_fails(spx_piv_run(piv, NULL, NULL, &field), SPX_ERROR_ARGUMENT, "needs");
    spx_piv_destroy(&piv);
    assert_null(piv);
    spx_piv_destroy(&piv);
    free_pair(&pair);
}

int main(int count, char **words) {
    open_tested_device(count, words);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(swapping_the_pair_negates_the_field),
        cmocka_unit_test(transposing_swaps_u_and_v),
        cmocka_unit_test(gain_level_and_type_change_nothing),
        cmocka_unit_test(it_agrees_with_one_host_thread),
        cmocka_unit_test(any_size_passes_and_overlap_find_the_shift),
        cmocka_unit_test(many_passes_do_not_diverge),
        cmocka_unit_test(blank_and_missing_pixels_give_no_numbers),
        cmocka_unit_test(noise_is_not_trusted),
        cmocka_unit_test(the_first_pass_is_a_plan_of_one_pass),
        cmocka_unit_test(views_with_a_stride_read_the_same_pixels),
        cmocka_unit_test(senseless_arguments_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
