/* The real OpenCL, which calls every device a GPU and fails where it is told to.
 * STAND_IN_MEMORY, STAND_IN_LOCAL_MEMORY and STAND_IN_DRIVER change what a device reports.
 * STAND_IN_LARGEST_BUFFER does too, and makes it refuse a buffer of more bytes than that. */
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
    const char *memory = getenv("STAND_IN_MEMORY"), *largest = getenv("STAND_IN_LARGEST_BUFFER");
    if (property == CL_DEVICE_TYPE)
        *(cl_device_type *)value = CL_DEVICE_TYPE_GPU;
    else if (property == CL_DEVICE_LOCAL_MEM_SIZE)
        *(cl_ulong *)value = local ? strtoull(local, NULL, 10) : 32768;
    else if (property == CL_DEVICE_GLOBAL_MEM_SIZE && memory)
        *(cl_ulong *)value = strtoull(memory, NULL, 10);
    else if (property == CL_DEVICE_MAX_MEM_ALLOC_SIZE && largest)
        *(cl_ulong *)value = strtoull(largest, NULL, 10);
    else if (property == CL_DRIVER_VERSION && driver)
        snprintf(value, capacity, "%s", driver);
}

static intptr_t forward(const char *name, PARAMETERS) {
    const word arguments[] = {ARGUMENTS};
    const char *largest = getenv("STAND_IN_LARGEST_BUFFER");
    const bool is_too_large =
        largest && strcmp(name, "clCreateBuffer") == 0 && (size_t)c > strtoull(largest, NULL, 10);
    const int code = is_too_large ? CL_INVALID_BUFFER_SIZE : fault_in(name);
    const int place = code_place(name);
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
