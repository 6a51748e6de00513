/* Our declarations of CUDA, NVRTC and cuFFT against the toolkit's. It passes if it compiles. */
#include <cuda.h>
#include <cufft.h>
#include <nvrtc.h>

#include "device/cuda_api.h"

#define SAME_VALUE(name, value) _Static_assert((name) == (value), #name);
CUDA_CONSTANTS(SAME_VALUE)

typedef struct our_memcpy2d {
    CUDA_MEMCPY2D_FIELDS(CUDA_FIELD)
} our_memcpy2d;
#define SAME_PLACE(type, name)                                                                     \
    _Static_assert(offsetof(our_memcpy2d, name) == offsetof(CUDA_MEMCPY2D, name), #name);
CUDA_MEMCPY2D_FIELDS(SAME_PLACE)
_Static_assert(sizeof(our_memcpy2d) == sizeof(CUDA_MEMCPY2D), "CUDA_MEMCPY2D");

typedef struct our_kernel_node {
    CUDA_KERNEL_NODE_FIELDS(CUDA_FIELD)
} our_kernel_node;
#define SAME_NODE_PLACE(type, name)                                                                \
    _Static_assert(offsetof(our_kernel_node, name) == offsetof(CUDA_KERNEL_NODE_PARAMS, name),     \
                   #name);
CUDA_KERNEL_NODE_FIELDS(SAME_NODE_PLACE)
_Static_assert(sizeof(our_kernel_node) == sizeof(CUDA_KERNEL_NODE_PARAMS), "a kernel node");

#define SAME_TYPE(result, name, parameters)                                                        \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), result parameters), #name);
#define SAME_CUDA_TYPE(name, optional, parameters) SAME_TYPE(CUresult, name, parameters)
#define SAME_NVRTC_TYPE(name, optional, parameters) SAME_TYPE(nvrtcResult, name, parameters)
#define SAME_CUFFT_TYPE(name, optional, parameters) SAME_TYPE(cufftResult, name, parameters)
CUFFT_FUNCTIONS(SAME_CUFFT_TYPE)
CUDA_FUNCTIONS(SAME_CUDA_TYPE)
NVRTC_FUNCTIONS(SAME_NVRTC_TYPE)

_Static_assert(sizeof(CUdeviceptr) == sizeof(void *) && sizeof(CUdevice) == sizeof(int) &&
                   sizeof(CUresult) == sizeof(int) && sizeof(CUmemorytype) == sizeof(int),
               "the types that we declare without the toolkit");
