#include "device/nvrtc.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/cuda_api.h"
#include "device/runtime.h"

enum { MAX_OPTIONS = 128, MOST_COMPILERS = 8, MOST_ARCHITECTURES = 64 };

#define POINTER(name, optional, parameters) nvrtcResult(*name) parameters;
typedef struct nvrtc_api {
    NVRTC_FUNCTIONS(POINTER)
} nvrtc_api;

/* One of the NVRTCs that may be installed. */
typedef struct compiler {
    runtime library;
    nvrtc_api api;
    runtime_symbol symbols[sizeof(nvrtc_api) / sizeof(void *) + 1];
} compiler;

static const char VARIABLE[] = "SUBPIX_NVRTC_RUNTIME";
static const char USUAL_LIBRARIES[] = "libnvrtc.so:libnvrtc.so.13:libnvrtc.so.12:libnvrtc.so.11.2:"
                                      "/usr/local/cuda/lib64/libnvrtc.so";

static compiler compilers[MOST_COMPILERS];
static int compiler_count;

static void list_compilers(void) {
    static char names[MOST_COMPILERS * PATH_MAX];
    const char *given = getenv(VARIABLE);
    const bool is_single = given && *given && !strchr(given, ':');
    snprintf(names, sizeof names, "%s", given && *given ? given : USUAL_LIBRARIES);
    for (char *rest = names; rest && compiler_count < MOST_COMPILERS; compiler_count++) {
        compiler *own = &compilers[compiler_count];
        const char *name = strsep(&rest, ":");
#define SYMBOL(name, optional, parameters) {#name, &own->api.name, optional},
        *own = (compiler){.library = {.title = "CUDA's compiler NVRTC",
                                      .variable = is_single ? VARIABLE : NULL,
                                      .libraries = {name},
                                      .symbols = own->symbols,
                                      .lock = PTHREAD_MUTEX_INITIALIZER},
                          .symbols = {NVRTC_FUNCTIONS(SYMBOL)}};
    }
}

/* What a compiler can do for a card. */
typedef struct offer {
    const nvrtc_api *api;
    int major, minor;
    int oldest;       /* of the architectures that it knows */
    int architecture; /* the newest of them that the card can run, or 0 */
    int rank;
} offer;

/* A driver loads only what a compiler of its own major version, or an earlier one, has made. */
enum { IS_FOUND = 1, IS_EXACT = 2, SUITS_DRIVER = 4, SUITS_CARD = 8, BEST_RANK = 15 };

static offer offer_of(const nvrtc_api *api, nvrtc_target target) {
    offer own = {api, .oldest = INT_MAX};
    int count = 0, known[MOST_ARCHITECTURES];
    api->nvrtcVersion(&own.major, &own.minor);
    if (api->nvrtcGetNumSupportedArchs(&count) != NVRTC_SUCCESS || count > MOST_ARCHITECTURES ||
        api->nvrtcGetSupportedArchs(known) != NVRTC_SUCCESS)
        count = 0;
    for (int i = 0; i < count; i++) {
        own.oldest = MIN(own.oldest, known[i]);
        if (known[i] <= target.architecture)
            own.architecture = MAX(own.architecture, known[i]);
    }
    own.rank = IS_FOUND | (own.architecture == target.architecture ? IS_EXACT : 0) |
               (own.major <= target.driver_version / 1000 ? SUITS_DRIVER : 0) |
               (own.architecture ? SUITS_CARD : 0);
    return own;
}

/* If none loads, the message is that of one which is broken, or else of the first. */
static spx_status choose_compiler(nvrtc_target target, offer *best) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, list_compilers);
    compiler *blamed = compilers;
    *best = (offer){0};
    for (compiler *own = compilers; own < compilers + compiler_count && best->rank < BEST_RANK;
         own++) {
        const spx_status status = runtime_load(&own->library);
        const offer next = status == SPX_OK ? offer_of(&own->api, target) : (offer){0};
        *best = next.rank > best->rank ? next : *best;
        blamed = status == SPX_ERROR_DEVICE ? own : blamed;
    }
    if (!best->api) {
        runtime_load(&blamed->library);
        return FAIL(SPX_ERROR_UNSUPPORTED, "%s; give its path in %s, or use opencl",
                    spx_last_error(), VARIABLE);
    }
    if (!best->architecture)
        return FAIL(SPX_ERROR_UNSUPPORTED,
                    "NVRTC %d.%d compiles for sm_%d and later, and the card is sm_%d; install the "
                    "NVRTC and cuFFT of an earlier CUDA, or use opencl",
                    best->major, best->minor, best->oldest, target.architecture);
    return SPX_OK;
}

static spx_status fail_with_log(const nvrtc_api *api, nvrtcProgram program, nvrtcResult result) {
    size_t size = 0;
    api->nvrtcGetProgramLogSize(program, &size);
    char *log = calloc(1, size + 1);
    if (!log)
        return OUT_OF_MEMORY();
    api->nvrtcGetProgramLog(program, log);
    spx_set_error("the program does not compile: NVRTC error %d\n%s", (int)result, log);
    free(log);
    return SPX_ERROR_BUILD;
}

/* Splits `options` in place. */
static spx_status compile(const nvrtc_api *api, nvrtcProgram program, char *options, bool is_exact,
                          blob *code) {
    const char *words[MAX_OPTIONS];
    int count = 0;
    for (char *word; (word = strsep(&options, " \t\n"));) {
        if (count == MAX_OPTIONS)
            return FAIL(SPX_ERROR_ARGUMENT, "a program takes at most %d options", MAX_OPTIONS - 1);
        if (*word)
            words[count++] = word;
    }
    nvrtcResult result = api->nvrtcCompileProgram(program, count, words);
    if (result == NVRTC_SUCCESS)
        result = (is_exact ? api->nvrtcGetCUBINSize : api->nvrtcGetPTXSize)(program, &code->size);
    if (result != NVRTC_SUCCESS)
        return fail_with_log(api, program, result);
    code->data = calloc(1, code->size + 1);
    if (!code->data)
        return OUT_OF_MEMORY();
    result = (is_exact ? api->nvrtcGetCUBIN : api->nvrtcGetPTX)(program, code->data);
    return result == NVRTC_SUCCESS ? SPX_OK : fail_with_log(api, program, result);
}

spx_status nvrtc_compile(const char *source, const char *options, nvrtc_target target, blob *code) {
    offer best;
    TRY(choose_compiler(target, &best));
    const nvrtc_api *api = best.api;
    const bool is_exact = best.rank & IS_EXACT;
    char *all;
    if (asprintf(&all, "--gpu-architecture=%s_%d %s", is_exact ? "sm" : "compute",
                 best.architecture, options) < 0)
        return OUT_OF_MEMORY();
    nvrtcProgram program;
    spx_status status;
    if (api->nvrtcCreateProgram(&program, source, "program", 0, NULL, NULL) == NVRTC_SUCCESS) {
        status = compile(api, program, all, is_exact, code);
        api->nvrtcDestroyProgram(&program);
    } else {
        status = FAIL(SPX_ERROR_BUILD, "NVRTC does not accept the program");
    }
    free(all);
    return status;
}
