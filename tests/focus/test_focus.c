/* The magnitude method against its literal recipe, and an autofocus plan's views. */
#include <complex.h>
#include <math.h>

#include "support.h"
#include "synth/random.h"

enum { WIDTH = 150, HEIGHT = 45 };

static uint8_t pixels[HEIGHT][WIDTH];
static const spx_image frame = {pixels, WIDTH, HEIGHT, 0, SPX_U8};

/* abs(FFT(values)), in place. */
static void transform_literally(double values[HEIGHT][WIDTH]) {
    static double complex rows[HEIGHT][WIDTH];
    for (int i = 0; i < HEIGHT * WIDTH; i++) {
        const int y = i / WIDTH, k = i % WIDTH;
        rows[y][k] = 0;
        for (int x = 0; x < WIDTH; x++)
            rows[y][k] += values[y][x] * cexp(-2 * M_PI * I * k * x / WIDTH);
    }
    for (int i = 0; i < HEIGHT * WIDTH; i++) {
        const int v = i / WIDTH, k = i % WIDTH;
        double complex sum = 0;
        for (int y = 0; y < HEIGHT; y++)
            sum += rows[y][k] * cexp(-2 * M_PI * I * v * y / HEIGHT);
        values[v][k] = cabs(sum);
    }
}

/* Sharp noise, and itself `dx` to the right and `dy` down. */
static void draw_copies(int dx, int dy) {
    for (int i = 0; i < HEIGHT * WIDTH; i++) {
        const int x = i % WIDTH, y = i / WIDTH;
        const int places[] = {i, (y + HEIGHT - dy) % HEIGHT * WIDTH + (x + WIDTH - dx) % WIDTH};
        pixels[y][x] = 0;
        for (int copy = 0; copy < 2; copy++)
            pixels[y][x] += (uint8_t)(random_bits(&(uint64_t){(uint64_t)places[copy]}) >> 57);
    }
}

static void one_transform_gives_the_rows_of_two(void **state) {
    (void)state;
    static double wanted[HEIGHT][WIDTH];
    spx_focus_params params = spx_focus_defaults();
    params.method = SPX_FOCUS_MAGNITUDE;
    params.keep_profile = 1;
    spx_focus *plan;
    spx_focus_result result;
    assert_ok(spx_focus_create(tested_device, WIDTH, HEIGHT, SPX_U8, &params, &plan));
    for (int dy = -1; dy <= 3; dy += dy < 0 ? 1 : 3) {
        draw_copies(21, dy);
        for (int y = 0; y < HEIGHT; y++)
            for (int x = 0; x < WIDTH; x++)
                wanted[y][x] = pixels[y][x];
        transform_literally(wanted);
        transform_literally(wanted);
        assert_ok(spx_focus_run(plan, &frame, &result));
        assert_close(result.distance, hypot(21, dy), 0.05);
        assert_int_equal(result.profile_length, 72);
        for (int u = 0; u < result.profile_length; u++)
            assert_close(result.profile[u], wanted[(dy + HEIGHT) % HEIGHT][u], 1e-6 * wanted[0][0]);
    }
    spx_focus_destroy(&plan);
}

static void frames_come_back_in_order_from_either_side(void **state) {
    (void)state;
    draw_copies(17, 0);
    spx_focus *plan;
    spx_array *array;
    spx_focus_result results[2];
    assert_ok(spx_array_wrap_host(tested_device, pixels, sizeof pixels, &array));
    assert_ok(spx_focus_create(tested_device, WIDTH, HEIGHT, SPX_U8, NULL, &plan));
    assert_ok(spx_focus_submit(plan, &frame, 5));
    assert_ok(spx_focus_submit(plan, &(spx_image){NULL, WIDTH, HEIGHT, 0, SPX_U8, array}, 6));
    assert_fails(spx_focus_run(plan, &frame, results), SPX_ERROR_ARGUMENT, "fetch");
    for (int i = 0; i < 2; i++) {
        assert_ok(spx_focus_fetch(plan, SPX_FOREVER, &results[i]));
        assert_int_equal(results[i].tag, 5 + i);
        assert_close(results[i].distance, 17, 0.1);
        assert_true(isnan(results[i].defocus) && !results[i].profile);
    }
    assert_close(results[0].distance, results[1].distance, 0);
    spx_focus_destroy(&plan);
    spx_array_destroy(&array);
}

int main(int count, char **words) {
    open_tested_device(count, words);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_transform_gives_the_rows_of_two),
        cmocka_unit_test(frames_come_back_in_order_from_either_side),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
