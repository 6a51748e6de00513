/* A temporary folder of frames, named by their numbers. */
#ifndef SUBPIX_BENCH_SCRATCH_H
#define SUBPIX_BENCH_SCRATCH_H

#include <subpix/run.h>

#include "scene.h"

enum { PATH_SIZE = SPX_OPTION_TEXT_SIZE + 64 };

typedef struct scratch {
    char folder[PATH_SIZE];
    char output[PATH_SIZE]; /* a NetCDF file's name there */
    int frames;
} scratch;

/* The first `distinct` are files of `side` px, and the others are links to them. */
scratch write_scratch(const bench_options *options, const scene *pairs, int side, int distinct,
                      int frames);
void remove_scratch(const scratch *self);

/* A run over its alternate pairs. `input` must outlive the result. */
spx_run_params scratch_run(const bench_options *options, const scratch *self, const char **input);

#endif
