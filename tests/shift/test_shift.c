/* The Fourier shift against a plain double-precision one, and its plan's life. */
#include <stdlib.h>
#include <string.h>

#include "device/host_prelude.h"
#include "dsp/elementary.h"
#include "support.h"
#include "synth/random.h"

static spx_image noise_images(int width, int rows, spx_pixel type) {
    const spx_image images = {zeros((size_t)width * (size_t)rows, type), width, rows, 0, type};
    uint64_t state = (uint64_t)width;
    for (int i = 0; i < width * rows; i++)
        set_pixel(&images, i % width, i / width,
                  type == SPX_F32 ? random_normal(&state) : 255 * random_uniform(&state));
    return images;
}

/* Convolves each line with the periodic sinc that a Fourier shift amounts to. */
static void shift_lines(double *values, int length, int step, int lines, int gap, double shift) {
    double *sinc = zeros(2 * (size_t)length, sizeof *sinc), *line = sinc + length;
    for (int x = 0; x < length; x++)
        for (int k = 0; 2 * k <= length; k++)
            sinc[x] += (k == 0 || 2 * k == length ? 1.0 : 2.0) *
                       cos(2 * M_PI * k * (x - shift) / length) / length;
    for (double *own = values; own < values + lines * gap; own += gap) {
        for (int x = 0; x < length; x++) {
            line[x] = 0;
            for (int from = 0; from < length; from++)
                line[x] += own[from * step] * sinc[x < from ? x - from + length : x - from];
        }
        for (int x = 0; x < length; x++)
            own[x * step] = line[x];
    }
    free(sinc);
}

static void assert_shifted(const spx_image *images, int height, const double *shifts,
                           const spx_shift_result *result) {
    const int width = images->width, pixels = width * height;
    double *wanted = zeros((size_t)pixels, sizeof *wanted);
    assert_int_equal(result->count * height, images->height);
    for (int image = 0; image < result->count; image++) {
        double squares = 0, errors = 0;
        for (int i = 0; i < pixels; i++)
            wanted[i] = get_pixel(images, i % width, image * height + i / width);
        shift_lines(wanted, width, 1, height, width, shifts[2 * image]);
        shift_lines(wanted, height, width, width, 1, shifts[2 * image + 1]);
        for (int i = 0; i < pixels; i++) {
            squares += wanted[i] * wanted[i];
            errors += pow(result->pixels[image * pixels + i] - wanted[i], 2);
        }
        assert_close(sqrt(errors / squares), 0, 1e-5);
    }
    free(wanted);
}

static const double SHIFTS[] = {0.5, -0.5, 3, -2, -1000.37, 12345.81, 0, 0.25};

static void assert_batch_is_shifted(int width, int height, spx_pixel type) {
    const spx_image images = noise_images(width, 3 * height, type);
    spx_shift *plan;
    spx_shift_result result;
    assert_ok(spx_shift_create(tested_device, width, height, type, 3, NULL, &plan));
    assert_ok(spx_shift_run(plan, &images, SHIFTS, 3, &result));
    assert_shifted(&images, height, SHIFTS, &result);
    if (type == SPX_F32) {
        set_pixel(&images, 1, 2 * height + 1, INFINITY);
        assert_fails(spx_shift_run(plan, &images, SHIFTS, 3, &result), SPX_ERROR_INPUT, "image 2");
    }
    spx_shift_destroy(&plan);
    free((void *)images.data);
}

/* The host has every radix, blocks that outgrow its cache, and primes that go through a
 * convolution. A GPU keeps long lines of quick lengths in local memory. */
static void each_kind_of_length_matches_the_reference(void **state) {
    (void)state;
    static const int sizes[][2] = {{2, 3},    {16, 35},  {127, 33}, {131, 18}, {17, 262},
                                   {1680, 7}, {9, 2048}, {1009, 4}, {143, 121}};
    if (strcmp(spx_device_describe(tested_device)->backend, "cpu") != 0) {
        assert_batch_is_shifted(576, 560, SPX_F32);
        if (strcmp(spx_device_describe(tested_device)->type, "gpu") == 0) /* PoCL compiles slowly */
            assert_batch_is_shifted(512, 768, SPX_U16);
        return;
    }
    for (int i = 0; i < LENGTH(sizes); i++)
        assert_batch_is_shifted(sizes[i][0], sizes[i][1], SPX_F32);
}

static void even_odd_and_prime_sizes_match_the_reference(void **state) {
    (void)state;
    static const int sizes[][3] = {
        {64, 48, SPX_F32}, {45, 27, SPX_U8}, {38, 101, SPX_U16}, {1, 5, SPX_F32}, {6, 1, SPX_F32}};
    spx_shift *plan = NULL;
    for (int i = 0; i < LENGTH(sizes); i++) {
        const int width = sizes[i][0], height = sizes[i][1];
        spx_image images = noise_images(width, 4 * height, (spx_pixel)sizes[i][2]);
        spx_shift_result result;
        for (int count = 4; count > 0; count -= 3) {
            const spx_shift *before = plan;
            images.height = count * height;
            assert_ok(
                spx_shift_prepare(tested_device, width, height, images.type, count, NULL, &plan));
            assert_true(count == 4 || plan == before);
            assert_ok(spx_shift_run(plan, &images, SHIFTS, count, &result));
            assert_shifted(&images, height, SHIFTS, &result);
        }
        free((void *)images.data);
    }
    spx_shift_destroy(&plan);
    assert_null(plan);
}

/* Xmipp's own check, and then a second image of the batch, which lies further into its memory. */
static void a_block_moves_in_a_large_image(void **state) {
    (void)state;
    enum { WIDTH = 2048, HEIGHT = 3072 };
    float *pixels = zeros(2 * (size_t)WIDTH * HEIGHT, sizeof *pixels);
    for (int i = 0; i < 2 * 25; i++)
        pixels[(i / 25 * HEIGHT + 10 + i / 5 % 5) * WIDTH + 10 + i % 5] = 10;
    spx_shift *plan;
    spx_shift_result result;
    assert_ok(spx_shift_create(tested_device, WIDTH, HEIGHT, SPX_F32, 2, NULL, &plan));
    const double shifts[][2] = {{5, -7}, {5 + 1e-6, -7}};
    for (int i = 0; i < LENGTH(shifts); i++) {
        assert_ok(spx_shift_run(plan, &(spx_image){pixels, WIDTH, 2 * HEIGHT, 0, SPX_F32},
                                shifts[i], 1, &result));
        float worst = 0;
        for (int at = 0; at < 2 * WIDTH * HEIGHT; at++) {
            const int x = at % WIDTH, y = at / WIDTH % HEIGHT;
            const float error =
                fabsf(result.pixels[at] - (x >= 15 && x < 20 && y >= 3 && y < 8 ? 10.0F : 0));
            worst = error <= worst ? worst : error + poison_of(worst);
        }
        assert_close(worst, 0, i ? 1e-3 : 0);
    }
    spx_shift_destroy(&plan);
    free(pixels);
}

static void views_of_device_memory_feed_the_next_plan(void **state) {
    (void)state;
    const spx_image wide = noise_images(71, 4 * 48, SPX_F32);
    spx_image view = {(const float *)wide.data + 3, 64, 4 * 48, 71 * sizeof(float), SPX_F32};
    spx_shift_params resident = spx_shift_defaults();
    resident.leave_on_device = 1;
    spx_shift *first, *second;
    spx_array *array;
    spx_shift_result between, result;
    assert_ok(spx_array_wrap_host(tested_device, (void *)wide.data, view.stride * 4 * 48, &array));
    assert_ok(spx_shift_create(tested_device, 64, 48, SPX_F32, 4, &resident, &first));
    assert_ok(spx_shift_create(tested_device, 64, 48, SPX_F32, 4, NULL, &second));
    const spx_image on_device = {NULL, 64, 4 * 48, view.stride, SPX_F32, array, 3 * sizeof(float)};
    assert_ok(spx_shift_run(first, &on_device, (double[]){0, 0}, 1, &between));
    assert_null(between.pixels);
    assert_ok(spx_shift_run(second, &(spx_image){NULL, 64, 4 * 48, 0, SPX_F32, between.array},
                            SHIFTS, 4, &result));
    assert_shifted(&view, 48, SHIFTS, &result);
    assert_int_equal(spx_array_transfers(between.array).downloads, 0);
    spx_shift_destroy(&first);
    spx_shift_destroy(&second);
    spx_array_destroy(&array);
    free((void *)wide.data);
}

static void a_bad_batch_is_named_and_spoils_no_other(void **state) {
    (void)state;
    const spx_image good = noise_images(64, 4 * 48, SPX_F32),
                    bad = noise_images(64, 4 * 48, SPX_F32);
    spx_shift *plan;
    spx_shift_result result;
    assert_ok(spx_shift_create(tested_device, 64, 48, SPX_F32, 4, NULL, &plan));
    assert_fails(spx_shift_run(plan, &good, (double[]){0, 0, 1, NAN, 0, 0, 0, 0}, 4, &result),
                 SPX_ERROR_ARGUMENT, "image 1, (1, nan), is not finite");
    assert_fails(spx_shift_run(plan, &good, SHIFTS, 3, &result), SPX_ERROR_ARGUMENT,
                 "3 shifts for 4 images");
    for (int image = 2; image > 0; image--) {
        set_pixel(&bad, 7, image * 48 + 9, NAN);
        assert_ok(spx_shift_submit(plan, &bad, SHIFTS, 4, 11));
        assert_ok(spx_shift_submit(plan, &good, SHIFTS, 4, 12));
        assert_fails(spx_shift_submit(plan, &good, (double[]){9, 9}, 1, 13), SPX_FULL, "in flight");
        assert_fails(spx_shift_fetch(plan, SPX_FOREVER, &result), SPX_ERROR_INPUT,
                     image == 1 ? "image 1: the pixel at x = 7, y = 9 is NaN" : "image 2: ");
        assert_int_equal(result.tag, 11);
        assert_ok(spx_shift_fetch(plan, SPX_FOREVER, &result));
        assert_shifted(&good, 48, SHIFTS, &result);
    }
    spx_shift_destroy(&plan);
    free((void *)good.data);
    free((void *)bad.data);
}

static void polynomials_match_the_c_library(void **state) {
    (void)state;
    for (int i = -4000; i < 4000; i++) {
        const float x = (float)i * 0.01003F;
        assert_close(turn(x).re, cos(2 * M_PI * x), 8e-7);
        assert_close(turn(x).im, sin(2 * M_PI * x), 8e-7);
        assert_close(decay(fabsf(x)) / exp(-fabs((double)x)), 1, 4e-7 + 1e-7 * fabs(x));
        assert_close(logarithm(expf(x)), log((double)expf(x)), 2e-7 + 2e-7 * fabs(x));
    }
}

int main(int count, char **words) {
    open_tested_device(count, words);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_length_matches_the_reference),
        cmocka_unit_test(even_odd_and_prime_sizes_match_the_reference),
        cmocka_unit_test(a_block_moves_in_a_large_image),
        cmocka_unit_test(views_of_device_memory_feed_the_next_plan),
        cmocka_unit_test(a_bad_batch_is_named_and_spoils_no_other),
        cmocka_unit_test(polynomials_match_the_c_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
