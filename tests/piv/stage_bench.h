/* Memory for a test of one stage. Every buffer ends in a guard that must stay as it was, and starts
 * full of the same pattern.
 *
 * Fill the buffers on the host, call send_buffers(), run the stage, and call fetch_buffers(). */
#ifndef SUBPIX_TESTS_STAGE_BENCH_H
#define SUBPIX_TESTS_STAGE_BENCH_H

#include "device/device.h"
#include "support.h"

enum { MOST_BUFFERS = 12 };

typedef struct stage_bench {
    uint64_t random;
    spx_array *arrays[MOST_BUFFERS];
    int array_count;
} stage_bench;

/* Returns the host's copy. */
void *add_buffer(stage_bench *self, size_t bytes, device_memory *memory);

/* Copies an image to an odd offset, with gaps between its rows. */
void add_frame(stage_bench *self, const spx_image *image, device_image *target);

double between(stage_bench *self, double low, double high);

void send_buffers(stage_bench *self);
void fetch_buffers(stage_bench *self);
void free_buffers(stage_bench *self);

#endif
