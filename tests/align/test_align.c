/* What the command does not reach of an alignment plan. */
#include <math.h>

#include "support.h"

enum { WIDTH = 128, HEIGHT = 96, FRAMES = 6, PIXELS = WIDTH * HEIGHT };

static spx_synth_movie_params movie;
static float pixels[FRAMES][PIXELS];
static spx_image frames[FRAMES];

static void assert_true_drift(const spx_align_result *result, int first) {
    for (int i = 0; i < result->count; i++) {
        double dx, dy;
        spx_synth_movie_truth(&movie, first + i, 0, 0, &dx, &dy);
        assert_int_equal(result->flag[i], 0);
        assert_close(hypot(result->dx[i] - dx, result->dy[i] - dy), 0, 0.03);
    }
}

static void frames_and_sums_may_stay_on_the_device(void **state) {
    (void)state;
    spx_align_params params = spx_align_defaults();
    params.leave_on_device = 1;
    spx_align *plan;
    spx_array *array;
    spx_image resident[FRAMES], sum;
    spx_align_result result;
    assert_ok(spx_array_wrap_host(tested_device, pixels, sizeof pixels, &array));
    for (size_t i = 0; i < FRAMES; i++)
        resident[i] = (spx_image){NULL, WIDTH, HEIGHT, 0, SPX_F32, array, i * sizeof *pixels};
    assert_ok(spx_align_create(tested_device, WIDTH, HEIGHT, SPX_F32, FRAMES, &params, &plan));
    assert_fails(spx_align_sum(plan, &sum), SPX_EMPTY, "no frame");
    assert_ok(spx_align_run(plan, resident, FRAMES, &result));
    assert_true_drift(&result, 0);
    assert_ok(spx_align_sum(plan, &sum));
    assert_null(sum.data);
    assert_int_equal(spx_array_transfers(sum.array).downloads, 0);
    void *memory;
    assert_ok(spx_array_host(sum.array, SPX_READ, &memory));
    const int middle = PIXELS / 2 + WIDTH / 2;
    assert_close(((float *)memory)[middle] / FRAMES, pixels[0][middle], 5 * sqrt(movie.counts));
    spx_align_destroy(&plan);
    spx_array_destroy(&array);
}

static void a_failed_run_leaves_the_movie_as_it_was(void **state) {
    (void)state;
    spx_align *plan;
    spx_align_result result;
    assert_ok(spx_align_create(tested_device, WIDTH, HEIGHT, SPX_F32, 3, NULL, &plan));
    assert_fails(spx_align_run(plan, frames, 4, &result), SPX_ERROR_ARGUMENT, "for 3 at once");
    for (int movies = 0; movies < 2; movies++, spx_align_reset(plan)) {
        assert_ok(spx_align_run(plan, frames, 3, &result));
        assert_true_drift(&result, 0);
        const float kept = pixels[4][WIDTH + 2];
        pixels[4][WIDTH + 2] = INFINITY;
        assert_fails(spx_align_run(plan, frames + 3, 3, &result), SPX_ERROR_INPUT,
                     "frame 4 of the movie: the pixel at x = 2, y = 1 is infinite");
        pixels[4][WIDTH + 2] = kept;
        assert_ok(spx_align_run(plan, frames + 3, 3, &result));
        assert_true_drift(&result, 3);
    }
    spx_align_destroy(&plan);
}

static void a_follower_takes_the_motion_and_keeps_its_own_binning(void **state) {
    (void)state;
    spx_align_params params = spx_align_defaults();
    params.bin = 2;
    spx_device *host;
    spx_align *leader, *follower;
    spx_align_result result;
    spx_image sum, binned;
    assert_ok(spx_align_create(tested_device, WIDTH, HEIGHT, SPX_F32, FRAMES, NULL, &leader));
    assert_ok(spx_device_open("cpu", &host));
    assert_ok(spx_align_create(host, WIDTH, HEIGHT, SPX_F32, FRAMES, &params, &follower));
    assert_fails(spx_align_follow(follower, leader, frames, FRAMES), SPX_ERROR_ARGUMENT, "count");
    assert_ok(spx_align_run(leader, frames, FRAMES, &result));
    assert_ok(spx_align_follow(follower, leader, frames, FRAMES));
    double dx, dy;
    assert_ok(spx_align_motion(follower, FRAMES - 1, 0, 0, &dx, &dy));
    assert_close(hypot(dx - result.dx[FRAMES - 1], dy - result.dy[FRAMES - 1]), 0, 1e-5);
    assert_ok(spx_align_sum(leader, &sum));
    assert_ok(spx_align_sum(follower, &binned));
    assert_int_equal(binned.width, WIDTH / 2);
    const float middle = ((const float *)sum.data)[PIXELS / 2 + WIDTH / 2];
    assert_close(((const float *)binned.data)[PIXELS / 8 + WIDTH / 4], middle, 0.05 * middle);
    spx_align_destroy(&follower);
    spx_align_destroy(&leader);
    spx_device_close(&host);
}

int main(int count, char **words) {
    open_tested_device(count, words);
    movie = spx_synth_movie_defaults();
    movie.width = WIDTH;
    movie.height = HEIGHT;
    movie.frames = FRAMES;
    movie.counts = 20000;
    assert_ok(spx_synth_movie(&movie, 0, FRAMES, SPX_F32, pixels));
    for (int i = 0; i < FRAMES; i++)
        frames[i] = (spx_image){pixels[i], WIDTH, HEIGHT, 0, SPX_F32};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_and_sums_may_stay_on_the_device),
        cmocka_unit_test(a_failed_run_leaves_the_movie_as_it_was),
        cmocka_unit_test(a_follower_takes_the_motion_and_keeps_its_own_binning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
