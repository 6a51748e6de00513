/* What is written of one aligned movie. The sum comes last, so a movie that has one is finished. */
#ifndef SUBPIX_ALIGN_FILES_MOVIE_FILES_H
#define SUBPIX_ALIGN_FILES_MOVIE_FILES_H

#include <limits.h>

#include "run/chunk.h"
#include "sink/sink.h"

enum { SUM_FILE, DRIFT_FILE, LOCAL_FILE, ALIGNED_FILE, PLOT_FILE, MOVIE_FILES };

typedef struct motion_table {
    spx_method method;
    sink_spec spec;
    const sink_format *format;
    void *sink;
} motion_table;

/* Start from zeros. */
typedef struct movie_files {
    const spx_align_job *job;
    spx_run_params run;                /* with this movie's inputs */
    spx_align_params params;           /* with its pixel size */
    char paths[MOVIE_FILES][PATH_MAX]; /* empty for one that is not wanted */
    frame_shape shape;
    notes notes;
    motion_table drift_table, local_table;
    spx_stack *sum, *aligned;
    float *local_values;
    float (*drift)[2];
    int64_t count, flagged;
    bool is_unaligned; /* the finished sum has no trusted frame */
} movie_files;

/* Names the files, refuses what may not be written, and claims the sum. `job`, `run` and `params`
 * are set. `finished` tells whether a resumed run may pass over the movie. */
spx_status movie_files_open(movie_files *self, const catalogue *inputs, const catalogue *all_inputs,
                            bool *finished);

/* Writes what the plan found in the chunk. */
spx_status movie_files_add(movie_files *self, spx_align *plan, const chunk *frames,
                           const spx_align_result *result);

spx_status movie_files_finish(movie_files *self, spx_align *plan);

/* Drops whatever is not finished. */
void movie_files_free(movie_files *self);

#endif
