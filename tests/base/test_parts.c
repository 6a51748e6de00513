/* Small parts that need no driver. */
#include <ftw.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/pool.h"
#include "device/cgroup.h"
#include "formats/decimal.h"
#include "formats/yaml_text.h"
#include "source/camera_pixels.h"
#include "subpix/run.h"
#include "support.h"
#include "synth/random.h"

static const char *decimal(double value) {
    static char text[LONGEST_DECIMAL + 1];
    *put_real(text, value, 7) = '\0';
    return text;
}

static void decimals_are_those_of_printf(void **state) {
    (void)state;
    static const double edges[] = {1,   -1,        10,   0.1,   1e-4, 9.9999996e-5, 9999999.4,
                                   1e7, 9999999.6, 1500, 1e-45, 3e38, 0.99999996,   123456.75e9};
    uint64_t random = 3;
    for (int i = 0; i < 20000; i++) {
        const double value =
            i < LENGTH(edges) ? edges[i] : random_normal(&random) * pow(10, i % 41 - 20);
        char wanted[32];
        snprintf(wanted, sizeof wanted, "%.7g", value);
        assert_string_equal(decimal(value), wanted);
    }
    assert_string_equal(decimal(-0.0), "0");
    assert_string_equal(decimal(NAN), "NaN");
    assert_string_equal(decimal(-INFINITY), "-Inf");
}

static void options_read_back_what_they_print(void **state) {
    (void)state;
    spx_run_params run = spx_run_defaults(), again = run;
    const spx_option *scale;
    void *values;
    assert_ok(spx_option_find((spx_settings[]){{spx_run_options(), &run}, {0}}, "scale", &scale,
                              &values));
    uint64_t random = 5;
    for (int i = 0; i < 1000; i++) {
        char text[SPX_OPTION_TEXT_SIZE];
        run.scale = i ? exp(5 * random_normal(&random)) : NAN;
        spx_option_format(scale, &run, text);
        assert_ok(spx_option_parse(scale, text, &again));
        assert_close(again.scale, run.scale, 0);
    }
    assert_fails(spx_option_parse(scale, "1,5", &again), SPX_ERROR_ARGUMENT, "decimal point");
    assert_close(again.scale, run.scale, 0);
}

static void only_printable_utf8_is_kept(void **state) {
    (void)state;
    char good[] = "\xc2\xb5m \xe6\x97\xa5 \xf0\x9f\x94\xac\t\n";
    char bad[] = "a\xb5 \xc0\x80 \xed\xa0\x80 \x1b \xe6\x97";
    assert_true(make_printable(good));
    assert_false(make_printable(bad));
    assert_string_equal(bad, "a? ?? ??? ? ??");
}

enum { INDICES = 1000, WORKERS = 5 };

typedef struct tally {
    atomic_int calls[INDICES], inside[WORKERS], clashes;
} tally;

static void count_call(const void *context, int index, int worker) {
    tally *self = (tally *)context;
    self->clashes += ++self->inside[worker] != 1;
    self->calls[index]++;
    self->inside[worker]--;
}

static void the_pool_runs_each_index_once(void **state) {
    (void)state;
    static tally seen;
    pool *threads;
    assert_ok(pool_create(WORKERS, &threads));
    for (int count = 0; count <= INDICES; count += 10)
        pool_for(threads, count, count_call, &seen);
    pool_destroy(threads);
    for (int i = 0; i < INDICES; i++)
        assert_int_equal(seen.calls[i], (INDICES - i + 9) / 10);
    assert_int_equal(seen.clashes, 0);
}

static void the_host_has_one_copy_and_no_programs(void **state) {
    (void)state;
    spx_array *array;
    spx_program *program;
    void *host, *handle;
    assert_ok(spx_array_create(tested_device, 100, &array));
    assert_ok(spx_array_host(array, SPX_READ_WRITE, &host));
    assert_ok(spx_array_device(array, SPX_READ, &handle));
    assert_ptr_equal(host, handle);
    assert_int_equal(((char *)host)[99] + (int)spx_array_transfers(array).uploads, 0);
    spx_array_destroy(&array);
    assert_fails(spx_program_from_source(tested_device, "", NULL, &program), SPX_ERROR_UNSUPPORTED,
                 "cuda or opencl");
}

static void selectors_work_in_the_call_and_the_variable(void **state) {
    (void)state;
    spx_device *device;
    setenv("SUBPIX_DEVICE", "CPU:0", 1);
    assert_ok(spx_device_open(NULL, &device));
    assert_string_equal(spx_device_describe(device)->selector, "cpu");
    spx_device_close(&device);
    assert_fails(spx_device_open("gpu", &device), SPX_ERROR_ARGUMENT, "not a device");
    assert_fails(spx_device_open("cpu:1", &device), SPX_ERROR_NO_DEVICE, "cpu (");
    assert_fails(spx_device_adopt("cpu", NULL, &device), SPX_ERROR_ARGUMENT, "no stream");
    assert_null(device);
}

/* Writes a file in the folder, and makes the folders that lead to it. */
static void put_file(const char *folder, const char *name, const char *text) {
    char path[256];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    for (char *slash = path + strlen(folder); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    if (!file)
        fail_at(__FILE__, __LINE__, path);
    fputs(text, file);
    fclose(file);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void the_lowest_memory_limit_of_a_cgroup_and_its_parents_counts(void **state) {
    (void)state;
    static const char *const files[][2] = {
        {"job/memory.max", "8589934592\n"},
        {"job/step/memory.max", "max\n"},
        {"job/step/small/memory.max", "4096\n"},
        {"job/step/large/memory.max", "17179869184\n"},
        {"free/memory.max", "max\n"},
        {"a:b c/memory.max", "5000\n"},
        {"memory/memory.limit_in_bytes", "7000\n"},
        {"memory/job/memory.limit_in_bytes", "6000\n"},
        {"memory/job/step/memory.limit_in_bytes", "9223372036854771712\n"},
        {"cpu,memory/job/memory.limit_in_bytes", "3000\n"},
    };
    static const struct {
        const char *membership;
        uint64_t limit;
    } cases[] = {
        {"0::/job/step\n", 8589934592},
        {"0::/job/step/small\n", 4096},
        {"0::/job/step/large\n", 8589934592},
        {"0::/free\n", UINT64_MAX},
        {"0::/\n", UINT64_MAX},
        {"0::/a:b c\n", 5000},
        {"5:cpu:/free\n4:memory:/job/step\n0::/free\n", 6000},
        {"4:memory:/docker/not-mounted\n", 7000},
        {"4:cpu,memory:/job\n", 3000},
        {"5:cpu:/job\nnonsense\n", UINT64_MAX},
    };
    char folder[] = "cgroups-XXXXXX", membership[64];
    assert_non_null(mkdtemp(folder));
    snprintf(membership, sizeof membership, "%s/membership", folder);
    assert_int_equal(cgroup_memory_limit(membership, folder), UINT64_MAX);
    for (int i = 0; i < LENGTH(files); i++)
        put_file(folder, files[i][0], files[i][1]);
    for (int i = 0; i < LENGTH(cases); i++) {
        put_file(folder, "membership", cases[i].membership);
        assert_int_equal(cgroup_memory_limit(membership, folder), cases[i].limit);
    }
    put_file(folder, "membership", "0::/\n"); /* a container sees its own group as the root */
    put_file(folder, "memory.max", "2000\n");
    assert_int_equal(cgroup_memory_limit(membership, folder), 2000);
    assert_int_equal(nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

static void packed_pixels_are_laid_out_as_the_standards_say(void **state) {
    (void)state;
    const uint8_t bytes[] = {0x12, 0x34, 0x56, 0x78, 0x09};
    uint16_t pixels[4] = {0};
    unpack_pixels(find_camera_format("Mono12Packed", 0)->packing, bytes, 3, pixels);
    assert_memory_equal(pixels, ((uint16_t[]){0x124, 0x563, 0x789, 0}), sizeof pixels);
    unpack_pixels(find_camera_format("Mono12p", 0)->packing, bytes, 3, pixels);
    assert_memory_equal(pixels, ((uint16_t[]){0x412, 0x563, 0x978, 0}), sizeof pixels);
}

static void frame_numbers_wrap_but_do_not_go_back(void **state) {
    (void)state;
    static const uint64_t cases[][3] = {{7, 8, 1},     {65535, 1, 1},     {65535, 0, 1},
                                        {65534, 2, 3}, {65535, 65536, 1}, {900, 1, 0},
                                        {70000, 1, 0}, {5, 5, 0}};
    for (int i = 0; i < LENGTH(cases); i++)
        assert_int_equal(frames_between(cases[i][0], cases[i][1]), cases[i][2]);
}

int main(int count, char **words) {
    open_tested_device(count, words);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decimals_are_those_of_printf),
        cmocka_unit_test(options_read_back_what_they_print),
        cmocka_unit_test(only_printable_utf8_is_kept),
        cmocka_unit_test(packed_pixels_are_laid_out_as_the_standards_say),
        cmocka_unit_test(frame_numbers_wrap_but_do_not_go_back),
        cmocka_unit_test(the_pool_runs_each_index_once),
        cmocka_unit_test(the_host_has_one_copy_and_no_programs),
        cmocka_unit_test(selectors_work_in_the_call_and_the_variable),
        cmocka_unit_test(the_lowest_memory_limit_of_a_cgroup_and_its_parents_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
