/* A CUDA driver and NVRTC with one device, or two, that fail where they are told to. They run no
 * kernel, so every result is NaN with all its flags set. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

#include "device/cuda_api.h"
#include "stand_in.h"

static const char LOG[] = "a warning\nprogram(7): error: a planted line\n1 error";

/* The device is sm_88. A copy of this library that is named sm_NN.so knows that one instead. */
static int known_architecture(void) {
    Dl_info own;
    const char *name = dladdr(LOG, &own) ? strstr(own.dli_fname, "/sm_") : NULL;
    return name ? (int)strtol(name + strlen("/sm_"), NULL, 10) : 88;
}

static void succeed_as_compiler(const char *name, void *first, void *second) {
    if (strcmp(name, "nvrtcGetCUBINSize") == 0 || strcmp(name, "nvrtcGetPTXSize") == 0)
        *(size_t *)second = 16;
    else if (strcmp(name, "nvrtcGetNumSupportedArchs") == 0)
        *(int *)first = 1;
    else if (strcmp(name, "nvrtcGetSupportedArchs") == 0)
        *(int *)first = known_architecture();
    else if (strcmp(name, "nvrtcGetProgramLogSize") == 0)
        *(size_t *)second = sizeof LOG;
    else if (strcmp(name, "nvrtcGetProgramLog") == 0)
        memcpy(second, LOG, sizeof LOG);
}

static void succeed(const char *name, void *first, void *second) {
    static const char *const handle_makers =
        "cuDevicePrimaryCtxRetain cuStreamCreate cuEventCreate cuMemAlloc_v2 cuModuleLoadData "
        "cuModuleGetFunction cuGraphCreate cuGraphInstantiateWithFlags nvrtcCreateProgram";
    static char handles[1 << 16]; /* only their addresses matter, which should differ */
    static atomic_uint made;
    if (strstr(handle_makers, name))
        *(void **)first = &handles[made++ % sizeof handles];
    else if (strcmp(name, "cuMemHostAlloc") == 0)
        *(void **)first = memset(malloc((size_t)second), 0xff, (size_t)second);
    else if (strcmp(name, "cuMemFreeHost") == 0)
        free(first);
    else if (strcmp(name, "cuGetErrorString") == 0)
        *(const char **)second = "a planted fault";
    else if (strcmp(name, "cuDeviceGetName") == 0)
        snprintf(first, 32, "Stand-in RTX 4090");
    else if (strcmp(name, "cuDeviceTotalMem_v2") == 0)
        *(size_t *)first = (size_t)1 << 30;
    else if (strcmp(name, "cuDeviceGetAttribute") == 0)
        *(int *)first =
            (int)(intptr_t)second == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK ? 49152 : 8;
    else if (strcmp(name, "cuDeviceGetCount") == 0)
        *(int *)first = getenv("STAND_IN_TWO_GPUS") ? 2 : 1;
    else if (strcmp(name, "cuDriverGetVersion") == 0)
        *(int *)first = 1;
    else
        succeed_as_compiler(name, first, second);
}

/* Arguments past the second are never looked at, so one signature serves all. */
static int answer(const char *name, void *first, void *second) {
    const int code = strcmp(name, "cuFuncGetParamInfo") == 0 ? 801 : fault_in(name);
    if (code == 0)
        succeed(name, first, second);
    return code;
}

#define DEFINE(name, optional, parameters)                                                         \
    EXPORTED int name(void *first, void *second) {                                                 \
        return answer(#name, first, second);                                                       \
    }
CUDA_FUNCTIONS(DEFINE)
NVRTC_FUNCTIONS(DEFINE)
