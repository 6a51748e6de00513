/* Order, back-pressure, threads and forks, with PIV as the queue's user. Pair k moves by k / 2 px,
 * so a result shows which pixels it came from. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

enum { SIDE = 96, PAIRS = 7, DEPTH = 3, JOBS = 40, THREADS = 4 };

static test_pair pairs[PAIRS];

static spx_status create_plan(spx_device *device, double submit_timeout, spx_piv **piv) {
    spx_piv_params params = spx_piv_defaults();
    params.queue_depth = DEPTH;
    params.submit_timeout = submit_timeout;
    return spx_piv_create(device, SIDE, SIDE, SPX_U8, &params, piv);
}

static spx_status submit(spx_piv *piv, uint64_t job) {
    return spx_piv_submit(piv, &pairs[job % PAIRS].first, &pairs[job % PAIRS].second, job);
}

static bool is_result_of(const spx_piv_field *field, uint64_t job) {
    bool right = field->tag == job;
    for (int i = 0; i < field->columns * field->rows; i++)
        right = right && fabs(field->u[i] - (double)(job % PAIRS) / 2) < 0.2;
    return right;
}

static void results_leave_in_order_and_outlast_later_submits(void **state) {
    (void)state;
    spx_piv *piv;
    spx_piv_field field;
    assert_ok(create_plan(tested_device, 0, &piv));
    assert_fails(spx_piv_fetch(piv, SPX_FOREVER, &field), SPX_EMPTY, "nothing");
    for (uint64_t job = 0; job < DEPTH; job++)
        assert_ok(submit(piv, job));
    assert_fails(submit(piv, DEPTH), SPX_FULL, "fetch");
    assert_fails(spx_piv_run(piv, &pairs[0].first, &pairs[0].second, &field), SPX_ERROR_ARGUMENT,
                 "fetch");
    for (uint64_t job = 0; job < JOBS; job++) {
        assert_ok(spx_piv_fetch(piv, job % 2 ? SPX_FOREVER : 600, &field));
        assert_ok(submit(piv, job + DEPTH));
        assert_ok(spx_device_finish(tested_device));
        assert_true(is_result_of(&field, job));
        assert_ok(spx_piv_first_pass(piv, &field));
        assert_true(is_result_of(&field, job));
    }
    spx_piv_destroy(&piv); /* with pairs in flight */
}

/* On a GPU the two kinds run on different streams. */
static void pairs_in_arrays_mix_with_pairs_on_the_host(void **state) {
    (void)state;
    spx_piv *piv;
    spx_piv_field field;
    spx_image held[PAIRS];
    assert_ok(create_plan(tested_device, 0, &piv));
    for (int i = 0; i < PAIRS; i++) {
        held[i] = (spx_image){NULL, SIDE, SIDE, 0, SPX_U8};
        assert_ok(spx_array_wrap_host(tested_device, (void *)pairs[i].second.data,
                                      (size_t)SIDE * SIDE, &held[i].array));
    }
    for (uint64_t job = 0; job < JOBS + DEPTH; job++) {
        if (job >= DEPTH) {
            assert_ok(spx_piv_fetch(piv, SPX_FOREVER, &field));
            assert_true(is_result_of(&field, job - DEPTH));
        }
        assert_ok(job % 5 % 3
                      ? submit(piv, job)
                      : spx_piv_submit(piv, &pairs[job % PAIRS].first, &held[job % PAIRS], job));
    }
    spx_piv_destroy(&piv);
    for (int i = 0; i < PAIRS; i++)
        spx_array_destroy(&held[i].array);
}

static void a_fetch_that_does_not_wait_loses_nothing(void **state) {
    (void)state;
    spx_piv *piv;
    spx_piv_field field;
    spx_status status;
    assert_ok(create_plan(tested_device, 0, &piv));
    assert_ok(submit(piv, 5));
    while ((status = spx_piv_fetch(piv, 0, &field)) == SPX_TIMEOUT)
        usleep(100);
    assert_ok(status);
    assert_true(is_result_of(&field, 5));
    spx_piv_destroy(&piv);
}

/* A thread's body returns NULL if all went well. */
static void *submit_all(void *piv) {
    for (uint64_t job = 0; job < JOBS; job++)
        if (submit(piv, job) != SPX_OK)
            return piv;
    return NULL;
}

static void one_thread_submits_while_another_fetches(void **state) {
    (void)state;
    spx_piv *piv;
    pthread_t submitter;
    void *failed;
    assert_ok(create_plan(tested_device, SPX_FOREVER, &piv));
    assert_int_equal(pthread_create(&submitter, NULL, submit_all, piv), 0);
    for (uint64_t job = 0; job < JOBS; job++) {
        spx_piv_field field;
        spx_status status;
        while ((status = spx_piv_fetch(piv, SPX_FOREVER, &field)) == SPX_EMPTY)
            usleep(100);
        assert_ok(status);
        assert_true(is_result_of(&field, job));
    }
    pthread_join(submitter, &failed);
    assert_null(failed);
    spx_piv_destroy(&piv);
}

/* Opens a device of its own if it is given none. */
static void *run_own_plan(void *shared_device) {
    spx_device *own = NULL;
    spx_piv *piv = NULL;
    bool right = (shared_device ||
                  spx_device_open(spx_device_describe(tested_device)->selector, &own) == SPX_OK) &&
                 create_plan(own ? own : shared_device, 0, &piv) == SPX_OK;
    spx_device_close(&own); /* the plan keeps it alive */
    for (uint64_t job = 0; job < JOBS / 4 && right; job++) {
        spx_piv_field field;
        right = submit(piv, job) == SPX_OK && spx_piv_fetch(piv, SPX_FOREVER, &field) == SPX_OK &&
                is_result_of(&field, job);
    }
    if (!right)
        print_error("%s\n", spx_last_error());
    spx_piv_destroy(&piv);
    return right ? NULL : pairs;
}

static void separate_plans_run_from_separate_threads(void **state) {
    (void)state;
    pthread_t threads[THREADS];
    int failures = 0;
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(
            pthread_create(&threads[i], NULL, run_own_plan, i % 2 ? tested_device : NULL), 0);
    for (int i = 0; i < THREADS; i++) {
        void *failed;
        pthread_join(threads[i], &failed);
        failures += failed != NULL;
    }
    assert_int_equal(failures, 0);
}

static bool names_the_fork(spx_status status) {
    return status < SPX_OK && strstr(spx_last_error(), "fork");
}

static bool child_gets_errors(spx_piv *piv, spx_array *array) {
    spx_piv *second;
    spx_piv_field field;
    spx_device *device = NULL;
    void *memory;
    bool right = names_the_fork(submit(piv, 0)) &&
                 names_the_fork(spx_piv_fetch(piv, SPX_FOREVER, &field)) &&
                 names_the_fork(create_plan(tested_device, 0, &second)) &&
                 names_the_fork(spx_array_host(array, SPX_READ, &memory)) &&
                 names_the_fork(spx_device_finish(tested_device));
    if (!tested_backend_is("cpu"))
        right = right && names_the_fork(
                             spx_device_open(spx_device_describe(tested_device)->backend, &device));
    spx_piv_destroy(&piv);
    spx_array_destroy(&array);
    spx_device_close(&tested_device);
#if defined(__SANITIZE_THREAD__) || defined(EMULATED)
    fputs("skipped in the child: TSan and qemu allow no new thread after such a fork\n", stderr);
#else
    right = right && spx_device_open("cpu", &device) == SPX_OK && !run_own_plan(device);
#endif
    return right;
}

static void a_forked_child_gets_an_error_and_not_a_hang(void **state) {
    (void)state;
    spx_piv *piv;
    spx_array *array;
    spx_piv_field field;
    assert_ok(create_plan(tested_device, 0, &piv));
    assert_ok(spx_array_create(tested_device, 16, &array));
    assert_ok(submit(piv, 3));
    const pid_t child = fork();
    if (child == 0) {
        alarm(120);
        _exit(!child_gets_errors(piv, array));
    }
    int outcome = -1;
    waitpid(child, &outcome, 0);
    assert_int_equal(outcome, 0);
    assert_ok(spx_piv_fetch(piv, SPX_FOREVER, &field));
    assert_true(is_result_of(&field, 3));
    spx_array_destroy(&array);
    spx_piv_destroy(&piv);
}

int main(int count, char **words) {
    open_tested_device(count, words);
    assert_ok(spx_device_set_threads(tested_device, THREADS));
    for (int i = 0; i < PAIRS; i++) {
        const spx_synth_piv_params flow = uniform_flow(SIDE, SIDE, i / 2.0, 1);
        pairs[i] = make_pair(&flow, SPX_U8);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_leave_in_order_and_outlast_later_submits),
        cmocka_unit_test(pairs_in_arrays_mix_with_pairs_on_the_host),
        cmocka_unit_test(a_fetch_that_does_not_wait_loses_nothing),
        cmocka_unit_test(one_thread_submits_while_another_fetches),
        cmocka_unit_test(separate_plans_run_from_separate_threads),
        cmocka_unit_test(a_forked_child_gets_an_error_and_not_a_hang),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
