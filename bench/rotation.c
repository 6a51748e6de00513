#include "rotation.h"

#include <stdlib.h>
#include <string.h>

enum { ROTATION_BYTES = 256 << 20 };

static size_t bytes_of(spx_image image) {
    return (size_t)image.width * (size_t)image.height * image.type;
}

rotation make_rotation(spx_device *device, spx_image first, int distinct) {
    const size_t bytes = bytes_of(first);
    const size_t count = (size_t)distinct * (1 + ROTATION_BYTES / ((size_t)distinct * bytes));
    rotation self = {device,
                     first,
                     (int)count,
                     0,
                     must_have(calloc(count, sizeof(void *))),
                     must_have(calloc(count, sizeof(spx_array *)))};
    for (size_t i = 0; i < count; i++) {
        void *handle;
        must(spx_pinned_alloc(device, bytes, &self.pinned[i]));
        memcpy(self.pinned[i], (const char *)first.data + i % (size_t)distinct * bytes, bytes);
        must(spx_array_wrap_host(device, self.pinned[i], bytes, &self.arrays[i]));
        must(spx_array_device(self.arrays[i], SPX_READ, &handle));
    }
    return self;
}

void add_pageable_copies(rotation *self) {
    const size_t bytes = bytes_of(self->shape);
    self->pageable = must_have(malloc((size_t)self->count * bytes));
    for (size_t i = 0; i < (size_t)self->count; i++)
        memcpy(self->pageable + i * bytes, self->pinned[i], bytes);
}

void free_rotation(rotation *self) {
    free(self->pageable);
    for (int i = 0; i < self->count; i++) {
        spx_array_destroy(&self->arrays[i]);
        spx_pinned_free(self->device, self->pinned[i]);
    }
    free(self->arrays);
    free(self->pinned);
}

static int take_index(rotation *self) {
    const int index = self->next;
    self->next = (index + 1) % self->count;
    return index;
}

spx_image next_image(rotation *self) {
    const int index = take_index(self);
    spx_image image = self->shape;
    image.data = self->resident   ? NULL
                 : self->pageable ? self->pageable + (size_t)index * bytes_of(image)
                                  : self->pinned[index];
    image.array = self->resident ? self->arrays[index] : NULL;
    return image;
}

void upload_images(void *images, int count) {
    rotation *self = images;
    for (int i = 0; i < count; i++) {
        spx_array *array = self->arrays[take_index(self)];
        void *memory;
        must(spx_array_host(array, SPX_READ_WRITE, &memory));
        must(spx_array_device(array, SPX_READ, &memory));
    }
}

bool needs_uploads(const rotation *self) {
    return strcmp(spx_device_describe(self->device)->backend, "cpu") != 0;
}
