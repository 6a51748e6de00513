#include "device/array.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/image.h"

static spx_status blank_array(spx_device *device, size_t bytes, spx_array **array) {
    if (!array)
        return FAIL(SPX_ERROR_ARGUMENT, "a new array needs the address of a handle");
    *array = NULL;
    if (!device || bytes == 0 || bytes > PTRDIFF_MAX)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "an array needs a device, and a size of 1 byte or more that memory could have");
    TRY(device_check(device));
    spx_array *self = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    self->device = device_retain(device);
    self->bytes = bytes;
    *array = self;
    return SPX_OK;
}

static spx_status allocate(spx_array *self, bool shared, bool zeroed) {
    spx_device *device = self->device;
    self->owned = self->current = ON_DEVICE;
    if (shared && !is_host(device))
        TRY(device->backend->shared_alloc(device, self->bytes, &self->memory));
    else
        TRY(device->backend->alloc(device, self->bytes, &self->memory));
    if (self->memory.shared) {
        self->host = self->memory.handle;
        TRY(array_prepare(self, ON_HOST, SPX_OVERWRITE));
        if (zeroed)
            memset(self->host, 0, self->bytes);
    }
    return SPX_OK;
}

static spx_status create(spx_device *device, size_t bytes, bool shared, bool zeroed,
                         spx_array **array) {
    TRY(blank_array(device, bytes, array));
    const spx_status status =
        shared && !(device->info.abilities & SPX_CAN_SHARE_MEMORY)
            ? FAIL(SPX_ERROR_UNSUPPORTED, "%s has no shared virtual memory", device->info.selector)
            : allocate(*array, shared, zeroed);
    if (status != SPX_OK)
        spx_array_destroy(array);
    return status;
}

spx_status spx_array_create(spx_device *device, size_t bytes, spx_array **array) {
    return create(device, bytes, false, true, array);
}

spx_status spx_array_create_shared(spx_device *device, size_t bytes, spx_array **array) {
    return create(device, bytes, true, true, array);
}

spx_status array_create_unset(spx_device *device, size_t bytes, spx_array **array) {
    return create(device, bytes, false, false, array);
}

static spx_status wrap(spx_device *device, void *memory, size_t bytes, array_side side,
                       spx_array **array) {
    TRY(blank_array(device, bytes, array));
    if (!memory) {
        spx_array_destroy(array);
        return FAIL(SPX_ERROR_ARGUMENT, "the memory to wrap is NULL");
    }
    spx_array *self = *array;
    self->current = side;
    if (side == ON_HOST || is_host(device))
        self->host = memory;
    if (side == ON_DEVICE || is_host(device))
        self->memory = (device_memory){memory, is_host(device)};
    return SPX_OK;
}

spx_status spx_array_wrap_host(spx_device *device, void *memory, size_t bytes, spx_array **array) {
    return wrap(device, memory, bytes, ON_HOST, array);
}

spx_status spx_array_wrap_device(spx_device *device, void *handle, size_t bytes,
                                 spx_array **array) {
    return wrap(device, handle, bytes, ON_DEVICE, array);
}

void spx_array_destroy(spx_array **array) {
    if (!array || !*array)
        return;
    spx_array *self = *array;
    *array = NULL;
    if (is_inherited(self->device))
        return;
    if (self->owned & ON_HOST)
        spx_pinned_free(self->device, self->host);
    if (self->owned & ON_DEVICE)
        device_free(self->device, &self->memory);
    spx_device_close(&self->device);
    free(self);
}

static spx_status allocate_side(spx_array *self, array_side side) {
    spx_device *device = self->device;
    if (side == ON_HOST ? self->host : self->memory.handle)
        return SPX_OK;
    self->owned |= side;
    if (side == ON_HOST)
        return spx_pinned_alloc(device, self->bytes, &self->host);
    return device->backend->alloc(device, self->bytes, &self->memory);
}

/* Copies follow the kernels launched so far, and are over when this returns. */
static spx_status transfer(spx_array *self, array_side target) {
    spx_device *device = self->device;
    if (target == ON_HOST) {
        TRY(device->backend->download(device, device->stream, self->memory, self->bytes,
                                      self->host));
        self->transfers.downloads++;
    } else {
        const host_rows all = {self->host, self->bytes, self->bytes, 1};
        TRY(device_upload(device, device->stream, all, self->memory));
        self->transfers.uploads++;
    }
    return device->backend->finish(device, device->stream);
}

spx_status array_prepare(spx_array *self, array_side side, spx_access access) {
    spx_device *device = self->device;
    REQUIRE(access == SPX_READ || access == SPX_OVERWRITE || access == SPX_READ_WRITE);
    TRY(device_check(device));
    if (is_host(device) || (self->current & side))
        return SPX_OK;
    if (self->memory.shared) {
        TRY(device->backend->hand_over(device, self->memory, self->bytes, side == ON_HOST));
        self->current = side;
        return SPX_OK;
    }
    TRY(allocate_side(self, side));
    if (access != SPX_OVERWRITE) {
        TRY(transfer(self, side));
        self->current = ON_BOTH;
    }
    return SPX_OK;
}

static spx_status access_side(spx_array *self, array_side side, spx_access access, void **memory) {
    if (!self || !memory)
        return FAIL(SPX_ERROR_ARGUMENT, "access needs an array, and a place for its address");
    TRY(array_prepare(self, side, access));
    if (access != SPX_READ && !is_host(self->device))
        self->current = side;
    *memory = side == ON_HOST ? self->host : self->memory.handle;
    return SPX_OK;
}

spx_status spx_array_host(spx_array *array, spx_access access, void **memory) {
    return access_side(array, ON_HOST, access, memory);
}

spx_status spx_array_device(spx_array *array, spx_access access, void **handle) {
    return access_side(array, ON_DEVICE, access, handle);
}

static bool is_ours(const spx_array *self) {
    return self->owned & ON_DEVICE && (self->owned & ON_HOST || !self->host || self->memory.shared);
}

spx_status spx_array_exchange(spx_array *result, spx_array *spare) {
    REQUIRE(result && spare && result->device == spare->device && result->bytes == spare->bytes);
    REQUIRE(is_ours(result) && is_ours(spare));
    REQUIRE(result->memory.shared == spare->memory.shared);
    TRY(device_check(result->device));
    if (result->host) /* a queue downloads into it without asking */
        TRY(allocate_side(spare, ON_HOST));
    const spx_array kept = *result;
    *result = *spare;
    *spare = kept;
    return SPX_OK;
}

size_t spx_array_size(const spx_array *array) {
    return array ? array->bytes : 0;
}

spx_transfers spx_array_transfers(const spx_array *array) {
    return array ? array->transfers : (spx_transfers){0};
}

spx_status array_of_constants(spx_device *device, const void *data, size_t bytes,
                              spx_array **array) {
    void *host;
    TRY(spx_array_create(device, bytes, array));
    TRY(spx_array_host(*array, SPX_OVERWRITE, &host));
    memcpy(host, data, bytes);
    return array_prepare(*array, ON_DEVICE, SPX_READ);
}

spx_status image_on_host(const spx_image *image, spx_image *view) {
    *view = (spx_image){image->data, image->width, image->height, image->stride, image->type};
    if (image->array) {
        TRY(array_prepare(image->array, ON_HOST, SPX_READ));
        view->data = (const char *)image->array->host + image->offset;
    }
    return SPX_OK;
}

spx_status name_bad_pixel(const spx_image *image, int top, int rows) {
    spx_image view;
    TRY(image_on_host(image, &view));
    for (int y = 0; y < rows; y++) {
        for (int x = 0; x < view.width; x++) {
            const float value = image_pixel(&view, x, top + y);
            if (!isfinite(value))
                return FAIL(SPX_ERROR_INPUT,
                            "the pixel at x = %d, y = %d is %s, and would spoil the whole image; "
                            "replace it with a number",
                            x, y, isnan(value) ? "NaN" : "infinite");
        }
    }
    return FAIL(SPX_ERROR_INPUT, "the pixels are too large to add up; scale them down");
}
