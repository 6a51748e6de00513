#include "device/opencl_api.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/runtime.h"

enum { MAX_PLATFORMS = 16, PLATFORM_NOT_FOUND = -1001 /* from the ICD loader */ };

opencl_functions opencl;
cl_device_id opencl_ids[MAX_DEVICES];
int opencl_device_count;
static spx_device_info devices[MAX_DEVICES];

#define SYMBOL(name, optional) {#name, &opencl.name, optional},
static const runtime_symbol symbols[] = {OPENCL_FUNCTIONS(SYMBOL){0}};

spx_status opencl_check(cl_int result, const char *call) {
    static const struct {
        cl_int code;
        spx_status status;
        const char *cause;
    } known[] = {
        {CL_DEVICE_NOT_AVAILABLE, SPX_ERROR_DEVICE, "the device is not available"},
        {CL_MEM_OBJECT_ALLOCATION_FAILURE, SPX_ERROR_MEMORY, "out of memory"},
        {CL_OUT_OF_HOST_MEMORY, SPX_ERROR_MEMORY, "out of host memory"},
        {CL_INVALID_BUFFER_SIZE, SPX_ERROR_MEMORY, "the buffer is too large for the device"},
        {CL_OUT_OF_RESOURCES, SPX_ERROR_DEVICE, "out of resources"},
        {CL_INVALID_BINARY, SPX_ERROR_BUILD, "the binary is not for this device"},
        {CL_INVALID_ARG_SIZE, SPX_ERROR_ARGUMENT, "an argument has the wrong size"},
        {CL_INVALID_WORK_GROUP_SIZE, SPX_ERROR_UNSUPPORTED, "the group size is not allowed"},
        {CL_INVALID_WORK_ITEM_SIZE, SPX_ERROR_UNSUPPORTED, "the group size is not allowed"},
    };
    if (result == CL_SUCCESS)
        return SPX_OK;
    for (int i = 0; i < LENGTH(known); i++)
        if (known[i].code == result)
            return FAIL(known[i].status, "OpenCL failed in %s: %s, error %d", call, known[i].cause,
                        result);
    return FAIL(SPX_ERROR_DEVICE, "OpenCL failed in %s: error %d", call, result);
}

/* Text of any length, from malloc(). It is empty if the device has no such property. */
static char *device_text(cl_device_id id, cl_device_info property) {
    size_t size = 0;
    opencl.clGetDeviceInfo(id, property, 0, NULL, &size);
    char *text = calloc(1, size + 1);
    if (text && size)
        opencl.clGetDeviceInfo(id, property, size, text, NULL);
    return text;
}

static void copy_text(cl_device_id id, cl_device_info property, char *target, size_t capacity) {
    char *text = device_text(id, property);
    snprintf(target, capacity, "%s", text ? text : "");
    free(text);
}

/* Whether a list of words such as "SPIR-V_1.2 SPIR-V_1.3" has one that is `word`, or that begins
 * with it if `word` ends in an underscore. */
static bool lists(cl_device_id id, cl_device_info property, const char *word) {
    const size_t length = strlen(word);
    char *text = device_text(id, property), *rest = text;
    bool found = false;
    for (const char *next; !found && (next = strsep(&rest, " "));)
        found = strncmp(next, word, length) == 0 && (!next[length] || word[length - 1] == '_');
    free(text);
    return found;
}

static unsigned abilities_of(cl_device_id id) {
    cl_device_svm_capabilities sharing = 0;
    opencl.clGetDeviceInfo(id, CL_DEVICE_SVM_CAPABILITIES, sizeof sharing, &sharing, NULL);
    unsigned abilities = SPX_CAN_RUN_PROGRAMS;
    if (lists(id, CL_DEVICE_EXTENSIONS, "cl_khr_fp64"))
        abilities |= SPX_CAN_USE_DOUBLE;
    if (lists(id, CL_DEVICE_EXTENSIONS, "cl_khr_spir"))
        abilities |= SPX_CAN_LOAD_SPIR;
    if (opencl.clCreateProgramWithIL && lists(id, CL_DEVICE_IL_VERSION, "SPIR-V_"))
        abilities |= SPX_CAN_LOAD_SPIRV;
    if (opencl.clSVMAlloc && (sharing & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER))
        abilities |= SPX_CAN_SHARE_MEMORY;
    return abilities;
}

static spx_status add_device(cl_platform_id platform, cl_device_id id) {
    spx_device_info *info = &devices[opencl_device_count];
    *info = (spx_device_info){.backend = "opencl"};
    cl_device_type type;
    TRY(OPENCL_CALL(clGetDeviceInfo, id, CL_DEVICE_TYPE, sizeof type, &type, NULL));
    TRY(OPENCL_CALL(clGetDeviceInfo, id, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof(cl_ulong), &info->memory,
                    NULL));
    TRY(OPENCL_CALL(clGetDeviceInfo, id, CL_DEVICE_LOCAL_MEM_SIZE, sizeof(cl_ulong),
                    &info->local_memory, NULL));
    TRY(OPENCL_CALL(clGetDeviceInfo, id, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof(cl_uint),
                    &info->compute_units, NULL));
    opencl.clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof info->platform - 1, info->platform,
                             NULL);
    copy_text(id, CL_DEVICE_NAME, info->name, sizeof info->name);
    copy_text(id, CL_DRIVER_VERSION, info->driver, sizeof info->driver);
    snprintf(info->selector, sizeof info->selector, "opencl:%d", opencl_device_count);
    snprintf(info->type, sizeof info->type, "%s",
             type & CL_DEVICE_TYPE_GPU   ? "gpu"
             : type & CL_DEVICE_TYPE_CPU ? "cpu"
                                         : "accelerator");
    info->abilities = abilities_of(id);
    opencl_ids[opencl_device_count++] = id;
    return SPX_OK;
}

static spx_status add_platform(cl_platform_id platform) {
    cl_device_id ids[MAX_DEVICES];
    cl_uint count = 0;
    const cl_int result =
        opencl.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, ids, &count);
    if (result == CL_DEVICE_NOT_FOUND)
        return SPX_OK;
    TRY(opencl_check(result, "clGetDeviceIDs"));
    for (cl_uint i = 0; i < count && opencl_device_count < MAX_DEVICES; i++)
        TRY(add_device(platform, ids[i]));
    return SPX_OK;
}

/* One broken platform does not hide the others. */
static spx_status start(void) {
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    const cl_int result = opencl.clGetPlatformIDs(MAX_PLATFORMS, platforms, &count);
    if (result != PLATFORM_NOT_FOUND)
        TRY(opencl_check(result, "clGetPlatformIDs"));
    bool broken = false;
    for (cl_uint i = 0; i < MIN(count, MAX_PLATFORMS); i++)
        broken |= add_platform(platforms[i]) != SPX_OK;
    if (opencl_device_count == 0)
        return broken ? SPX_ERROR_DEVICE
                      : FAIL(SPX_ERROR_NO_DEVICE, "OpenCL has no driver with a device");
    if (broken)
        spx_log(SPX_LOG_WARNING, "passing over an OpenCL platform: %s", spx_last_error());
    return SPX_OK;
}

static runtime library = {
    .title = "OpenCL",
    .variable = "SUBPIX_OPENCL_RUNTIME",
    .libraries = {"libOpenCL.so.1"},
    .symbols = symbols,
    .start = start,
    .lock = PTHREAD_MUTEX_INITIALIZER,
};

spx_status opencl_list(spx_device_info list[MAX_DEVICES], int *count) {
    TRY(runtime_load(&library));
    *count = opencl_device_count;
    memcpy(list, devices, (size_t)*count * sizeof *list);
    return SPX_OK;
}
