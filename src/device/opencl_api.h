/* The OpenCL runtime: its entry points, its devices and its errors. */
#ifndef SUBPIX_DEVICE_OPENCL_API_H
#define SUBPIX_DEVICE_OPENCL_API_H

#define CL_TARGET_OPENCL_VERSION 210
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

#include "device/backend.h"

/* X(name, is optional). What OpenCL 1.2 lacks is optional. */
#define OPENCL_FUNCTIONS(X)                                                                        \
    X(clGetPlatformIDs, 0)                                                                         \
    X(clGetPlatformInfo, 0)                                                                        \
    X(clGetDeviceIDs, 0)                                                                           \
    X(clGetDeviceInfo, 0)                                                                          \
    X(clCreateContext, 0)                                                                          \
    X(clReleaseContext, 0)                                                                         \
    X(clCreateCommandQueue, 0)                                                                     \
    X(clGetCommandQueueInfo, 0)                                                                    \
    X(clReleaseCommandQueue, 0)                                                                    \
    X(clFlush, 0)                                                                                  \
    X(clFinish, 0)                                                                                 \
    X(clCreateBuffer, 0)                                                                           \
    X(clReleaseMemObject, 0)                                                                       \
    X(clEnqueueFillBuffer, 0)                                                                      \
    X(clEnqueueMapBuffer, 0)                                                                       \
    X(clEnqueueUnmapMemObject, 0)                                                                  \
    X(clEnqueueWriteBuffer, 0)                                                                     \
    X(clEnqueueWriteBufferRect, 0)                                                                 \
    X(clEnqueueReadBuffer, 0)                                                                      \
    X(clEnqueueMarkerWithWaitList, 0)                                                              \
    X(clEnqueueBarrierWithWaitList, 0)                                                             \
    X(clGetEventInfo, 0)                                                                           \
    X(clWaitForEvents, 0)                                                                          \
    X(clReleaseEvent, 0)                                                                           \
    X(clCreateProgramWithSource, 0)                                                                \
    X(clCreateProgramWithBinary, 0)                                                                \
    X(clBuildProgram, 0)                                                                           \
    X(clGetProgramInfo, 0)                                                                         \
    X(clGetProgramBuildInfo, 0)                                                                    \
    X(clReleaseProgram, 0)                                                                         \
    X(clCreateKernel, 0)                                                                           \
    X(clGetKernelInfo, 0)                                                                          \
    X(clSetKernelArg, 0)                                                                           \
    X(clEnqueueNDRangeKernel, 0)                                                                   \
    X(clReleaseKernel, 0)                                                                          \
    X(clCreateProgramWithIL, 1)                                                                    \
    X(clSVMAlloc, 1)                                                                               \
    X(clSVMFree, 1)                                                                                \
    X(clEnqueueSVMMap, 1)                                                                          \
    X(clEnqueueSVMUnmap, 1)                                                                        \
    X(clSetKernelArgSVMPointer, 1)

#define OPENCL_POINTER(name, optional) __typeof__(name) *name;
typedef struct opencl_functions {
    OPENCL_FUNCTIONS(OPENCL_POINTER)
} opencl_functions;

/* All three are valid once opencl_list() has succeeded. */
extern opencl_functions opencl;
extern cl_device_id opencl_ids[MAX_DEVICES];
extern int opencl_device_count;

spx_status opencl_list(spx_device_info list[MAX_DEVICES], int *count);

/* Turns the outcome of `call` into a status and a message. */
spx_status opencl_check(cl_int result, const char *call);
#define OPENCL_CALL(name, ...) opencl_check(opencl.name(__VA_ARGS__), #name)

#endif
