/* Finding and opening devices. docs/devices.md describes selectors, fallback and variables.
 *
 * A device may be used from any number of threads. After fork(), the child must open its own. */
#ifndef SUBPIX_DEVICE_H
#define SUBPIX_DEVICE_H

#include <stddef.h>
#include <stdint.h>

#include "status.h"

typedef struct spx_device spx_device;

enum {
    SPX_CAN_RUN_PROGRAMS = 1,
    SPX_CAN_USE_DOUBLE = 2,
    SPX_CAN_LOAD_SPIR = 4,
    SPX_CAN_LOAD_SPIRV = 8,
    SPX_CAN_SHARE_MEMORY = 16,
};

typedef struct spx_device_info {
    char selector[32]; /* opens this very device, such as "cuda:0" */
    char backend[16];  /* "cpu", "cuda" or "opencl" */
    char type[16];     /* "cpu", "gpu" or "accelerator" */
    char name[128];
    char platform[128];
    char driver[128];      /* its version; for our CPU path, the instruction set in use */
    uint64_t memory;       /* bytes; of the CPU, its cgroup's limit if that is lower */
    uint64_t local_memory; /* bytes a work group */
    int compute_units;
    unsigned abilities; /* SPX_CAN_ bits */
    int is_auto;        /* in a list, 1 for the device that "auto" tries first */
    int reserved[15];
} spx_device_info;

/* Loads every runtime, describes up to `capacity` devices and returns how many there are. */
SPX_API int spx_device_list(spx_device_info *list, int capacity);

/* Why the back end "cuda", "opencl" or "cpu" offers no device, or NULL if it offers one.
 * The text is valid as long as spx_last_error()'s. */
SPX_API const char *spx_backend_problem(const char *backend);

/* Opens "auto", "cpu", "cuda" or "opencl", each optionally followed by ":INDEX" or ":NAME", or
 * "opencl:PLATFORM:TYPE:NAME". NULL means $SUBPIX_DEVICE, or "auto" without it. Only plans made
 * on plain "auto" move to another device when the first cannot run them. */
SPX_API spx_status spx_device_open(const char *selector, spx_device **device);

/* Opens the device of the caller's CUstream or cudaStream_t ("cuda") or in-order
 * cl_command_queue ("opencl"), and runs all kernels on it. It stays the caller's, and must
 * outlive the device. */
SPX_API spx_status spx_device_adopt(const char *backend, void *stream, spx_device **device);

/* Gives up the handle and clears it. The device lives on until its plans, arrays and programs
 * are destroyed too. */
SPX_API void spx_device_close(spx_device **device);

/* Valid as long as the device. */
SPX_API const spx_device_info *spx_device_describe(const spx_device *device);

/* Threads for work on the CPU: 1 to 1024, or 0 (the default) for one a core. Call it before
 * making a plan. */
SPX_API spx_status spx_device_set_threads(spx_device *device, int threads);

/* The CUstream or cl_command_queue that kernels run on, or NULL for the CPU. Unless it is adopted,
 * work on frames from the host may run beside it. */
SPX_API void *spx_device_stream(const spx_device *device);

/* Waits for every kernel launched so far. */
SPX_API spx_status spx_device_finish(spx_device *device);

/* Host memory that the device reads directly, so that uploads overlap kernels at full speed.
 * Free it with spx_pinned_free() on the same device, before closing that; NULL is allowed there. */
SPX_API spx_status spx_pinned_alloc(spx_device *device, size_t bytes, void **memory);
SPX_API void spx_pinned_free(spx_device *device, void *memory);

#endif
