/* The back end of OpenCL 1.2 and later. A stream is an in-order command queue. */
#include <stdio.h>
#include <stdlib.h>

#include "device/device.h"
#include "device/opencl_api.h"

/* An OpenCL event cannot be recorded twice, so ours holds the latest of a series. */
struct device_event {
    cl_event latest;
};

/* Pinned memory is a mapped buffer, whose first page describes it. OpenCL cannot say whether an
 * address lies in one, so they are kept in a list. */
enum { PINNED_HEADER = 4096 };

typedef struct pinned_header {
    cl_mem buffer;
    size_t bytes; /* with this header */
    struct pinned_header *next;
} pinned_header;

static pinned_header *all_pinned;
static pthread_mutex_t pinned_lock = PTHREAD_MUTEX_INITIALIZER;

static cl_command_queue queue_of(device_stream *stream) {
    return (cl_command_queue)stream;
}

static spx_status opencl_stream_create(spx_device *device, device_stream **stream) {
    cl_int result;
    *stream = (device_stream *)opencl.clCreateCommandQueue(device->context,
                                                           opencl_ids[device->index], 0, &result);
    return opencl_check(result, "clCreateCommandQueue");
}

static void opencl_stream_destroy(spx_device *device, device_stream *stream) {
    (void)device;
    opencl.clFinish(queue_of(stream));
    opencl.clReleaseCommandQueue(queue_of(stream));
}

static spx_status opencl_finish(spx_device *device, device_stream *stream) {
    (void)device;
    return OPENCL_CALL(clFinish, queue_of(stream));
}

static spx_status opencl_open(spx_device *device, int index) {
    cl_int result;
    device->context = opencl.clCreateContext(NULL, 1, &opencl_ids[index], NULL, NULL, &result);
    TRY(opencl_check(result, "clCreateContext"));
    return opencl_stream_create(device, &device->stream);
}

static spx_status opencl_adopt(spx_device *device, void *queue, int *index) {
    cl_command_queue_properties properties;
    cl_device_id id;
    TRY(OPENCL_CALL(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES, sizeof properties,
                    &properties, NULL));
    if (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        return FAIL(SPX_ERROR_ARGUMENT, "the OpenCL queue runs out of order; give an in-order one");
    TRY(OPENCL_CALL(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT, sizeof(cl_context),
                    &device->context, NULL));
    TRY(OPENCL_CALL(clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &id,
                    NULL));
    device->stream = queue;
    for (*index = 0; *index < opencl_device_count; ++*index)
        if (opencl_ids[*index] == id)
            return SPX_OK;
    return FAIL(SPX_ERROR_NO_DEVICE, "the queue's device is not among those that OpenCL lists");
}

static void opencl_close(spx_device *device) {
    if (device->adopted || !device->context)
        return;
    if (device->stream)
        opencl_stream_destroy(device, device->stream);
    opencl.clReleaseContext(device->context);
}

/* Some drivers grant more than CL_DEVICE_MAX_MEM_ALLOC_SIZE, so it only explains a refusal. */
static spx_status create_buffer(spx_device *device, cl_mem_flags flags, size_t bytes,
                                cl_mem *buffer) {
    cl_int result;
    *buffer = opencl.clCreateBuffer(device->context, flags, bytes, NULL, &result);
    const spx_status status = opencl_check(result, "clCreateBuffer");
    if (result != CL_INVALID_BUFFER_SIZE)
        return status;
    cl_ulong largest = 0;
    opencl.clGetDeviceInfo(opencl_ids[device->index], CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof largest,
                           &largest, NULL);
    return FAIL(status, "%s: it has %.1f MB, and the limit is %.1f MB", spx_last_error(),
                (double)bytes / 1e6, (double)largest / 1e6);
}

/* Drivers allocate at first use, so filling the buffer also shows whether there is room. */
static spx_status opencl_alloc(spx_device *device, size_t bytes, device_memory *memory) {
    const cl_uint zero = 0;
    const size_t whole = ROUND_UP(bytes, sizeof zero);
    cl_mem buffer;
    TRY(create_buffer(device, CL_MEM_READ_WRITE, whole, &buffer));
    *memory = (device_memory){.handle = buffer};
    return OPENCL_CALL(clEnqueueFillBuffer, queue_of(device->stream), buffer, &zero, sizeof zero, 0,
                       whole, 0, NULL, NULL);
}

static void opencl_free(spx_device *device, device_memory memory) {
    if (memory.shared) {
        opencl.clFinish(queue_of(device->stream));
        opencl.clSVMFree(device->context, memory.handle);
    } else {
        opencl.clReleaseMemObject(memory.handle);
    }
}

static spx_status opencl_shared_alloc(spx_device *device, size_t bytes, device_memory *memory) {
    *memory =
        (device_memory){opencl.clSVMAlloc(device->context, CL_MEM_READ_WRITE, bytes, 0), true};
    return opencl_check(memory->handle ? CL_SUCCESS : CL_MEM_OBJECT_ALLOCATION_FAILURE,
                        "clSVMAlloc");
}

static spx_status opencl_hand_over(spx_device *device, device_memory memory, size_t bytes,
                                   bool to_host) {
    cl_command_queue queue = queue_of(device->stream);
    if (to_host)
        return OPENCL_CALL(clEnqueueSVMMap, queue, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE,
                           memory.handle, bytes, 0, NULL, NULL);
    return OPENCL_CALL(clEnqueueSVMUnmap, queue, memory.handle, 0, NULL, NULL);
}

static spx_status opencl_pinned_alloc(spx_device *device, size_t bytes, void **memory) {
    const size_t whole = PINNED_HEADER + bytes;
    cl_mem buffer;
    TRY(create_buffer(device, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, whole, &buffer));
    cl_int result;
    pinned_header *header =
        opencl.clEnqueueMapBuffer(queue_of(device->stream), buffer, CL_TRUE,
                                  CL_MAP_READ | CL_MAP_WRITE, 0, whole, 0, NULL, NULL, &result);
    if (result != CL_SUCCESS) {
        opencl.clReleaseMemObject(buffer);
        return opencl_check(result, "clEnqueueMapBuffer");
    }
    pthread_mutex_lock(&pinned_lock);
    *header = (pinned_header){buffer, whole, all_pinned};
    all_pinned = header;
    pthread_mutex_unlock(&pinned_lock);
    *memory = (char *)header + PINNED_HEADER;
    return SPX_OK;
}

static void opencl_pinned_free(spx_device *device, void *memory) {
    pinned_header *header = (pinned_header *)((char *)memory - PINNED_HEADER);
    cl_mem buffer = header->buffer;
    pthread_mutex_lock(&pinned_lock);
    pinned_header **link = &all_pinned;
    while (*link != header)
        link = &(*link)->next;
    *link = header->next;
    pthread_mutex_unlock(&pinned_lock);
    opencl.clEnqueueUnmapMemObject(queue_of(device->stream), buffer, header, 0, NULL, NULL);
    opencl.clFinish(queue_of(device->stream));
    opencl.clReleaseMemObject(buffer);
}

static bool opencl_is_pinned(spx_device *device, const void *memory) {
    (void)device;
    pthread_mutex_lock(&pinned_lock);
    const pinned_header *header = all_pinned;
    while (header && (uintptr_t)memory - (uintptr_t)header >= header->bytes)
        header = header->next;
    pthread_mutex_unlock(&pinned_lock);
    return header != NULL;
}

static spx_status opencl_upload(spx_device *device, device_stream *stream, host_rows rows,
                                device_memory target) {
    (void)device;
    if (rows.stride == rows.bytes)
        return OPENCL_CALL(clEnqueueWriteBuffer, queue_of(stream), target.handle, CL_FALSE,
                           rows.target_offset, rows.bytes * rows.count, rows.first, 0, NULL, NULL);
    const size_t start[3] = {rows.target_offset % rows.bytes, rows.target_offset / rows.bytes};
    const size_t origin[3] = {0}, region[3] = {rows.bytes, rows.count, 1};
    return OPENCL_CALL(clEnqueueWriteBufferRect, queue_of(stream), target.handle, CL_FALSE, start,
                       origin, region, rows.bytes, 0, rows.stride, 0, rows.first, 0, NULL, NULL);
}

static spx_status opencl_download(spx_device *device, device_stream *stream, device_memory source,
                                  size_t bytes, void *target) {
    (void)device;
    return OPENCL_CALL(clEnqueueReadBuffer, queue_of(stream), source.handle, CL_FALSE, 0, bytes,
                       target, 0, NULL, NULL);
}

static spx_status opencl_event_create(spx_device *device, device_event **event) {
    (void)device;
    *event = calloc(1, sizeof **event);
    return *event ? SPX_OK : OUT_OF_MEMORY();
}

static void forget_marker(device_event *event) {
    if (event->latest)
        opencl.clReleaseEvent(event->latest);
    event->latest = NULL;
}

static void opencl_event_destroy(spx_device *device, device_event *event) {
    (void)device;
    forget_marker(event);
    free(event);
}

/* The queue is flushed, because OpenCL lets another queue wait only for flushed commands. */
static spx_status opencl_record(spx_device *device, device_stream *stream, device_event *event) {
    (void)device;
    forget_marker(event);
    TRY(OPENCL_CALL(clEnqueueMarkerWithWaitList, queue_of(stream), 0, NULL, &event->latest));
    return OPENCL_CALL(clFlush, queue_of(stream));
}

static spx_status opencl_stream_await(spx_device *device, device_stream *stream,
                                      device_event *event) {
    (void)device;
    return OPENCL_CALL(clEnqueueBarrierWithWaitList, queue_of(stream), 1, &event->latest, NULL);
}

static spx_status opencl_host_await(spx_device *device, device_event *event, bool block) {
    (void)device;
    if (block)
        return OPENCL_CALL(clWaitForEvents, 1, &event->latest);
    cl_int state;
    TRY(OPENCL_CALL(clGetEventInfo, event->latest, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state,
                    &state, NULL));
    return state > CL_COMPLETE ? SPX_TIMEOUT : opencl_check(state, "a queued command");
}

static spx_status fail_with_log(cl_program program, cl_device_id id, cl_int result) {
    size_t size = 0;
    opencl.clGetProgramBuildInfo(program, id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(1, size + 1);
    if (!log)
        return OUT_OF_MEMORY();
    opencl.clGetProgramBuildInfo(program, id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    spx_set_error("the program does not compile: OpenCL error %d\n%s", result, log);
    free(log);
    return SPX_ERROR_BUILD;
}

/* Makes the program into a module, or releases it. */
static spx_status build_program(spx_device *device, cl_program program, const char *options,
                                device_module **module) {
    cl_device_id id = opencl_ids[device->index];
    const cl_int result = opencl.clBuildProgram(program, 1, &id, options, NULL, NULL);
    if (result == CL_SUCCESS) {
        *module = (device_module *)program;
        return SPX_OK;
    }
    const spx_status status = fail_with_log(program, id, result);
    opencl.clReleaseProgram(program);
    return status;
}

/* An adopted context may have several devices, of which only ours has a binary. */
static blob binary_of(cl_program program) {
    size_t sizes[MAX_DEVICES] = {0};
    void *targets[MAX_DEVICES] = {0};
    size_t listed = 0;
    opencl.clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes, &listed);
    for (size_t i = 0; i < listed / sizeof *sizes; i++) {
        if (!sizes[i])
            continue;
        targets[i] = calloc(1, sizes[i] + 1);
        if (targets[i] && opencl.clGetProgramInfo(program, CL_PROGRAM_BINARIES, listed, targets,
                                                  NULL) == CL_SUCCESS)
            return (blob){targets[i], sizes[i]};
        free(targets[i]);
        break;
    }
    return (blob){0};
}

static spx_status opencl_build(spx_device *device, const char *source, const char *options,
                               device_module **module, blob *binary) {
    cl_int result;
    cl_program program =
        opencl.clCreateProgramWithSource(device->context, 1, &source, NULL, &result);
    TRY(opencl_check(result, "clCreateProgramWithSource"));
    TRY(build_program(device, program, options, module));
    *binary = binary_of(program);
    return SPX_OK;
}

static spx_status opencl_load(spx_device *device, module_form form, blob code,
                              device_module **module) {
    const unsigned char *bytes = code.data;
    cl_int result;
    cl_program program =
        form == MODULE_SPIRV
            ? opencl.clCreateProgramWithIL(device->context, bytes, code.size, &result)
            : opencl.clCreateProgramWithBinary(device->context, 1, &opencl_ids[device->index],
                                               &code.size, &bytes, NULL, &result);
    TRY(opencl_check(result, "loading a program"));
    return build_program(device, program, form == MODULE_SPIR ? "-x spir -spir-std=1.2" : "",
                         module);
}

static void opencl_unload(spx_device *device, device_module *module) {
    opencl.clFinish(queue_of(device->stream));
    opencl.clReleaseProgram((cl_program)module);
}

static spx_status opencl_kernel_open(spx_device *device, device_module *module, const char *name,
                                     device_kernel *kernel) {
    (void)device;
    cl_int result;
    cl_kernel handle = opencl.clCreateKernel((cl_program)module, name, &result);
    if (result == CL_INVALID_KERNEL_NAME)
        return FAIL(SPX_ERROR_ARGUMENT, "the program has no kernel named '%s'", name);
    TRY(opencl_check(result, "clCreateKernel"));
    *kernel = (device_kernel){.handle = handle, .argument_count = -1};
    opencl.clGetKernelInfo(handle, CL_KERNEL_NUM_ARGS, sizeof(cl_uint), &kernel->argument_count,
                           NULL);
    return SPX_OK;
}

static void opencl_kernel_close(device_kernel *kernel) {
    opencl.clReleaseKernel(kernel->handle);
}

static spx_status set_argument(cl_kernel kernel, cl_uint index, kernel_argument argument) {
    if (!argument.memory)
        return OPENCL_CALL(clSetKernelArg, kernel, index, argument.size, argument.value);
    if (argument.memory->shared)
        return OPENCL_CALL(clSetKernelArgSVMPointer, kernel, index, argument.memory->handle);
    return OPENCL_CALL(clSetKernelArg, kernel, index, sizeof(cl_mem), &argument.memory->handle);
}

static spx_status opencl_launch(spx_device *device, device_stream *stream,
                                const device_kernel *kernel, spx_grid grid,
                                const kernel_argument *arguments, int count) {
    (void)device;
    for (int i = 0; i < count; i++)
        TRY(set_argument(kernel->handle, (cl_uint)i, arguments[i]));
    size_t global[3], local[3];
    for (int axis = 0; axis < 3; axis++) {
        local[axis] = grid.group_size[axis];
        global[axis] = local[axis] * grid.groups[axis];
    }
    return OPENCL_CALL(clEnqueueNDRangeKernel, queue_of(stream), kernel->handle, 3, NULL, global,
                       local, 0, NULL, NULL);
}

const backend opencl_backend = {
    .name = "opencl",
    .list = opencl_list,
    .open = opencl_open,
    .close = opencl_close,
    .alloc = opencl_alloc,
    .free = opencl_free,
    .pinned_alloc = opencl_pinned_alloc,
    .pinned_free = opencl_pinned_free,
    .is_pinned = opencl_is_pinned,
    .adopt = opencl_adopt,
    .shared_alloc = opencl_shared_alloc,
    .hand_over = opencl_hand_over,
    .stream_create = opencl_stream_create,
    .stream_destroy = opencl_stream_destroy,
    .finish = opencl_finish,
    .upload = opencl_upload,
    .download = opencl_download,
    .event_create = opencl_event_create,
    .event_destroy = opencl_event_destroy,
    .record = opencl_record,
    .stream_await = opencl_stream_await,
    .host_await = opencl_host_await,
    .build = opencl_build,
    .load = opencl_load,
    .unload = opencl_unload,
    .kernel_open = opencl_kernel_open,
    .kernel_close = opencl_kernel_close,
    .launch = opencl_launch,
};
