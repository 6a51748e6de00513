#include "dsp/vkfft.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/c_locale.h"
#include "device/opencl_api.h"

/* VkFFT is told at most the limits of a common GPU, so that every device gets the plans that are
 * tested. */
enum { MOST_LOCAL_BYTES = 48 << 10, MOST_GROUP_THREADS = 1024 };

static cl_int device_limit(cl_device_id id, cl_device_info property, size_t size, void *value,
                           size_t *written) {
    const cl_int result = opencl.clGetDeviceInfo(id, property, size, value, written);
    if (property == CL_DEVICE_LOCAL_MEM_SIZE)
        *(cl_ulong *)value = MIN(*(cl_ulong *)value, MOST_LOCAL_BYTES);
    if (property == CL_DEVICE_MAX_WORK_GROUP_SIZE)
        *(size_t *)value = MIN(*(size_t *)value, MOST_GROUP_THREADS);
    return result;
}

static char *no_locale(void) {
    return NULL;
}

/* VkFFT's calls go to the OpenCL runtime that we loaded. It must neither print nor set the
 * process's locale. */
#define clBuildProgram opencl.clBuildProgram
#define clCreateBuffer opencl.clCreateBuffer
#define clCreateCommandQueue opencl.clCreateCommandQueue
#define clCreateKernel opencl.clCreateKernel
#define clCreateProgramWithBinary opencl.clCreateProgramWithBinary
#define clCreateProgramWithSource opencl.clCreateProgramWithSource
#define clEnqueueNDRangeKernel opencl.clEnqueueNDRangeKernel
#define clEnqueueWriteBuffer opencl.clEnqueueWriteBuffer
#define clFinish opencl.clFinish
#define clGetDeviceInfo device_limit
#define clGetProgramBuildInfo opencl.clGetProgramBuildInfo
#define clGetProgramInfo opencl.clGetProgramInfo
#define clReleaseCommandQueue opencl.clReleaseCommandQueue
#define clReleaseKernel opencl.clReleaseKernel
#define clReleaseMemObject opencl.clReleaseMemObject
#define clReleaseProgram opencl.clReleaseProgram
#define clSetKernelArg opencl.clSetKernelArg
#undef printf
#define printf(...) ((void)0)
#define setlocale(category, name) no_locale()
#define VKFFT_BACKEND 3
#include <vkFFT.h>

/* VkFFT keeps pointers to all of these. */
struct vkfft {
    VkFFTApplication application;
    spx_device *device;
    cl_context context;
    cl_mem images, spectra;
    uint64_t image_bytes, spectrum_bytes;
    bool is_identity;
};

static spx_status check(VkFFTResult result) {
    if (result == VKFFT_SUCCESS)
        return SPX_OK;
    return FAIL(result == VKFFT_ERROR_FAILED_TO_ALLOCATE ? SPX_ERROR_MEMORY : SPX_ERROR_DEVICE,
                "VkFFT failed with error %d", (int)result);
}

spx_status vkfft_create(spx_device *device, fft_spec spec, bool is_real, vkfft **created) {
    vkfft *self = *created = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    /* VkFFT refuses a side of 1, and one column lies in memory as one row does. */
    if (spec.width == 1)
        spec = (fft_spec){spec.height, 1, spec.batch};
    const uint64_t width = (uint64_t)spec.width, height = (uint64_t)spec.height;
    const uint64_t terms = is_real ? (uint64_t)spectrum_width(spec.width) : width;
    self->device = device;
    self->context = device->context;
    self->image_bytes = width * height * (uint64_t)spec.batch * sizeof(float);
    self->spectrum_bytes = terms * height * (uint64_t)spec.batch * 2 * sizeof(float);
    const VkFFTConfiguration settings = {
        .FFTdim = height > 1 ? 2 : 1,
        .size = {width, height, 1},
        .numberBatches = (uint64_t)spec.batch,
        .device = &opencl_ids[device->index],
        .context = &self->context,
        .useLUT = 1, /* a GPU's own sines are too coarse */
        .bufferSize = &self->spectrum_bytes,
        .bufferStride = {terms, terms * height, terms * height},
        .performR2C = is_real,
        .isInputFormatted = is_real,
        .inverseReturnToInputBuffer = is_real,
        .inputBufferSize = &self->image_bytes,
        .inputBufferStride = {width, width * height, width * height},
    };
    self->is_identity = width == 1;
    if (self->is_identity)
        return SPX_OK;
    const locale_t previous = enter_c_locale();
    const VkFFTResult result = initializeVkFFT(&self->application, settings);
    leave_c_locale(previous);
    return check(result);
}

void vkfft_destroy(vkfft *self) {
    if (self)
        deleteVkFFT(&self->application);
    free(self);
}

spx_status vkfft_run(vkfft *self, bool inverse, device_memory images, device_memory spectra) {
    if (self->is_identity)
        return SPX_OK;
    cl_command_queue queue = (cl_command_queue)self->device->stream;
    self->images = images.handle;
    self->spectra = spectra.handle;
    VkFFTLaunchParams launch = {
        .commandQueue = &queue, .buffer = &self->spectra, .inputBuffer = &self->images};
    return check(VkFFTAppend(&self->application, inverse ? 1 : -1, &launch));
}
