/* The real OpenCL, which calls every device a GPU and fails where it is told to.
 * STAND_IN_LOCAL_MEMORY and STAND_IN_DRIVER change what a device reports. */
#include <dlfcn.h>
#include <stdio.h>

#include "device/opencl_api.h"
#include "stand_in.h"

/* Every argument of these functions fits a word, so one signature forwards them all. */
typedef void *word;
#define PARAMETERS                                                                                 \
    word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k,        \
        word l, word m, word n
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m, n

/* Where a function that returns an object puts its error code, or -1. */
static int code_place(const char *name) {
    static const struct {
        const char *name;
        int place;
    } makers[] = {{"clCreateContext", 5},
                  {"clCreateCommandQueue", 3},
                  {"clCreateBuffer", 4},
                  {"clEnqueueMapBuffer", 9},
                  {"clCreateProgramWithSource", 4},
                  {"clCreateProgramWithBinary", 6},
                  {"clCreateKernel", 2}};
    for (int i = 0; i < LENGTH(makers); i++)
        if (strcmp(name, makers[i].name) == 0)
            return makers[i].place;
    return -1;
}

static void disguise(cl_device_info property, size_t capacity, void *value) {
    const char *local = getenv("STAND_IN_LOCAL_MEMORY"), *driver = getenv("STAND_IN_DRIVER");
    if (property == CL_DEVICE_TYPE)
        *(cl_device_type *)value = CL_DEVICE_TYPE_GPU;
    else if (property == CL_DEVICE_LOCAL_MEM_SIZE)
        *(cl_ulong *)value = local ? strtoull(local, NULL, 10) : 32768;
    else if (property == CL_DRIVER_VERSION && driver)
        snprintf(value, capacity, "%s", driver);
}

static intptr_t forward(const char *name, PARAMETERS) {
    const word arguments[] = {ARGUMENTS};
    const int code = fault_in(name), place = code_place(name);
    if (code && place >= 0)
        *(cl_int *)arguments[place] = code;
    if (code)
        return place >= 0 ? 0 : code;
    intptr_t (*real)(PARAMETERS);
    void *address = dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), name);
    memcpy(&real, &address, sizeof real);
    const intptr_t result = real(ARGUMENTS);
    if (strcmp(name, "clGetDeviceInfo") == 0 && d)
        disguise((cl_device_info)(uintptr_t)b, (size_t)c, d);
    return result;
}

#define DEFINE(name, optional)                                                                     \
    EXPORTED intptr_t stand_in_##name(PARAMETERS) __asm__(#name);                                  \
    intptr_t stand_in_##name(PARAMETERS) {                                                         \
        return forward(#name, ARGUMENTS);                                                          \
    }
OPENCL_FUNCTIONS(DEFINE)
