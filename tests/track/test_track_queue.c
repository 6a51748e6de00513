/* Batches of regions: order, flushing, back-pressure, threads and several devices. Each kind of
 * region has its bead elsewhere, so a result shows which pixels it came from. */
#include <math.h>
#include <pthread.h>
#include <string.h>

#include "bead_support.h"

enum { SIDE = 64, KINDS = 7, BATCH = 5, DEPTH = 2, JOBS = 103 };

static spx_image regions[KINDS];

static double x_of(int64_t job) {
    return 29 + 0.7 * (double)(job % KINDS);
}

static spx_track_job job_of(int64_t number) {
    return (spx_track_job){number, 0.5 * (double)number, (int)(number % 3), 100, 200};
}

static spx_status submit(spx_track *track, int64_t number) {
    const spx_track_job job = job_of(number);
    return spx_track_submit(track, &regions[number % KINDS], &job);
}

static spx_track *create_plan(spx_device *const *devices, int count, double submit_timeout) {
    spx_track_params params = spx_track_defaults();
    spx_track *track;
    params.batch_size = BATCH;
    params.queue_depth = DEPTH;
    params.submit_timeout = submit_timeout;
    assert_ok(spx_track_create_shared(devices, count, SIDE, SIDE, SPX_F32, &params, &track));
    return track;
}

/* Returns how many results the next batch had. */
static int check_batch(spx_track *track, int64_t first) {
    const spx_track_result *results;
    int count;
    assert_ok(spx_track_fetch(track, SPX_FOREVER, &results, &count));
    for (int i = 0; i < count; i++) {
        const spx_track_job job = job_of(first + i);
        assert_memory_equal(&results[i].job, &job, sizeof job);
        assert_close(results[i].x, job.left + x_of(first + i), 0.01);
        assert_close(results[i].y, job.top + 31.2, 0.01);
    }
    return count;
}

static void batches_fill_flush_and_push_back(void **state) {
    (void)state;
    spx_track *track = create_plan(&tested_device, 1, 0);
    const spx_track_result *results;
    int count;
    assert_fails(spx_track_fetch(track, SPX_FOREVER, &results, &count), SPX_EMPTY, "nothing");
    for (int job = 0; job < DEPTH * BATCH; job++)
        assert_ok(submit(track, job));
    assert_fails(submit(track, 0), SPX_FULL, "fetch");
    assert_int_equal(check_batch(track, 0), BATCH);
    assert_ok(submit(track, 10));
    assert_ok(submit(track, 11));
    assert_ok(spx_track_flush(track));
    assert_fails(submit(track, 0), SPX_FULL, "fetch");
    assert_int_equal(check_batch(track, 5), BATCH);
    assert_ok(submit(track, 12));
    assert_int_equal(check_batch(track, 10), 2);
    assert_int_equal(check_batch(track, 12), 1);
    assert_ok(submit(track, 0));
    spx_track_destroy(&track); /* with a region waiting */
}

static void *submit_all(void *track) {
    for (int job = 0; job < JOBS; job++)
        if (submit(track, job) != SPX_OK)
            return track;
    return NULL;
}

static void devices_share_a_run_while_one_thread_submits_and_another_fetches(void **state) {
    (void)state;
    spx_device *devices[3] = {tested_device};
    assert_ok(spx_device_open(spx_device_describe(tested_device)->selector, &devices[1]));
    assert_ok(spx_device_open("cpu", &devices[2]));
    spx_track *track = create_plan(devices, LENGTH(devices), SPX_FOREVER);
    assert_string_equal(spx_device_describe(spx_track_device(track, 2))->selector, "cpu");
    assert_null(spx_track_device(track, 3));
    pthread_t thread;
    void *failure;
    assert_int_equal(pthread_create(&thread, NULL, submit_all, track), 0);
    for (int next = 0; next < JOBS;) {
        const spx_track_result *results;
        int count;
        const spx_status status = spx_track_fetch(track, SPX_FOREVER, &results, &count);
        assert_true(status == SPX_OK || status == SPX_EMPTY);
        for (int i = 0; i < count; i++, next++) {
            assert_int_equal(results[i].job.frame, next);
            assert_close(results[i].x, 100 + x_of(next), 0.01);
        }
    }
    pthread_join(thread, &failure);
    assert_null(failure);
    spx_track_destroy(&track);
    spx_device_close(&devices[1]);
    spx_device_close(&devices[2]);
}

static void a_stack_is_read_where_it_lies(void **state) {
    (void)state;
    const size_t bytes = sizeof(float) * SIDE * SIDE;
    spx_track *track = create_plan(&tested_device, 1, 0);
    spx_track_job jobs[BATCH];
    spx_array *array;
    char *pixels;
    assert_ok(spx_array_create(tested_device, (BATCH + 1) * bytes, &array));
    assert_ok(spx_array_host(array, SPX_OVERWRITE, (void **)&pixels));
    for (int i = 0; i <= BATCH; i++)
        memcpy(pixels + (size_t)i * bytes, regions[i].data, bytes);
    for (int i = 0; i < BATCH; i++)
        jobs[i] = job_of(1 + i);
    const spx_image on_device = {NULL, SIDE, BATCH * SIDE, 0, SPX_F32, array, bytes};
    const spx_image on_host = {pixels + bytes, SIDE, 3 * SIDE, 0, SPX_F32};
    assert_ok(submit(track, 0));
    assert_ok(spx_track_submit_stack(track, &on_device, jobs, BATCH));
    assert_int_equal(check_batch(track, 0), 1);
    assert_fails(spx_track_submit_stack(track, &on_host, jobs, 2), SPX_ERROR_ARGUMENT, "64 x 128");
    assert_ok(spx_track_submit_stack(track, &on_host, jobs, 3));
    assert_int_equal(check_batch(track, 1), BATCH);
    assert_int_equal(check_batch(track, 1), 3);
    spx_track_destroy(&track);
    spx_array_destroy(&array);
}

static void a_frame_is_cut_at_its_positions_with_a_table_for_each(void **state) {
    (void)state;
    spx_synth_beads_params optics = quiet_optics();
    const double places[] = {24.4, 40.1, 6, 170.8, 50.3, 14}, positions[] = {25, 38, 172, 50};
    spx_image frame = draw_beads(&optics, 230, 90, SPX_F32, places, 2);
    spx_track_params params = spx_track_defaults();
    spx_zlut *one = make_table(&optics, SIDE, SIDE, NULL, false), *both;
    assert_ok(spx_zlut_create(SIDE, SIDE, &params, 2, TABLE_PLANES, &both));
    const size_t steps = (size_t)one->steps;
    memcpy(both->heights, one->heights, TABLE_PLANES * sizeof(double));
    memcpy(both->profiles, one->profiles, TABLE_PLANES * steps * sizeof(float));
    memcpy(both->profiles + TABLE_PLANES * steps, one->profiles + 3 * steps,
           (TABLE_PLANES - 3) * steps * sizeof(float));
    params.zlut = both;
    params.batch_size = 2;

    spx_track *track;
    const spx_track_result *results;
    int count;
    assert_ok(spx_track_create(tested_device, SIDE, SIDE, SPX_F32, &params, &track));
    assert_fails(spx_track_submit_frame(track, &frame, (double[]){25, 38, 231, 50}, 2, 0, 0),
                 SPX_ERROR_ARGUMENT, "bead 1");
    assert_fails(submit(track, 2), SPX_ERROR_ARGUMENT, "no bead 2");
    assert_ok(spx_track_submit_frame(track, &frame, positions, 2, 77, 1.5));
    assert_ok(spx_track_fetch(track, SPX_FOREVER, &results, &count));
    assert_int_equal(count, 2);
    for (int bead = 0; bead < 2; bead++) {
        const spx_track_result *found = &results[bead];
        assert_true(found->job.frame == 77 && found->job.timestamp == 1.5 &&
                    found->job.bead == bead);
        assert_close(found->x, places[3 * bead], 0.005);
        assert_close(found->y, places[3 * bead + 1], 0.005);
        assert_close(found->z, places[3 * bead + 2] - 3 * bead, 0.01);
    }
    spx_track_destroy(&track);
    spx_zlut_destroy(&one);
    spx_zlut_destroy(&both);
    free_image(&frame);
}

int main(int count, char **words) {
    open_tested_device(count, words);
    const spx_synth_beads_params optics = quiet_optics();
    for (int i = 0; i < KINDS; i++)
        regions[i] = draw_beads(&optics, SIDE, SIDE, SPX_F32, (double[]){x_of(i), 31.2, 5}, 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batches_fill_flush_and_push_back),
        cmocka_unit_test(devices_share_a_run_while_one_thread_submits_and_another_fetches),
        cmocka_unit_test(a_stack_is_read_where_it_lies),
        cmocka_unit_test(a_frame_is_cut_at_its_positions_with_a_table_for_each),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    for (int i = 0; i < KINDS; i++)
        free_image(&regions[i]);
    spx_device_close(&tested_device);
    return failures;
}
