/* NVIDIA's run-time compiler. It needs no GPU, and is loaded only when the cache lacks a kernel. */
#ifndef SUBPIX_DEVICE_NVRTC_H
#define SUBPIX_DEVICE_NVRTC_H

#include "device/backend.h"

typedef struct nvrtc_target {
    int architecture;   /* 90 for compute capability 9.0 */
    int driver_version; /* 12040 for CUDA 12.4 */
} nvrtc_target;

/* Takes the installed NVRTC that suits the card best. The code is a cubin, or for a card that is
 * newer than any of them knows, PTX for the driver to compile. A zero byte follows it. */
spx_status nvrtc_compile(const char *source, const char *options, nvrtc_target target, blob *code);

#endif
