#include "device/module.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/cache.h"
#include "device/graph.h"

extern const char device_prelude_source[];

typedef struct kept_module {
    const char *source;
    device_module *module;
    struct kept_module *next;
    char options[];
} kept_module;

char *with_prelude(const char *source) {
    char *whole;
    return asprintf(&whole, "%s\n#line 1\n%s\n", device_prelude_source, source) < 0 ? NULL : whole;
}

static bool load_cached(spx_device *device, const cache_key *key, device_module **module,
                        blob *binary) {
    if (!cache_read(key, binary))
        return false;
    if (device->backend->load(device, MODULE_BINARY, *binary, module) == SPX_OK) {
        spx_log(SPX_LOG_DEBUG, "took a program from the cache");
        return true;
    }
    spx_log(SPX_LOG_DEBUG, "the driver rejects a cached program: %s", spx_last_error());
    free(binary->data);
    *binary = (blob){0};
    return false;
}

/* NVIDIA's OpenCL ignores #line, and names the source <kernel>. */
static spx_status explain_line_numbers(spx_status status) {
    if (status != SPX_ERROR_BUILD || !strstr(spx_last_error(), "<kernel>:"))
        return status;
    int lines = 2;
    for (const char *letter = device_prelude_source; *letter; letter++)
        lines += *letter == '\n';
    return FAIL(status, "%s\nTake %d from these line numbers, for the prelude.", spx_last_error(),
                lines);
}

static spx_status compile_and_store(spx_device *device, const cache_key *key,
                                    device_module **module, blob *binary) {
    const double start = seconds_now();
    TRY(explain_line_numbers(
        device->backend->build(device, key->source, key->options, module, binary)));
    spx_log(SPX_LOG_DEBUG, "compiled a program in %.2f s (%s)", seconds_now() - start,
            key->options);
    if (binary->size)
        cache_write(key, *binary);
    return SPX_OK;
}

spx_status module_build(spx_device *device, const char *source, const char *options,
                        bool reads_files, device_module **module, blob *binary) {
    const spx_device_info *info = &device->info;
    char name[sizeof *info];
    snprintf(name, sizeof name, "%s, %s, %s", info->backend, info->platform, info->name);
    char *whole = with_prelude(source);
    if (!whole)
        return OUT_OF_MEMORY();
    const cache_key key = {name, info->driver, options, whole};

    spx_status status = SPX_OK;
    if (reads_files) {
        status =
            explain_line_numbers(device->backend->build(device, whole, options, module, binary));
    } else if (!load_cached(device, &key, module, binary)) {
        /* Whoever held the lock has usually stored this very program. */
        const cache_lock lock = cache_acquire(&key);
        if (!lock.waited || !load_cached(device, &key, module, binary))
            status = compile_and_store(device, &key, module, binary);
        cache_release(&key, lock);
    }
    free(whole);
    return status;
}

static spx_status find_or_build(spx_device *device, const char *source, const char *options,
                                device_module **module) {
    for (const kept_module *kept = device->modules; kept; kept = kept->next) {
        if (kept->source == source && strcmp(kept->options, options) == 0) {
            *module = kept->module;
            return SPX_OK;
        }
    }
    kept_module *kept = malloc(sizeof *kept + strlen(options) + 1);
    if (!kept)
        return OUT_OF_MEMORY();
    blob binary = {0};
    const spx_status status = module_build(device, source, options, false, module, &binary);
    free(binary.data);
    if (status != SPX_OK) {
        free(kept);
        return status;
    }
    *kept = (kept_module){source, *module, device->modules};
    memcpy(kept->options, options, strlen(options) + 1);
    device->modules = kept;
    return SPX_OK;
}

const char *quick_math_option(const spx_device *device) {
    return device->backend == &cuda_backend ? "--use_fast_math" : "";
}

spx_status kernel_open(spx_device *device, const char *source, const char *options,
                       const char *name, device_kernel *kernel) {
    device_module *module = NULL;
    pthread_mutex_lock(&device->lock);
    spx_status status = find_or_build(device, source, options, &module);
    if (status == SPX_OK)
        status = device->backend->kernel_open(device, module, name, kernel);
    pthread_mutex_unlock(&device->lock);
    /* We chose the kernel's name, so a missing kernel is not the caller's mistake. */
    return status == SPX_ERROR_ARGUMENT ? SPX_ERROR_BUILD : status;
}

void kernel_close(spx_device *device, device_kernel *kernel) {
    if (kernel->handle)
        device->backend->kernel_close(kernel);
    kernel->handle = NULL;
}

void unload_kept_modules(spx_device *device) {
    while (device->modules) {
        kept_module *kept = device->modules;
        device->modules = kept->next;
        device->backend->unload(device, kept->module);
        free(kept);
    }
}

spx_status kernel_launch(spx_device *device, device_stream *stream, const device_kernel *kernel,
                         spx_grid grid, const kernel_argument *arguments, int count) {
    if (kernel->argument_count >= 0 && count != kernel->argument_count)
        return FAIL(SPX_ERROR_ARGUMENT, "the kernel takes %d arguments, not %d",
                    kernel->argument_count, count);
    for (int i = 0; i < count; i++) {
        const size_t size = arguments[i].memory ? sizeof(void *) : arguments[i].size;
        if (kernel->argument_sizes[i] && size != kernel->argument_sizes[i])
            return FAIL(SPX_ERROR_ARGUMENT, "the kernel's argument %d has %zu bytes, not %zu", i,
                        kernel->argument_sizes[i], size);
    }
    for (int axis = 0; axis < 3; axis++) {
        grid.groups[axis] = MAX(grid.groups[axis], 1);
        grid.group_size[axis] = MAX(grid.group_size[axis], 1);
    }
    launch_graph *graph = gathering_graph();
    return graph ? graph_gather(graph, kernel, grid, arguments, count)
                 : device->backend->launch(device, stream, kernel, grid, arguments, count);
}
