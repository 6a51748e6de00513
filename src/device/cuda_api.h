/* The part of CUDA's driver API, NVRTC and cuFFT that we call, so that building needs no toolkit.
 * tests/cuda_api.c holds all of it against the toolkit's headers. */
#ifndef SUBPIX_DEVICE_CUDA_API_H
#define SUBPIX_DEVICE_CUDA_API_H

#include <stddef.h>

/* X(name, value) */
#define CUDA_CONSTANTS(X)                                                                          \
    X(CUDA_SUCCESS, 0)                                                                             \
    X(CUDA_ERROR_INVALID_VALUE, 1)                                                                 \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                                                                 \
    X(CUDA_ERROR_STUB_LIBRARY, 34)                                                                 \
    X(CUDA_ERROR_NO_DEVICE, 100)                                                                   \
    X(CUDA_ERROR_NOT_FOUND, 500)                                                                   \
    X(CUDA_ERROR_NOT_READY, 600)                                                                   \
    X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 8)                                          \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                                                \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                            \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                            \
    X(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 89)                                           \
    X(CU_STREAM_NON_BLOCKING, 1)                                                                   \
    X(CU_EVENT_DISABLE_TIMING, 2)                                                                  \
    X(CU_MEM_ATTACH_GLOBAL, 1)                                                                     \
    X(CU_MEMHOSTALLOC_PORTABLE, 1)                                                                 \
    X(CU_MEMORYTYPE_HOST, 1)                                                                       \
    X(CU_MEMORYTYPE_DEVICE, 2)                                                                     \
    X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                                                         \
    X(NVRTC_SUCCESS, 0)                                                                            \
    X(CUFFT_SUCCESS, 0)                                                                            \
    X(CUFFT_ALLOC_FAILED, 2)                                                                       \
    X(CUFFT_FORWARD, -1)                                                                           \
    X(CUFFT_C2C, 0x29)                                                                             \
    X(CUFFT_R2C, 0x2a)                                                                             \
    X(CUFFT_C2R, 0x2c)

/* X(type, name), in order */
#define CUDA_MEMCPY2D_FIELDS(X)                                                                    \
    X(size_t, srcXInBytes)                                                                         \
    X(size_t, srcY)                                                                                \
    X(CUmemorytype, srcMemoryType)                                                                 \
    X(const void *, srcHost)                                                                       \
    X(CUdeviceptr, srcDevice)                                                                      \
    X(CUarray, srcArray)                                                                           \
    X(size_t, srcPitch)                                                                            \
    X(size_t, dstXInBytes)                                                                         \
    X(size_t, dstY)                                                                                \
    X(CUmemorytype, dstMemoryType)                                                                 \
    X(void *, dstHost)                                                                             \
    X(CUdeviceptr, dstDevice)                                                                      \
    X(CUarray, dstArray)                                                                           \
    X(size_t, dstPitch)                                                                            \
    X(size_t, WidthInBytes)                                                                        \
    X(size_t, Height)

#define CUDA_KERNEL_NODE_FIELDS(X)                                                                 \
    X(CUfunction, func)                                                                            \
    X(unsigned, gridDimX)                                                                          \
    X(unsigned, gridDimY)                                                                          \
    X(unsigned, gridDimZ)                                                                          \
    X(unsigned, blockDimX)                                                                         \
    X(unsigned, blockDimY)                                                                         \
    X(unsigned, blockDimZ)                                                                         \
    X(unsigned, sharedMemBytes)                                                                    \
    X(void **, kernelParams)                                                                       \
    X(void **, extra)                                                                              \
    X(CUkernel, kern)                                                                              \
    X(CUcontext, ctx)

#define CUDA_FIELD(type, name) type name;

#ifndef CUDA_VERSION
#define CUDA_CONSTANT(name, value) name = (value),
enum { CUDA_CONSTANTS(CUDA_CONSTANT) };
typedef int CUresult, CUdevice, CUdevice_attribute, CUpointer_attribute, CUmemorytype, nvrtcResult;
typedef int cufftResult, cufftHandle, cufftType;
typedef struct cufft_complex cufftComplex;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUarray_st *CUarray;
typedef struct CUkern_st *CUkernel;
typedef struct CUgraph_st *CUgraph;
typedef struct CUgraphNode_st *CUgraphNode;
typedef struct CUgraphExec_st *CUgraphExec;
typedef struct nvrtc_program *nvrtcProgram;
typedef struct {
    CUDA_MEMCPY2D_FIELDS(CUDA_FIELD)
} CUDA_MEMCPY2D;
typedef struct {
    CUDA_KERNEL_NODE_FIELDS(CUDA_FIELD)
} CUDA_KERNEL_NODE_PARAMS;
#endif

/* X(exported name, is optional, parameters); each returns a CUresult. */
#define CUDA_FUNCTIONS(X)                                                                          \
    X(cuInit, 0, (unsigned))                                                                       \
    X(cuGetErrorString, 0, (CUresult, const char **))                                              \
    X(cuDriverGetVersion, 0, (int *))                                                              \
    X(cuDeviceGetCount, 0, (int *))                                                                \
    X(cuDeviceGet, 0, (CUdevice *, int))                                                           \
    X(cuDeviceGetName, 0, (char *, int, CUdevice))                                                 \
    X(cuDeviceTotalMem_v2, 0, (size_t *, CUdevice))                                                \
    X(cuDeviceGetAttribute, 0, (int *, CUdevice_attribute, CUdevice))                              \
    X(cuDevicePrimaryCtxRetain, 0, (CUcontext *, CUdevice))                                        \
    X(cuDevicePrimaryCtxRelease_v2, 0, (CUdevice))                                                 \
    X(cuCtxPushCurrent_v2, 0, (CUcontext))                                                         \
    X(cuCtxPopCurrent_v2, 0, (CUcontext *))                                                        \
    X(cuCtxGetDevice, 0, (CUdevice *))                                                             \
    X(cuStreamGetCtx, 0, (CUstream, CUcontext *))                                                  \
    X(cuStreamCreate, 0, (CUstream *, unsigned))                                                   \
    X(cuStreamDestroy_v2, 0, (CUstream))                                                           \
    X(cuStreamSynchronize, 0, (CUstream))                                                          \
    X(cuStreamWaitEvent, 0, (CUstream, CUevent, unsigned))                                         \
    X(cuEventCreate, 0, (CUevent *, unsigned))                                                     \
    X(cuEventDestroy_v2, 0, (CUevent))                                                             \
    X(cuEventRecord, 0, (CUevent, CUstream))                                                       \
    X(cuEventQuery, 0, (CUevent))                                                                  \
    X(cuEventSynchronize, 0, (CUevent))                                                            \
    X(cuMemAlloc_v2, 0, (CUdeviceptr *, size_t))                                                   \
    X(cuMemAllocManaged, 0, (CUdeviceptr *, size_t, unsigned))                                     \
    X(cuMemFree_v2, 0, (CUdeviceptr))                                                              \
    X(cuMemHostAlloc, 0, (void **, size_t, unsigned))                                              \
    X(cuMemFreeHost, 0, (void *))                                                                  \
    X(cuPointerGetAttribute, 0, (void *, CUpointer_attribute, CUdeviceptr))                        \
    X(cuMemsetD8Async, 0, (CUdeviceptr, unsigned char, size_t, CUstream))                          \
    X(cuMemcpyHtoDAsync_v2, 0, (CUdeviceptr, const void *, size_t, CUstream))                      \
    X(cuMemcpyDtoHAsync_v2, 0, (void *, CUdeviceptr, size_t, CUstream))                            \
    X(cuMemcpy2DAsync_v2, 0, (const CUDA_MEMCPY2D *, CUstream))                                    \
    X(cuModuleLoadData, 0, (CUmodule *, const void *))                                             \
    X(cuModuleUnload, 0, (CUmodule))                                                               \
    X(cuModuleGetFunction, 0, (CUfunction *, CUmodule, const char *))                              \
    X(cuFuncGetParamInfo, 1, (CUfunction, size_t, size_t *, size_t *))                             \
    X(cuGraphCreate, 1, (CUgraph *, unsigned))                                                     \
    X(cuGraphDestroy, 1, (CUgraph))                                                                \
    X(cuGraphAddKernelNode_v2, 1,                                                                  \
      (CUgraphNode *, CUgraph, const CUgraphNode *, size_t, const CUDA_KERNEL_NODE_PARAMS *))      \
    X(cuGraphInstantiateWithFlags, 1, (CUgraphExec *, CUgraph, unsigned long long))                \
    X(cuGraphExecKernelNodeSetParams_v2, 1,                                                        \
      (CUgraphExec, CUgraphNode, const CUDA_KERNEL_NODE_PARAMS *))                                 \
    X(cuGraphExecDestroy, 1, (CUgraphExec))                                                        \
    X(cuGraphLaunch, 1, (CUgraphExec, CUstream))                                                   \
    X(cuLaunchKernel, 0,                                                                           \
      (CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream, \
       void **, void **))

/* The same; each returns an nvrtcResult. */
#define NVRTC_FUNCTIONS(X)                                                                         \
    X(nvrtcCreateProgram, 0,                                                                       \
      (nvrtcProgram *, const char *, const char *, int, const char *const *, const char *const *)) \
    X(nvrtcCompileProgram, 0, (nvrtcProgram, int, const char *const *))                            \
    X(nvrtcGetProgramLogSize, 0, (nvrtcProgram, size_t *))                                         \
    X(nvrtcGetProgramLog, 0, (nvrtcProgram, char *))                                               \
    X(nvrtcGetCUBINSize, 0, (nvrtcProgram, size_t *))                                              \
    X(nvrtcGetCUBIN, 0, (nvrtcProgram, char *))                                                    \
    X(nvrtcGetPTXSize, 0, (nvrtcProgram, size_t *))                                                \
    X(nvrtcGetPTX, 0, (nvrtcProgram, char *))                                                      \
    X(nvrtcVersion, 0, (int *, int *))                                                             \
    X(nvrtcGetNumSupportedArchs, 0, (int *))                                                       \
    X(nvrtcGetSupportedArchs, 0, (int *))                                                          \
    X(nvrtcDestroyProgram, 0, (nvrtcProgram *))

/* The same; each returns a cufftResult. */
#define CUFFT_FUNCTIONS(X)                                                                         \
    X(cufftPlanMany, 0,                                                                            \
      (cufftHandle *, int, int *, int *, int, int, int *, int, int, cufftType, int))               \
    X(cufftSetStream, 0, (cufftHandle, CUstream))                                                  \
    X(cufftExecR2C, 0, (cufftHandle, float *, cufftComplex *))                                     \
    X(cufftExecC2R, 0, (cufftHandle, cufftComplex *, float *))                                     \
    X(cufftExecC2C, 0, (cufftHandle, cufftComplex *, cufftComplex *, int))                         \
    X(cufftDestroy, 0, (cufftHandle))

#endif
