/* The pairs that PIV is timed on, and their true field. */
#ifndef SUBPIX_BENCH_SCENE_H
#define SUBPIX_BENCH_SCENE_H

#include "bench.h"

enum { SCENE_SEEDS = 2 };

/* 8-bit pairs of one vortex, and the settings that they are measured with. */
typedef struct scene {
    spx_synth_piv_params flow;
    spx_piv_params params;
    size_t frame_bytes;
    char *frames; /* first and second, for each seed */
    spx_image *mask;
    int columns, rows, vectors;
    float *true_u, *true_v, *true_x; /* planes that follow each other */
    double worst_error;              /* of the fields checked so far */
} scene;

scene make_scene(const bench_options *options);
void free_scene(scene *self);

/* Frames 2n and 2n + 1 are a pair, for any n. */
const char *scene_frame(const scene *self, int index);

/* Ends the program if the field's RMS distance from the truth shows that it is wrong. Only masked
 * vectors are left out, and a very few without signal. */
void check_field(scene *self, const spx_record *field);

/* report_peers() on the first pair. `seconds`, our own, is for --openpiv and else NULL. */
void report_flow_peers(const scene *self, const char *python, const char *workload,
                       const spx_device *device, const double *seconds);

#endif
