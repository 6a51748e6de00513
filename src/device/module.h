/* From source to kernels that can be launched, by way of the cache. */
#ifndef SUBPIX_DEVICE_MODULE_H
#define SUBPIX_DEVICE_MODULE_H

#include "device/device.h"

/* Puts the prelude before `source`. The result is from malloc(), or NULL. */
char *with_prelude(const char *source);

/* Takes the program from the cache, or compiles and stores it. One that `reads_files` is only
 * compiled, as the cache would not see them change. The caller frees `binary`, even after a
 * failure. */
spx_status module_build(spx_device *device, const char *source, const char *options,
                        bool reads_files, device_module **module, blob *binary);

/* The build option that lets quotients, roots and logarithms be off in their last bits, while NaN
 * still behaves. OpenCL has no such option, and allows most of that anyway. */
const char *quick_math_option(const spx_device *device);

/* Opens a kernel of one of our embedded sources. The device keeps the module for later plans. */
spx_status kernel_open(spx_device *device, const char *source, const char *options,
                       const char *name, device_kernel *kernel);
/* Does nothing to a kernel that is not open. */
void kernel_close(spx_device *device, device_kernel *kernel);
void unload_kept_modules(spx_device *device);

/* Checks the arguments against what the driver knows of the kernel, and launches it. */
spx_status kernel_launch(spx_device *device, device_stream *stream, const device_kernel *kernel,
                         spx_grid grid, const kernel_argument *arguments, int count);

/* LAUNCH(device, &kernel, grid, MEMORY(input), VALUE(count)) */
#define MEMORY(name) ((kernel_argument){.memory = &(name)})
#define VALUE(name) ((kernel_argument){.value = &(name), .size = sizeof(name)})
#define IMAGE(image) MEMORY((image).memory), VALUE((image).offset), VALUE((image).pitch)
#define LAUNCH(device, ...) LAUNCH_ON(device, (device)->stream, __VA_ARGS__)
#define LAUNCH_ON(device, stream, kernel, grid, ...)                                               \
    kernel_launch(device, stream, kernel, grid, (kernel_argument[]){__VA_ARGS__},                  \
                  LENGTH(((kernel_argument[]){__VA_ARGS__})))

#endif
