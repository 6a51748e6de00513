/* For NVIDIA's libraries, which work in the calling thread's current context. */
#ifndef SUBPIX_DEVICE_CUDA_H
#define SUBPIX_DEVICE_CUDA_H

#include "device/device.h"

/* Makes the device's context current, until cuda_leave(). */
spx_status cuda_enter(spx_device *device);
void cuda_leave(void);

#endif
