/* Runs the stages of stage_kinds.h. On a GPU a call launches one and returns; on the host it
 * returns when the stage is done, and several threads may call at once. */
#ifndef SUBPIX_DEVICE_STAGE_H
#define SUBPIX_DEVICE_STAGE_H

#include "device/device.h"
#include "device/host_prelude.h"
#include "device/stage_kinds.h"
#include "subpix/image.h"

enum { MOST_STAGE_PLANES = 4096 /* of a MAP or a SUM */ };

enum { PARTIAL_SUMS_BYTES = sizeof(float) * MOST_STAGE_PLANES * MOST_SUMS };

/* Some rows of one plane, or for a FOLD of all planes. A SUM adds to `totals`. */
typedef struct host_rows_job {
    place extent;
    const void *setup;
    float *pointers[STAGE_POINTERS];
    int first_row, end_row, z;
    double *totals;
} host_rows_job;

typedef struct stage {
    const char *kernel_name;
    stage_kind kind;
    int sums;
    void (*on_host)(const host_rows_job *job);
} stage;

/* stage_simd.h makes one for each instruction set. */
typedef struct stage_set {
    const char *source;
    const stage *stages;
    int count;
    bool has_quick_math; /* see quick_math_option() */
} stage_set;

typedef struct stages stages;

/* `sets` is indexed by instruction set. The caller closes the result even after a failure. */
spx_status stages_open(spx_device *device, const stage_set *const *sets, stages **opened);
void stages_close(stages *self);

typedef struct stage_call {
    int number;
    place extent;
    const void *setup;
    size_t setup_size;
    device_memory memory[STAGE_POINTERS];
    device_memory totals; /* of a SUM: floats for [z][sum]... */
    int first_total;      /* ...from this one on */
    int piece_places;     /* that one thread of the host takes, if each is much work */
} stage_call;

spx_status stage_run(const stages *self, const stage_call *call);

#define SUM_STAGE(set, name, extent, setup, totals, first_total, ...)                              \
    stage_run(                                                                                     \
        set,                                                                                       \
        &(stage_call){                                                                             \
            name##_number, extent, &(setup), sizeof(setup), {__VA_ARGS__}, totals, first_total})
#define RUN_STAGE(set, name, extent, setup, ...)                                                   \
    stage_run(set, &(stage_call){name##_number, extent, &(setup), sizeof(setup), {__VA_ARGS__}})
#define RUN_STAGE_IN_PIECES(places, set, name, extent, setup, ...)                                 \
    stage_run(set, &(stage_call){name##_number,                                                    \
                                 extent,                                                           \
                                 &(setup),                                                         \
                                 sizeof(setup),                                                    \
                                 {__VA_ARGS__},                                                    \
                                 .piece_places = (places)})

static inline place box_of(int width, int height, int planes) {
    return (place){width, height, planes};
}

static inline pixel_layout layout_of(const device_image *image, spx_pixel type) {
    return (pixel_layout){(unsigned)image->offset, image->pitch, (int)type,
                          (unsigned)((uint64_t)image->offset >> 32)};
}

#endif
