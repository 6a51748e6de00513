/* Arrays, users' programs and adopted streams, on CUDA or OpenCL. The second argument is a SPIR
 * module, if the build could make one. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/array.h"
#include "support.h"

enum { COUNT = 256, BYTES = COUNT * sizeof(float), SIDE = 128 };

static const char source[] =
    "SPX_KERNEL void add(SPX_GLOBAL float *values, float amount) {\n"
    "    values[spx_global_id(0)] += amount * FACTOR;\n"
    "}\n"
    "SPX_KERNEL void sum(SPX_GLOBAL const float *values, int count, SPX_GLOBAL float *total) {\n"
    "    SPX_SHARED float parts[32];\n"
    "    parts[spx_local_id(0)] = 0;\n"
    "    for (int i = spx_local_id(0); i < count; i += spx_local_size(0))\n"
    "        parts[spx_local_id(0)] += values[i];\n"
    "    spx_barrier();\n"
    "    if (spx_local_id(0) == 0) {\n"
    "        *total = 0;\n"
    "        for (int i = 0; i < 32; i++)\n"
    "            *total += parts[i];\n"
    "    }\n"
    "}\n";

static const char *spir_path;

static spx_program *build(spx_device *device) {
    spx_program *program;
    assert_ok(spx_program_from_source(device, source, "-DFACTOR=1  -DUNUSED", &program));
    return program;
}

static void add(spx_program *program, spx_array *array, float amount) {
    const spx_argument arguments[] = {{array, SPX_READ_WRITE},
                                      {.value = &amount, .size = sizeof amount}};
    assert_ok(spx_program_launch(program, "add", (spx_grid){{COUNT / 64}, {64}}, arguments, 2));
}

static float *on_host(spx_array *array, spx_access access) {
    void *values;
    assert_ok(spx_array_host(array, access, &values));
    return values;
}

static void assert_all(spx_array *array, float wanted) {
    const float *values = on_host(array, SPX_READ);
    for (int i = 0; i < COUNT; i++)
        assert_close(values[i], wanted, 0);
}

static void assert_transfers(const spx_array *array, uint64_t uploads, uint64_t downloads) {
    assert_int_equal(spx_array_transfers(array).uploads, uploads);
    assert_int_equal(spx_array_transfers(array).downloads, downloads);
}

/* Destroys the program. */
static void assert_adds(spx_program *program) {
    spx_array *array;
    assert_ok(spx_array_create(tested_device, BYTES, &array));
    add(program, array, 2.5F);
    spx_program_destroy(&program);
    assert_all(array, 2.5F);
    spx_array_destroy(&array);
}

static void skip_without(unsigned ability, const char *name) {
    if (!(spx_device_describe(tested_device)->abilities & ability)) {
        print_message("%s is untested: this device lacks it\n", name);
        skip();
    }
}

static void an_array_transfers_only_what_is_stale(void **state) {
    (void)state;
    spx_program *program = build(tested_device);
    spx_array *array;
    void *handle;
    assert_ok(spx_array_create(tested_device, BYTES, &array));
    add(program, array, 1);
    add(program, array, 2);
    assert_transfers(array, 0, 0);
    assert_all(array, 3);
    assert_all(array, 3);
    assert_ok(spx_array_device(array, SPX_READ, &handle));
    assert_transfers(array, 0, 1);
    add(program, array, 1);
    memset(on_host(array, SPX_OVERWRITE), 0, BYTES);
    assert_transfers(array, 0, 1);
    add(program, array, 5);
    assert_all(array, 5);
    assert_transfers(array, 1, 2);
    spx_array_destroy(&array);
    spx_program_destroy(&program);
}

static void wrapped_memory_stays_the_callers(void **state) {
    (void)state;
    spx_program *program = build(tested_device);
    float mine[COUNT] = {0};
    spx_array *owner, *wrapper;
    void *handle;
    assert_ok(spx_array_wrap_host(tested_device, mine, BYTES, &owner));
    assert_ok(spx_array_device(owner, SPX_READ_WRITE, &handle));
    assert_ok(spx_array_wrap_device(tested_device, handle, BYTES, &wrapper));
    add(program, wrapper, 4);
    assert_all(wrapper, 4);
    spx_array_destroy(&wrapper);
    assert_close(mine[9], 0, 0);
    add(program, owner, 1);
    assert_ptr_equal(on_host(owner, SPX_READ), mine);
    spx_array_destroy(&owner);
    assert_close(mine[9], 5, 0);
    spx_program_destroy(&program);
}

static void arrays_exchange_their_memory(void **state) {
    (void)state;
    spx_program *program = build(tested_device);
    spx_array *result, *spare, *wrapper;
    assert_ok(spx_array_create(tested_device, BYTES, &result));
    assert_ok(spx_array_create(tested_device, BYTES, &spare));
    add(program, result, 3);
    const void *values = on_host(result, SPX_READ);
    assert_ok(spx_array_exchange(result, spare));
    add(program, result, 1);
    assert_ptr_equal(on_host(spare, SPX_READ), values);
    assert_all(spare, 3);
    assert_all(result, 1);
    assert_ok(spx_array_wrap_host(tested_device, (float[COUNT]){0}, BYTES, &wrapper));
    assert_fails(spx_array_exchange(result, wrapper), SPX_ERROR_ARGUMENT, "");
    spx_array_destroy(&wrapper);
    spx_array_destroy(&spare);
    spx_array_destroy(&result);
    spx_program_destroy(&program);
}

static void a_plan_feeds_a_kernel_without_a_transfer(void **state) {
    (void)state;
    const spx_synth_piv_params flow = uniform_flow(SIDE, SIDE, 2.25, -1);
    test_pair pair = make_pair(&flow, SPX_U8);
    spx_piv_params params = spx_piv_defaults();
    params.leave_on_device = 1;
    spx_program *program = build(tested_device);
    spx_piv *piv;
    spx_array *total;
    spx_piv_field fields[2];
    assert_ok(spx_piv_create(tested_device, SIDE, SIDE, SPX_U8, &params, &piv));
    assert_ok(spx_array_create(tested_device, sizeof(float), &total));
    assert_ok(spx_piv_run(piv, &pair.first, &pair.second, &fields[0]));
    assert_ok(spx_piv_first_pass(piv, &fields[1]));
    for (int i = 0; i < 2; i++) {
        const int count = fields[i].columns * fields[i].rows;
        const spx_argument arguments[] = {{fields[i].array, SPX_READ},
                                          {.value = &count, .size = sizeof count},
                                          {total, SPX_OVERWRITE}};
        assert_ok(spx_program_launch(program, "sum", (spx_grid){{1}, {32}}, arguments, 3));
        assert_close(*on_host(total, SPX_READ) / (float)count, 2.25, 0.05);
        assert_null(fields[i].u);
        assert_transfers(fields[i].array, 0, 0);
        assert_close(on_host(fields[i].array, SPX_READ)[SPX_PIV_V * count + 4], -1, 0.1);
    }
    spx_array_destroy(&total);
    spx_piv_destroy(&piv);
    spx_program_destroy(&program);
    free_pair(&pair);
}

static void shared_memory_has_one_address(void **state) {
    (void)state;
    spx_array *array;
    if (!(spx_device_describe(tested_device)->abilities & SPX_CAN_SHARE_MEMORY))
        assert_fails(spx_array_create_shared(tested_device, BYTES, &array), SPX_ERROR_UNSUPPORTED,
                     "shared");
    skip_without(SPX_CAN_SHARE_MEMORY, "shared virtual memory");
    spx_program *program = build(tested_device);
    void *handle;
    assert_ok(spx_array_create_shared(tested_device, BYTES, &array));
    add(program, array, 1);
    assert_all(array, 1);
    on_host(array, SPX_READ_WRITE)[7] = 10;
    add(program, array, 1);
    assert_ok(spx_array_device(array, SPX_READ, &handle));
    assert_ptr_equal(on_host(array, SPX_READ), handle);
    assert_close(on_host(array, SPX_READ)[7], 11, 0);
    assert_transfers(array, 0, 0);
    spx_array_destroy(&array);
    spx_program_destroy(&program);
}

static void a_binary_loads_again(void **state) {
    (void)state;
    spx_program *program = build(tested_device), *loaded;
    const void *binary;
    size_t bytes;
    assert_ok(spx_program_binary(program, &binary, &bytes));
    assert_ok(spx_program_from_binary(tested_device, binary, bytes, &loaded));
    spx_program_destroy(&program);
    assert_adds(loaded);
    assert_fails(spx_program_from_binary(tested_device, source, sizeof source, &loaded),
                 SPX_ERROR_BUILD, "");
    assert_null(loaded);
}

static void spir_runs(void **state) {
    (void)state;
    static char module[1 << 16];
    spx_program *program;
    assert_fails(spx_program_from_spir(tested_device, source, sizeof source, &program),
                 SPX_ERROR_ARGUMENT, "neither");
    skip_without(SPX_CAN_LOAD_SPIR, "SPIR");
    FILE *stream = spir_path ? fopen(spir_path, "rb") : NULL;
    if (!stream) {
        print_message("SPIR is untested: there is no module from clang\n");
        skip();
        return;
    }
    const size_t bytes = fread(module, 1, sizeof module, stream);
    fclose(stream);
    assert_ok(spx_program_from_spir(tested_device, module, bytes, &program));
    assert_adds(program);
}

/* The smallest module with a kernel: void none(void) {}. */
static void spirv_runs(void **state) {
    (void)state;
    static const uint32_t module[] = {
        0x07230203, 0x10000, 0, 5,          0, /* header */
        0x20011,    4,                         /* OpCapability Addresses */
        0x20011,    6,                         /* OpCapability Kernel */
        0x3000e,    2,       2,                /* OpMemoryModel Physical64 OpenCL */
        0x5000f,    6,       3, 0x656e6f6e, 0, /* OpEntryPoint Kernel %3 "none" */
        0x20013,    1,                         /* %1 = OpTypeVoid */
        0x30021,    2,       1,                /* %2 = OpTypeFunction %1 */
        0x50036,    1,       3, 0,          2, /* %3 = OpFunction %1 None %2 */
        0x200f8,    4,                         /* %4 = OpLabel */
        0x100fd,    0x10038,                   /* OpReturn, OpFunctionEnd */
    };
    spx_program *program;
    const spx_status status = spx_program_from_spir(tested_device, module, sizeof module, &program);
    if (!(spx_device_describe(tested_device)->abilities & SPX_CAN_LOAD_SPIRV))
        assert_fails(status, SPX_ERROR_UNSUPPORTED, "SPIR-V");
    skip_without(SPX_CAN_LOAD_SPIRV, "SPIR-V");
    assert_ok(status);
    assert_ok(spx_program_launch(program, "none", (spx_grid){{1}}, NULL, 0));
    assert_ok(spx_device_finish(tested_device));
    spx_program_destroy(&program);
}

static void a_failed_build_returns_the_log(void **state) {
    (void)state;
    spx_program *program;
    assert_fails(spx_program_from_source(tested_device, source, NULL, &program), SPX_ERROR_BUILD,
                 "FACTOR");
    const char *note = strstr(spx_last_error(), "\nTake ");
    const long line = 2 + (note ? strtol(note + strlen("\nTake "), NULL, 10) : 0);
    char place[32];
    snprintf(place, sizeof place, tested_backend_is("cuda") ? "(%ld)" : ":%ld:", line);
    assert_non_null(strstr(spx_last_error(), place));
    assert_null(program);
}

static void a_wrong_launch_is_refused_and_loses_nothing(void **state) {
    (void)state;
    spx_program *program = build(tested_device);
    float mine[COUNT] = {8};
    spx_array *array;
    const double wide = 1;
    const spx_grid grid = {{1}, {64}};
    assert_ok(spx_array_wrap_host(tested_device, mine, BYTES, &array));
    const spx_argument arguments[] = {{array, SPX_OVERWRITE},
                                      {.value = &wide, .size = sizeof wide}};
    assert_fails(spx_program_launch(program, "subtract", grid, arguments, 2), SPX_ERROR_ARGUMENT,
                 "subtract");
    assert_fails(spx_program_launch(program, "add", grid, arguments, 1), SPX_ERROR_ARGUMENT,
                 "2 arguments");
    assert_fails(spx_program_launch(program, "add", grid, arguments, 2), SPX_ERROR_ARGUMENT,
                 "argument");
    assert_close(on_host(array, SPX_READ)[0], 8, 0);
    spx_array_destroy(&array);
    spx_program_destroy(&program);
    assert_fails(spx_array_create(tested_device, (size_t)1 << 46, &array), SPX_ERROR_MEMORY, "");
}

/* The stream is one that the tested device's back end makes, as a caller's would be. */
static void an_adopted_stream_runs_plans_and_survives(void **state) {
    (void)state;
    const backend *driver = tested_device->backend;
    const spx_synth_piv_params flow = uniform_flow(SIDE, SIDE, 2.25, -1);
    test_pair pair = make_pair(&flow, SPX_U8);
    device_stream *stream;
    spx_device *adopted;
    spx_array *mine, *wrapper;
    spx_piv *piv;
    spx_piv_field field;
    assert_ok(driver->stream_create(tested_device, &stream));
    assert_ok(spx_array_create(tested_device, BYTES, &mine));
    assert_ok(spx_device_finish(tested_device));

    assert_ok(spx_device_adopt(driver->name, stream, &adopted));
    assert_string_equal(spx_device_describe(adopted)->selector, tested_device->info.selector);
    assert_ok(spx_piv_create(adopted, SIDE, SIDE, SPX_U8, NULL, &piv));
    assert_ok(spx_piv_run(piv, &pair.first, &pair.second, &field));
    assert_close(field.u[10], 2.25, 0.1);
    spx_program *program = build(adopted);
    assert_ok(spx_array_wrap_device(adopted, mine->memory.handle, BYTES, &wrapper));
    add(program, wrapper, 6);
    float seen[COUNT] = {
        0}; /* the kernel is on the caller's stream, so the caller's copy follows it */
    assert_ok(driver->download(tested_device, stream, mine->memory, BYTES, seen));
    spx_array_destroy(&wrapper);
    spx_program_destroy(&program);
    spx_piv_destroy(&piv);
    spx_device_close(&adopted);

    assert_ok(driver->download(tested_device, stream, mine->memory, sizeof(float), seen));
    assert_ok(driver->finish(tested_device, stream));
    assert_true(seen[0] == 6 && seen[COUNT - 1] == 6);
    driver->stream_destroy(tested_device, stream);
    spx_array_destroy(&mine);
    free_pair(&pair);
}

static void a_changed_include_is_compiled_again(void **state) {
    (void)state;
    char path[] = "/tmp/subpix-include-XXXXXX", including[128];
    FILE *header = fdopen(mkstemp(path), "w");
    snprintf(including, sizeof including, "#include \"%s\"\nSPX_KERNEL void idle(int unused) {}\n",
             path);
    spx_program *program;
    assert_ok(spx_program_from_source(tested_device, including, NULL, &program));
    spx_program_destroy(&program);
    fputs("#error it has changed\n", header);
    fclose(header);
    const spx_status status = spx_program_from_source(tested_device, including, NULL, &program);
    remove(path);
    assert_fails(status, SPX_ERROR_BUILD, "it has changed");
}

int main(int count, char **words) {
    open_tested_device(count, words);
    spir_path = count > 2 ? words[2] : NULL;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_array_transfers_only_what_is_stale),
        cmocka_unit_test(arrays_exchange_their_memory),
        cmocka_unit_test(wrapped_memory_stays_the_callers),
        cmocka_unit_test(a_plan_feeds_a_kernel_without_a_transfer),
        cmocka_unit_test(shared_memory_has_one_address),
        cmocka_unit_test(a_binary_loads_again),
        cmocka_unit_test(spir_runs),
        cmocka_unit_test(spirv_runs),
        cmocka_unit_test(a_failed_build_returns_the_log),
        cmocka_unit_test(a_changed_include_is_compiled_again),
        cmocka_unit_test(a_wrong_launch_is_refused_and_loses_nothing),
        cmocka_unit_test(an_adopted_stream_runs_plans_and_survives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
