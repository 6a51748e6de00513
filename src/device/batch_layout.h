/* What a kernel is told of the jobs that share its launch, for kernels and the host. */
#ifndef SUBPIX_DEVICE_BATCH_LAYOUT_H
#define SUBPIX_DEVICE_BATCH_LAYOUT_H

enum { MOST_BATCHED_MEMORIES = 9 };

/* The jobs follow each other along the grid's z. */
typedef struct batch_layout {
    int planes;                              /* groups along z, for each job */
    unsigned strides[MOST_BATCHED_MEMORIES]; /* bytes, for each memory among the parameters */
} batch_layout;

#endif
