/* NVIDIA's run-time compiler. It needs no GPU, and is loaded only when the cache lacks a kernel. */
#ifndef SUBPIX_DEVICE_NVRTC_H
#define SUBPIX_DEVICE_NVRTC_H

#include "device/backend.h"

/* `architecture` is 90 for compute capability 9.0. A zero byte follows the cubin. */
spx_status nvrtc_compile(const char *source, const char *options, int architecture, blob *cubin);

#endif
