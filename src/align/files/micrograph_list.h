/* corrected_micrographs.star, from which RELION's later steps learn of a series' sums. It is made
 * from the notes of the sums, so it also has those of earlier tries and of other shards. */
#ifndef SUBPIX_ALIGN_FILES_MICROGRAPH_LIST_H
#define SUBPIX_ALIGN_FILES_MICROGRAPH_LIST_H

#include <limits.h>

#include "formats/checksum.h"
#include "run/inputs.h"

typedef enum movie_outcome { MOVIE_UNTRIED, MOVIE_DONE, MOVIE_FAILED } movie_outcome;

/* Start from zeros, and set the first four fields. */
typedef struct micrograph_list {
    const spx_align_params *params;
    const spx_align_job *job;
    const spx_run_params *run;
    const catalogue *movies;

    char path[PATH_MAX];
    char fingerprint[CHECKSUM_TEXT_SIZE]; /* for the sums' notes */
    movie_outcome *outcomes;              /* of each movie in this run; the caller frees them */
} micrograph_list;

/* Checks the file as an output. */
spx_status micrograph_list_declare(micrograph_list *self, const input_list *inputs);

spx_status micrograph_list_save(const micrograph_list *self);

#endif
