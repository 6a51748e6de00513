#include "stage_bench.h"

#include <string.h>

#include "device/array.h"
#include "synth/random.h"

enum { GUARD_BYTES = 512, GUARD = 0x5a, FRAME_OFFSET = 3, FRAME_PADDING = 5 };

void *add_buffer(stage_bench *self, size_t bytes, device_memory *memory) {
    assert_true(self->array_count < MOST_BUFFERS);
    spx_array **array = &self->arrays[self->array_count++];
    void *host;
    assert_ok(spx_array_create(tested_device, bytes + GUARD_BYTES, array));
    assert_ok(spx_array_host(*array, SPX_OVERWRITE, &host));
    *memory = (*array)->memory;
    return memset(host, GUARD, bytes + GUARD_BYTES);
}

void add_frame(stage_bench *self, const spx_image *image, device_image *target) {
    *target = (device_image){.offset = FRAME_OFFSET, .pitch = image->width + FRAME_PADDING};
    const size_t row = (size_t)image->width * image->type,
                 stride = (size_t)target->pitch * image->type;
    const size_t start = (size_t)FRAME_OFFSET * image->type;
    char *pixels = add_buffer(self, start + stride * (size_t)image->height, &target->memory);
    for (size_t y = 0; y < (size_t)image->height; y++)
        memcpy(pixels + start + y * stride, (const char *)image->data + y * row, row);
}

double between(stage_bench *self, double low, double high) {
    return low + (high - low) * random_uniform(&self->random);
}

void send_buffers(stage_bench *self) {
    void *memory;
    for (int i = 0; i < self->array_count; i++)
        assert_ok(spx_array_device(self->arrays[i], SPX_READ_WRITE, &memory));
}

void fetch_buffers(stage_bench *self) {
    void *memory;
    for (int i = 0; i < self->array_count; i++) {
        assert_ok(spx_array_host(self->arrays[i], SPX_READ, &memory));
        const uint8_t *end = (uint8_t *)memory + spx_array_size(self->arrays[i]);
        for (const uint8_t *guard = end - GUARD_BYTES; guard < end; guard++)
            assert_int_equal(*guard, GUARD);
    }
}

void free_buffers(stage_bench *self) {
    while (self->array_count > 0)
        spx_array_destroy(&self->arrays[--self->array_count]);
}
