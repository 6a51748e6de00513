#include "shift/lines.h"

#include <stdio.h>

#include "device/module.h"

extern const char shift_lines_source[];

enum { LEVELS = 4, LAST_RADIX = 16, POINT_BYTES = 2 * sizeof(float) };
/* The kernel is compiled for each length, which shorter lines would not repay. */
enum { SHORTEST_LINE = 512, MOST_LINES = 4, MOST_LOCAL_BYTES = 48 << 10 };

/* Fills in the levels before the last, and returns whether they are enough. */
static bool choose_radices(int length, int radices[LEVELS]) {
    static const int choices[] = {16, 12, 8, 4, 2, 7, 5, 3, 1};
    int left = length / LAST_RADIX;
    for (int level = 0; level < LEVELS; level++) {
        const int *radix = choices;
        while (left % *radix)
            radix++;
        left /= radices[level] = *radix;
    }
    return length >= SHORTEST_LINE && length % LAST_RADIX == 0 && left == 1;
}

static spx_status open_pass(line_shifter *self, int down, const int size[2], const int *radices,
                            int room, spx_pixel type) {
    struct line_pass *pass = &self->passes[down];
    int lines = down ? MOST_LINES : 1;
    while (lines * size[down] > room)
        lines /= 2;
    const int butterflies = lines * size[down] / LAST_RADIX;
    const int most = self->device->backend == &cuda_backend ? 512 : 256; /* threads in a group */
    const int threads = ROUND_UP(CEIL_DIV(butterflies, CEIL_DIV(butterflies, most)), 32);
    pass->threads = (unsigned)threads;
    pass->groups = (unsigned)(size[!down] / 2 / lines);
    char options[256];
    snprintf(options, sizeof options,
             "-DDOWN=%d -DLENGTH=%d -DLINES=%d -DTHREADS=%d -DPIXEL_BYTES=%d -DRADIX_0=%d "
             "-DRADIX_1=%d -DRADIX_2=%d -DRADIX_3=%d",
             down, size[down], lines, threads, down ? SPX_F32 : (int)type, radices[0], radices[1],
             radices[2], radices[3]);
    return kernel_open(self->device, shift_lines_source, options, "shift_lines", &pass->kernel);
}

spx_status line_shifter_open(line_shifter *self, spx_device *device, const shift_setup *setup,
                             spx_pixel type) {
    const int size[2] = {setup->width, setup->height};
    const int room = (int)MIN(device->info.local_memory, MOST_LOCAL_BYTES) / POINT_BYTES;
    int radices[2][LEVELS];
    for (int axis = 0; axis < 2; axis++)
        if (is_host(device) || setup->pads || size[axis] > room ||
            !choose_radices(size[axis], radices[axis]))
            return SPX_OK;
    self->device = device;
    for (int axis = 0; axis < 2; axis++)
        TRY(open_pass(self, axis, size, radices[axis], room, type));
    return SPX_OK;
}

void line_shifter_close(line_shifter *self) {
    for (int axis = 0; axis < 2 && self->device; axis++)
        kernel_close(self->device, &self->passes[axis].kernel);
    *self = (line_shifter){0};
}

spx_status shift_by_lines(const line_shifter *self, shift_setup setup, int count,
                          device_memory moves, device_memory pixels, device_memory output,
                          device_memory poison) {
    for (const struct line_pass *pass = self->passes; pass < self->passes + 2; pass++) {
        const spx_grid grid = {{pass->groups, (unsigned)count}, {pass->threads}};
        TRY(LAUNCH(self->device, &pass->kernel, grid, VALUE(setup), MEMORY(moves), MEMORY(pixels),
                   MEMORY(output), MEMORY(poison)));
    }
    return SPX_OK;
}
