#include "device/nvrtc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/cuda_api.h"
#include "device/runtime.h"

enum { MAX_OPTIONS = 128 };

#define POINTER(name, optional, parameters) nvrtcResult(*name) parameters;
static struct { NVRTC_FUNCTIONS(POINTER) } api;

#define SYMBOL(name, optional, parameters) {#name, &api.name, optional},
static const runtime_symbol symbols[] = {NVRTC_FUNCTIONS(SYMBOL){0}};

static runtime nvrtc = {
    .title = "CUDA's compiler NVRTC",
    .variable = "SUBPIX_NVRTC_RUNTIME",
    .libraries = {"libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2",
                  "/usr/local/cuda/lib64/libnvrtc.so"},
    .symbols = symbols,
    .lock = PTHREAD_MUTEX_INITIALIZER,
};

static spx_status fail_with_log(nvrtcProgram program, nvrtcResult result) {
    size_t size = 0;
    api.nvrtcGetProgramLogSize(program, &size);
    char *log = calloc(1, size + 1);
    if (!log)
        return OUT_OF_MEMORY();
    api.nvrtcGetProgramLog(program, log);
    spx_set_error("the program does not compile: NVRTC error %d\n%s", (int)result, log);
    free(log);
    return SPX_ERROR_BUILD;
}

/* Splits `options` in place. */
static spx_status compile(nvrtcProgram program, char *options, blob *cubin) {
    const char *words[MAX_OPTIONS];
    int count = 0;
    for (char *word; (word = strsep(&options, " \t\n"));) {
        if (count == MAX_OPTIONS)
            return FAIL(SPX_ERROR_ARGUMENT, "a program takes at most %d options", MAX_OPTIONS - 1);
        if (*word)
            words[count++] = word;
    }
    nvrtcResult result = api.nvrtcCompileProgram(program, count, words);
    if (result == NVRTC_SUCCESS)
        result = api.nvrtcGetCUBINSize(program, &cubin->size);
    if (result != NVRTC_SUCCESS)
        return fail_with_log(program, result);
    cubin->data = calloc(1, cubin->size + 1);
    if (!cubin->data)
        return OUT_OF_MEMORY();
    result = api.nvrtcGetCUBIN(program, cubin->data);
    return result == NVRTC_SUCCESS ? SPX_OK : fail_with_log(program, result);
}

spx_status nvrtc_compile(const char *source, const char *options, int architecture, blob *cubin) {
    if (runtime_load(&nvrtc) != SPX_OK)
        return FAIL(SPX_ERROR_UNSUPPORTED, "%s; give its path in %s, or use opencl",
                    spx_last_error(), nvrtc.variable);
    char *all;
    if (asprintf(&all, "--gpu-architecture=sm_%d %s", architecture, options) < 0)
        return OUT_OF_MEMORY();
    nvrtcProgram program;
    spx_status status;
    if (api.nvrtcCreateProgram(&program, source, "program", 0, NULL, NULL) == NVRTC_SUCCESS) {
        status = compile(program, all, cubin);
        api.nvrtcDestroyProgram(&program);
    } else {
        status = FAIL(SPX_ERROR_BUILD, "NVRTC does not accept the program");
    }
    free(all);
    return status;
}
