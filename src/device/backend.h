/* The one table through which everything reaches CUDA, OpenCL or the host. The layer above it
 * validates arguments, so a back end only translates calls and errors. */
#ifndef SUBPIX_DEVICE_BACKEND_H
#define SUBPIX_DEVICE_BACKEND_H

#include "base/common.h"
#include "subpix/program.h"

enum { MAX_DEVICES = 32 /* of one back end */ };

/* Each is the driver's own object, or the back end's wrapper of it. */
typedef struct device_stream device_stream;
typedef struct device_event device_event;
typedef struct device_module device_module;
typedef struct device_graph device_graph;

typedef struct device_memory {
    void *handle;        /* a CUDA pointer, a cl_mem or a host address */
    bool shared;         /* the handle is an address that both sides use */
    unsigned job_stride; /* bytes between the copies for the jobs of a batch (batch.h), or 0 */
} device_memory;

typedef struct device_kernel {
    void *handle;
    int argument_count;                       /* -1 if the driver does not say */
    size_t argument_sizes[SPX_MAX_ARGUMENTS]; /* 0 likewise */
} device_kernel;

/* Either memory, or a value and its size. */
typedef struct kernel_argument {
    const device_memory *memory;
    const void *value;
    size_t size;
} kernel_argument;

/* One launch of a graph. */
typedef struct graph_launch {
    void *kernel; /* its handle */
    spx_grid grid;
    void **values; /* the address of each argument */
    void *node;    /* the driver's */
} graph_launch;

/* Rows on the host, which an upload packs without gaps. */
typedef struct host_rows {
    const void *first;
    size_t bytes, stride, count;
    size_t target_offset; /* the bytes before them in the device's memory */
} host_rows;

typedef enum module_form { MODULE_BINARY, MODULE_SPIR, MODULE_SPIRV } module_form;

/* Bytes from malloc(). */
typedef struct blob {
    void *data;
    size_t size;
} blob;

typedef struct backend {
    const char *name;

    /* Loads the runtime and describes at least one device. SPX_ERROR_NO_DEVICE means that there
     * is none, and any other failure that the runtime is broken. */
    spx_status (*list)(spx_device_info list[MAX_DEVICES], int *count);
    /* Sets the device's `context` and `stream`. close() undoes it, even after a failure. */
    spx_status (*open)(spx_device *device, int index);
    void (*close)(spx_device *device);

    /* A driver's new memory is zeroed on the device's stream; the host's holds anything. What a
     * failure leaves in `memory` is still to be freed. */
    spx_status (*alloc)(spx_device *device, size_t bytes, device_memory *memory);
    void (*free)(spx_device *device, device_memory memory);
    spx_status (*pinned_alloc)(spx_device *device, size_t bytes, void **memory);
    void (*pinned_free)(spx_device *device, void *memory);

    /* The host has none of the rest. */

    /* Whether the driver can copy from this memory as it is. */
    bool (*is_pinned)(spx_device *device, const void *memory);

    /* Like open(), on the caller's stream. Finds the device's index in the list. */
    spx_status (*adopt)(spx_device *device, void *stream, int *index);

    spx_status (*shared_alloc)(spx_device *device, size_t bytes, device_memory *memory);
    /* Passes shared memory to the host, once kernels are done with it, or back. */
    spx_status (*hand_over)(spx_device *device, device_memory memory, size_t bytes, bool to_host);

    /* Work on one stream runs in order. Copies and launches return before they are done. */
    spx_status (*stream_create)(spx_device *device, device_stream **stream);
    void (*stream_destroy)(spx_device *device, device_stream *stream);
    spx_status (*finish)(spx_device *device, device_stream *stream);
    spx_status (*upload)(spx_device *device, device_stream *stream, host_rows rows,
                         device_memory target);
    spx_status (*download)(spx_device *device, device_stream *stream, device_memory source,
                           size_t bytes, void *target);

    /* An event marks the point that a stream had reached when it was last recorded. */
    spx_status (*event_create)(spx_device *device, device_event **event);
    void (*event_destroy)(spx_device *device, device_event *event);
    spx_status (*record)(spx_device *device, device_stream *stream, device_event *event);
    spx_status (*stream_await)(spx_device *device, device_stream *stream, device_event *event);
    /* Without `block`, an event still to come gives SPX_TIMEOUT. */
    spx_status (*host_await)(spx_device *device, device_event *event, bool block);

    /* The binary is left empty if the driver gives none. */
    spx_status (*build)(spx_device *device, const char *source, const char *options,
                        device_module **module, blob *binary);
    /* A zero byte follows the code. */
    spx_status (*load)(spx_device *device, module_form form, blob code, device_module **module);
    void (*unload)(spx_device *device, device_module *module);
    spx_status (*kernel_open)(spx_device *device, device_module *module, const char *name,
                              device_kernel *kernel);
    void (*kernel_close)(device_kernel *kernel);
    /* One thread at a time may launch a given kernel. */
    spx_status (*launch)(spx_device *device, device_stream *stream, const device_kernel *kernel,
                         spx_grid grid, const kernel_argument *arguments, int count);

    /* Graphs of launches that run one after another. These may all be NULL. */
    bool (*has_graphs)(void);
    /* Sets the launches' nodes. What a failure leaves in `graph` is still to be destroyed. */
    spx_status (*graph_build)(spx_device *device, graph_launch *launches, int count,
                              device_graph **graph);
    spx_status (*graph_update)(spx_device *device, device_graph *graph, const graph_launch *launch);
    spx_status (*graph_start)(spx_device *device, device_stream *stream, device_graph *graph);
    void (*graph_destroy)(spx_device *device, device_graph *graph);
} backend;

extern const backend host_backend, cuda_backend, opencl_backend;

#endif
