/* The fast path of lines.cl. A GPU takes it for large images that wrap around and whose sides have
 * only small prime factors. */
#ifndef SUBPIX_SHIFT_LINES_H
#define SUBPIX_SHIFT_LINES_H

#include "device/stage.h"
#include "shift/stages.h"

/* Start from zeros. */
typedef struct line_shifter {
    spx_device *device; /* NULL if this route is not taken */
    struct line_pass {
        device_kernel kernel;
        unsigned groups, threads;
    } passes[2]; /* across and down */
} line_shifter;

/* The caller closes it even after a failure. */
spx_status line_shifter_open(line_shifter *self, spx_device *device, const shift_setup *setup,
                             spx_pixel type);
void line_shifter_close(line_shifter *self);

/* Launches the shift of `count` images. */
spx_status shift_by_lines(const line_shifter *self, shift_setup setup, int count,
                          device_memory moves, device_memory pixels, device_memory output,
                          device_memory poison);

#endif
