/* The back end of CUDA's driver API. We work in the device's primary context, which the runtime
 * API and PyTorch share, and leave the calling thread's current context as we found it. */
#include "device/cuda.h"

#include <stdio.h>
#include <stdlib.h>

#include "device/cuda_api.h"
#include "device/nvrtc.h"
#include "device/runtime.h"

#define POINTER(name, optional, parameters) CUresult(*name) parameters;
static struct { CUDA_FUNCTIONS(POINTER) } api;

#define SYMBOL(name, optional, parameters) {#name, &api.name, optional},
static const runtime_symbol symbols[] = {CUDA_FUNCTIONS(SYMBOL){0}};

/* Filled in once, when the runtime loads. */
static spx_device_info devices[MAX_DEVICES];
static CUdevice handles[MAX_DEVICES];
static nvrtc_target targets[MAX_DEVICES];
static int device_count;

static spx_status check(CUresult result, const char *call) {
    if (result == CUDA_SUCCESS)
        return SPX_OK;
    const char *cause = NULL;
    api.cuGetErrorString(result, &cause);
    return FAIL(result == CUDA_ERROR_OUT_OF_MEMORY ? SPX_ERROR_MEMORY : SPX_ERROR_DEVICE,
                "CUDA failed in %s: %s, error %d", call, cause ? cause : "unknown", (int)result);
}

spx_status cuda_enter(spx_device *device) {
    return check(api.cuCtxPushCurrent_v2(device->context), "cuCtxPushCurrent_v2");
}

void cuda_leave(void) {
    CUcontext ours;
    api.cuCtxPopCurrent_v2(&ours);
}

static CUresult leave_context(CUresult result) {
    cuda_leave();
    return result;
}

/* Calls the driver in the device's context. Failing to enter it is reported as the call's fault. */
enum { NO_CONTEXT = 201 };
#define IN_CONTEXT(device, name, ...)                                                              \
    (api.cuCtxPushCurrent_v2((device)->context) == CUDA_SUCCESS                                    \
         ? leave_context(api.name(__VA_ARGS__))                                                    \
         : NO_CONTEXT)
#define CALL(device, name, ...) check(IN_CONTEXT(device, name, __VA_ARGS__), #name)
#define QUERY(name, ...) check(api.name(__VA_ARGS__), #name)

static CUdeviceptr address_of(device_memory memory) {
    return (CUdeviceptr)(uintptr_t)memory.handle;
}

static device_memory memory_at(CUdeviceptr address, bool shared) {
    return (device_memory){(void *)(uintptr_t)address, shared};
}

static spx_status describe(int index, int version) {
    spx_device_info *info = &devices[index];
    *info = (spx_device_info){.backend = "cuda", .type = "gpu", .platform = "NVIDIA"};
    snprintf(info->selector, sizeof info->selector, "cuda:%d", index);
    TRY(QUERY(cuDeviceGet, &handles[index], index));
    const CUdevice handle = handles[index];
    size_t memory;
    int local, major, minor, managed;
    TRY(QUERY(cuDeviceGetName, info->name, sizeof info->name - 1, handle));
    TRY(QUERY(cuDeviceTotalMem_v2, &memory, handle));
    const struct {
        int *value;
        CUdevice_attribute attribute;
    } wanted[] = {
        {&local, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK},
        {&info->compute_units, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
        {&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
        {&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
        {&managed, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS},
    };
    for (int i = 0; i < LENGTH(wanted); i++)
        TRY(QUERY(cuDeviceGetAttribute, wanted[i].value, wanted[i].attribute, handle));
    targets[index] = (nvrtc_target){10 * major + minor, version};
    snprintf(info->driver, sizeof info->driver, "CUDA %d.%d, sm_%d", version / 1000,
             version % 1000 / 10, targets[index].architecture);
    info->memory = memory;
    info->local_memory = (uint64_t)local;
    info->abilities =
        SPX_CAN_RUN_PROGRAMS | SPX_CAN_USE_DOUBLE | (managed ? SPX_CAN_SHARE_MEMORY : 0);
    return SPX_OK;
}

static spx_status start(void) {
    const CUresult result = api.cuInit(0);
    int version = 0;
    if (result != CUDA_ERROR_NO_DEVICE && result != CUDA_ERROR_STUB_LIBRARY) {
        TRY(check(result, "cuInit"));
        TRY(QUERY(cuDriverGetVersion, &version));
        TRY(QUERY(cuDeviceGetCount, &device_count));
    }
    device_count = MIN(device_count, MAX_DEVICES);
    for (int index = 0; index < device_count; index++)
        TRY(describe(index, version));
    return device_count > 0 ? SPX_OK : FAIL(SPX_ERROR_NO_DEVICE, "CUDA finds no device");
}

static runtime cuda = {
    .title = "CUDA",
    .variable = "SUBPIX_CUDA_RUNTIME",
    .libraries = {"libcuda.so.1"},
    .symbols = symbols,
    .start = start,
    .lock = PTHREAD_MUTEX_INITIALIZER,
};

static spx_status cuda_list(spx_device_info list[MAX_DEVICES], int *count) {
    TRY(runtime_load(&cuda));
    for (*count = 0; *count < device_count; ++*count)
        list[*count] = devices[*count];
    return SPX_OK;
}

static spx_status cuda_stream_create(spx_device *device, device_stream **stream) {
    return CALL(device, cuStreamCreate, (CUstream *)stream, CU_STREAM_NON_BLOCKING);
}

static void cuda_stream_destroy(spx_device *device, device_stream *stream) {
    (void)IN_CONTEXT(device, cuStreamDestroy_v2, (CUstream)stream);
}

static spx_status cuda_finish(spx_device *device, device_stream *stream) {
    return CALL(device, cuStreamSynchronize, (CUstream)stream);
}

static spx_status cuda_open(spx_device *device, int index) {
    CUcontext context;
    TRY(QUERY(cuDevicePrimaryCtxRetain, &context, handles[index]));
    device->context = context;
    return cuda_stream_create(device, &device->stream);
}

static spx_status cuda_adopt(spx_device *device, void *stream, int *index) {
    CUcontext context;
    CUdevice handle;
    TRY(QUERY(cuStreamGetCtx, stream, &context));
    device->context = context;
    device->stream = stream;
    TRY(CALL(device, cuCtxGetDevice, &handle));
    for (*index = 0; *index < device_count; ++*index)
        if (handles[*index] == handle)
            return SPX_OK;
    return FAIL(SPX_ERROR_NO_DEVICE, "the stream's device is not among those that CUDA lists");
}

static void cuda_close(spx_device *device) {
    if (device->adopted || !device->context)
        return;
    if (device->stream)
        cuda_stream_destroy(device, device->stream);
    api.cuDevicePrimaryCtxRelease_v2(handles[device->index]);
}

/* Waits for the stream first, because kernels that have not run yet may use the memory. */
static void cuda_free(spx_device *device, device_memory memory) {
    (void)IN_CONTEXT(device, cuStreamSynchronize, (CUstream)device->stream);
    (void)IN_CONTEXT(device, cuMemFree_v2, address_of(memory));
}

static spx_status cuda_alloc(spx_device *device, size_t bytes, device_memory *memory) {
    CUdeviceptr address = 0;
    TRY(CALL(device, cuMemAlloc_v2, &address, bytes));
    *memory = memory_at(address, false);
    return CALL(device, cuMemsetD8Async, address, 0, bytes, (CUstream)device->stream);
}

static spx_status cuda_shared_alloc(spx_device *device, size_t bytes, device_memory *memory) {
    CUdeviceptr address = 0;
    TRY(CALL(device, cuMemAllocManaged, &address, bytes, CU_MEM_ATTACH_GLOBAL));
    *memory = memory_at(address, true);
    return SPX_OK;
}

static spx_status cuda_hand_over(spx_device *device, device_memory memory, size_t bytes,
                                 bool to_host) {
    (void)memory, (void)bytes;
    return to_host ? cuda_finish(device, device->stream) : SPX_OK;
}

static spx_status cuda_pinned_alloc(spx_device *device, size_t bytes, void **memory) {
    return CALL(device, cuMemHostAlloc, memory, bytes, CU_MEMHOSTALLOC_PORTABLE);
}

static void cuda_pinned_free(spx_device *device, void *memory) {
    (void)IN_CONTEXT(device, cuMemFreeHost, memory);
}

/* The driver knows nothing of pageable memory, and so refuses to describe it. */
static bool cuda_is_pinned(spx_device *device, const void *memory) {
    unsigned type;
    return IN_CONTEXT(device, cuPointerGetAttribute, &type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                      (CUdeviceptr)(uintptr_t)memory) == CUDA_SUCCESS;
}

static spx_status cuda_upload(spx_device *device, device_stream *stream, host_rows rows,
                              device_memory target) {
    const CUdeviceptr start = address_of(target) + rows.target_offset;
    if (rows.stride == rows.bytes)
        return CALL(device, cuMemcpyHtoDAsync_v2, start, rows.first, rows.bytes * rows.count,
                    (CUstream)stream);
    const CUDA_MEMCPY2D copy = {
        .srcMemoryType = CU_MEMORYTYPE_HOST,
        .srcHost = rows.first,
        .srcPitch = rows.stride,
        .dstMemoryType = CU_MEMORYTYPE_DEVICE,
        .dstDevice = start,
        .dstPitch = rows.bytes,
        .WidthInBytes = rows.bytes,
        .Height = rows.count,
    };
    return CALL(device, cuMemcpy2DAsync_v2, &copy, (CUstream)stream);
}

static spx_status cuda_download(spx_device *device, device_stream *stream, device_memory source,
                                size_t bytes, void *target) {
    return CALL(device, cuMemcpyDtoHAsync_v2, target, address_of(source), bytes, (CUstream)stream);
}

static spx_status cuda_event_create(spx_device *device, device_event **event) {
    return CALL(device, cuEventCreate, (CUevent *)event, CU_EVENT_DISABLE_TIMING);
}

static void cuda_event_destroy(spx_device *device, device_event *event) {
    (void)IN_CONTEXT(device, cuEventDestroy_v2, (CUevent)event);
}

static spx_status cuda_record(spx_device *device, device_stream *stream, device_event *event) {
    return CALL(device, cuEventRecord, (CUevent)event, (CUstream)stream);
}

static spx_status cuda_stream_await(spx_device *device, device_stream *stream,
                                    device_event *event) {
    return CALL(device, cuStreamWaitEvent, (CUstream)stream, (CUevent)event, 0);
}

static spx_status cuda_host_await(spx_device *device, device_event *event, bool block) {
    if (block)
        return CALL(device, cuEventSynchronize, (CUevent)event);
    const CUresult result = IN_CONTEXT(device, cuEventQuery, (CUevent)event);
    return result == CUDA_ERROR_NOT_READY ? SPX_TIMEOUT : check(result, "cuEventQuery");
}

static spx_status cuda_load(spx_device *device, module_form form, blob code,
                            device_module **module) {
    (void)form;
    const spx_status status = CALL(device, cuModuleLoadData, (CUmodule *)module, code.data);
    return status == SPX_ERROR_DEVICE ? SPX_ERROR_BUILD : status;
}

static spx_status cuda_build(spx_device *device, const char *source, const char *options,
                             device_module **module, blob *binary) {
    TRY(nvrtc_compile(source, options, targets[device->index], binary));
    return cuda_load(device, MODULE_BINARY, *binary, module);
}

static void cuda_unload(spx_device *device, device_module *module) {
    (void)IN_CONTEXT(device, cuStreamSynchronize, (CUstream)device->stream);
    (void)IN_CONTEXT(device, cuModuleUnload, (CUmodule)module);
}

static spx_status cuda_kernel_open(spx_device *device, device_module *module, const char *name,
                                   device_kernel *kernel) {
    CUfunction function = NULL;
    const CUresult found =
        IN_CONTEXT(device, cuModuleGetFunction, &function, (CUmodule)module, name);
    if (found == CUDA_ERROR_NOT_FOUND)
        return FAIL(SPX_ERROR_ARGUMENT, "the program has no kernel named '%s'", name);
    TRY(check(found, "cuModuleGetFunction"));
    *kernel = (device_kernel){.handle = function, .argument_count = -1};
    /* The driver does not count a kernel's parameters, so we ask for each until it refuses. */
    for (int i = 0; api.cuFuncGetParamInfo && i <= SPX_MAX_ARGUMENTS; i++) {
        size_t offset, size = 0;
        const CUresult result =
            IN_CONTEXT(device, cuFuncGetParamInfo, function, (size_t)i, &offset, &size);
        if (result == CUDA_ERROR_INVALID_VALUE)
            kernel->argument_count = i;
        if (result != CUDA_SUCCESS || i == SPX_MAX_ARGUMENTS)
            break;
        kernel->argument_sizes[i] = size;
    }
    return SPX_OK;
}

static void cuda_kernel_close(device_kernel *kernel) {
    (void)kernel; /* it belongs to its module */
}

static spx_status cuda_launch(spx_device *device, device_stream *stream,
                              const device_kernel *kernel, spx_grid grid,
                              const kernel_argument *arguments, int count) {
    const void *values[SPX_MAX_ARGUMENTS];
    for (int i = 0; i < count; i++)
        values[i] = arguments[i].memory ? &arguments[i].memory->handle : arguments[i].value;
    return CALL(device, cuLaunchKernel, kernel->handle, grid.groups[0], grid.groups[1],
                grid.groups[2], grid.group_size[0], grid.group_size[1], grid.group_size[2], 0,
                (CUstream)stream, (void **)values, NULL);
}

struct device_graph {
    CUgraph described;
    CUgraphExec runnable;
};

/* This is the newest of the functions that graphs need, and came with CUDA 12. */
static bool cuda_has_graphs(void) {
    return api.cuGraphAddKernelNode_v2 != NULL;
}

static CUDA_KERNEL_NODE_PARAMS node_of(const graph_launch *launch) {
    const unsigned *groups = launch->grid.groups, *size = launch->grid.group_size;
    return (CUDA_KERNEL_NODE_PARAMS){
        launch->kernel, groups[0], groups[1], groups[2],
        size[0],        size[1],   size[2],   .kernelParams = launch->values};
}

static spx_status cuda_graph_build(spx_device *device, graph_launch *launches, int count,
                                   device_graph **graph) {
    device_graph *self = *graph = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    TRY(CALL(device, cuGraphCreate, &self->described, 0));
    CUgraphNode node = NULL;
    for (int i = 0; i < count; i++) {
        CUgraphNode before = node;
        const CUDA_KERNEL_NODE_PARAMS parameters = node_of(&launches[i]);
        TRY(CALL(device, cuGraphAddKernelNode_v2, &node, self->described, i ? &before : NULL, i > 0,
                 &parameters));
        launches[i].node = node;
    }
    return CALL(device, cuGraphInstantiateWithFlags, &self->runnable, self->described, 0);
}

static spx_status cuda_graph_update(spx_device *device, device_graph *graph,
                                    const graph_launch *launch) {
    const CUDA_KERNEL_NODE_PARAMS parameters = node_of(launch);
    return CALL(device, cuGraphExecKernelNodeSetParams_v2, graph->runnable, launch->node,
                &parameters);
}

static spx_status cuda_graph_start(spx_device *device, device_stream *stream, device_graph *graph) {
    return CALL(device, cuGraphLaunch, graph->runnable, (CUstream)stream);
}

static void cuda_graph_destroy(spx_device *device, device_graph *graph) {
    if (graph->runnable)
        (void)IN_CONTEXT(device, cuGraphExecDestroy, graph->runnable);
    if (graph->described)
        (void)IN_CONTEXT(device, cuGraphDestroy, graph->described);
    free(graph);
}

const backend cuda_backend = {
    .name = "cuda",
    .list = cuda_list,
    .open = cuda_open,
    .close = cuda_close,
    .alloc = cuda_alloc,
    .free = cuda_free,
    .pinned_alloc = cuda_pinned_alloc,
    .pinned_free = cuda_pinned_free,
    .is_pinned = cuda_is_pinned,
    .adopt = cuda_adopt,
    .shared_alloc = cuda_shared_alloc,
    .hand_over = cuda_hand_over,
    .stream_create = cuda_stream_create,
    .stream_destroy = cuda_stream_destroy,
    .finish = cuda_finish,
    .upload = cuda_upload,
    .download = cuda_download,
    .event_create = cuda_event_create,
    .event_destroy = cuda_event_destroy,
    .record = cuda_record,
    .stream_await = cuda_stream_await,
    .host_await = cuda_host_await,
    .build = cuda_build,
    .load = cuda_load,
    .unload = cuda_unload,
    .kernel_open = cuda_kernel_open,
    .kernel_close = cuda_kernel_close,
    .launch = cuda_launch,
    .has_graphs = cuda_has_graphs,
    .graph_build = cuda_graph_build,
    .graph_update = cuda_graph_update,
    .graph_start = cuda_graph_start,
    .graph_destroy = cuda_graph_destroy,
};
