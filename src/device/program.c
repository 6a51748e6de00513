/* The caller's own programs. */
#include <stdlib.h>
#include <string.h>

#include "device/array.h"
#include "device/module.h"

typedef struct named_kernel {
    device_kernel kernel;
    struct named_kernel *next;
    char name[];
} named_kernel;

struct spx_program {
    spx_device *device;
    device_module *module;
    blob binary;
    pthread_mutex_t lock; /* an OpenCL kernel holds its arguments, so launches take turns */
    named_kernel *kernels;
};

static spx_status blank_program(spx_device *device, unsigned ability, const char *what,
                                spx_program **program) {
    TRY(device_check(device));
    if (!(device->info.abilities & ability))
        return FAIL(SPX_ERROR_UNSUPPORTED, "%s (%s) does not take %s", device->info.selector,
                    device->info.name, what);
    spx_program *self = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    self->device = device_retain(device);
    pthread_mutex_init(&self->lock, NULL);
    *program = self;
    return SPX_OK;
}

static spx_status keep_if_built(spx_status status, spx_program **program) {
    if (status != SPX_OK)
        spx_program_destroy(program);
    return status;
}

static bool has_include(const char *source) {
    for (const char *mark = source; (mark = strchr(mark, '#'));) {
        mark += 1 + strspn(mark + 1, " \t");
        if (strncmp(mark, "include", strlen("include")) == 0)
            return true;
    }
    return false;
}

spx_status spx_program_from_source(spx_device *device, const char *source, const char *options,
                                   spx_program **program) {
    REQUIRE(program);
    *program = NULL;
    REQUIRE(device && source);
    TRY(blank_program(device, SPX_CAN_RUN_PROGRAMS, "programs; open cuda or opencl", program));
    spx_program *self = *program;
    options = options ? options : "";
    const bool reads_files = has_include(source) || strstr(options, "-include");
    return keep_if_built(
        module_build(device, source, options, reads_files, &self->module, &self->binary), program);
}

static spx_status load(spx_program *self, module_form form, const void *code, size_t bytes) {
    self->binary = (blob){calloc(1, bytes + 1), bytes};
    if (!self->binary.data)
        return OUT_OF_MEMORY();
    memcpy(self->binary.data, code, bytes);
    TRY(self->device->backend->load(self->device, form, self->binary, &self->module));
    if (form != MODULE_BINARY)
        self->binary.size = 0;
    return SPX_OK;
}

spx_status spx_program_from_binary(spx_device *device, const void *binary, size_t bytes,
                                   spx_program **program) {
    REQUIRE(program);
    *program = NULL;
    REQUIRE(device && binary && bytes > 0);
    TRY(blank_program(device, SPX_CAN_RUN_PROGRAMS, "programs; open cuda or opencl", program));
    return keep_if_built(load(*program, MODULE_BINARY, binary, bytes), program);
}

spx_status spx_program_from_spir(spx_device *device, const void *module, size_t bytes,
                                 spx_program **program) {
    REQUIRE(program);
    *program = NULL;
    REQUIRE(device && module && bytes >= 4);
    const bool is_spirv = memcmp(module, "\x03\x02\x23\x07", 4) == 0;
    if (!is_spirv && memcmp(module, "BC\xc0\xde", 4) != 0)
        return FAIL(SPX_ERROR_ARGUMENT, "the module is neither SPIR (LLVM bitcode) nor SPIR-V");
    TRY(blank_program(device, is_spirv ? SPX_CAN_LOAD_SPIRV : SPX_CAN_LOAD_SPIR,
                      is_spirv ? "SPIR-V" : "SPIR", program));
    return keep_if_built(load(*program, is_spirv ? MODULE_SPIRV : MODULE_SPIR, module, bytes),
                         program);
}

spx_status spx_program_binary(spx_program *program, const void **binary, size_t *bytes) {
    REQUIRE(program && binary && bytes);
    if (!program->binary.size)
        return FAIL(SPX_ERROR_UNSUPPORTED, "this program has no device binary");
    *binary = program->binary.data;
    *bytes = program->binary.size;
    return SPX_OK;
}

void spx_program_destroy(spx_program **program) {
    if (!program || !*program)
        return;
    spx_program *self = *program;
    *program = NULL;
    if (is_inherited(self->device))
        return;
    while (self->kernels) {
        named_kernel *first = self->kernels;
        self->kernels = first->next;
        kernel_close(self->device, &first->kernel);
        free(first);
    }
    if (self->module)
        self->device->backend->unload(self->device, self->module);
    free(self->binary.data);
    pthread_mutex_destroy(&self->lock);
    spx_device_close(&self->device);
    free(self);
}

static spx_status find_kernel(spx_program *self, const char *name, const device_kernel **kernel) {
    named_kernel *entry = self->kernels;
    while (entry && strcmp(entry->name, name) != 0)
        entry = entry->next;
    if (!entry) {
        device_kernel opened;
        TRY(self->device->backend->kernel_open(self->device, self->module, name, &opened));
        entry = malloc(sizeof *entry + strlen(name) + 1);
        if (!entry) {
            kernel_close(self->device, &opened);
            return OUT_OF_MEMORY();
        }
        *entry = (named_kernel){opened, self->kernels};
        memcpy(entry->name, name, strlen(name) + 1);
        self->kernels = entry;
    }
    *kernel = &entry->kernel;
    return SPX_OK;
}

/* Arrays count as written only once the launch has succeeded, so that a refusal loses nothing. */
static spx_status launch(spx_program *self, const char *name, spx_grid grid,
                         const spx_argument *arguments, int count) {
    const device_kernel *kernel;
    TRY(find_kernel(self, name, &kernel));
    kernel_argument resolved[SPX_MAX_ARGUMENTS];
    for (int i = 0; i < count; i++) {
        const spx_argument *argument = &arguments[i];
        resolved[i] = (kernel_argument){.value = argument->value, .size = argument->size};
        if (!argument->array)
            continue;
        TRY(array_prepare(argument->array, ON_DEVICE, argument->access));
        resolved[i].memory = &argument->array->memory;
    }
    TRY(kernel_launch(self->device, self->device->stream, kernel, grid, resolved, count));
    for (int i = 0; i < count; i++)
        if (arguments[i].array && arguments[i].access != SPX_READ)
            arguments[i].array->current = ON_DEVICE;
    return SPX_OK;
}

spx_status spx_program_launch(spx_program *program, const char *name, spx_grid grid,
                              const spx_argument *arguments, int count) {
    REQUIRE(program && name && count >= 0 && count <= SPX_MAX_ARGUMENTS && (arguments || !count));
    TRY(device_check(program->device));
    for (int i = 0; i < count; i++) {
        const spx_argument *argument = &arguments[i];
        if (argument->array ? argument->array->device != program->device
                            : !argument->value || !argument->size)
            return FAIL(SPX_ERROR_ARGUMENT,
                        "argument %d must be an array of the program's device, or a value with "
                        "its size",
                        i);
    }
    pthread_mutex_lock(&program->lock);
    const spx_status status = launch(program, name, grid, arguments, count);
    pthread_mutex_unlock(&program->lock);
    return status;
}
