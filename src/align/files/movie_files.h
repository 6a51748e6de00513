/* The files that are written for one movie, and what the notes of its sum say of them. */
#ifndef SUBPIX_ALIGN_FILES_MOVIE_FILES_H
#define SUBPIX_ALIGN_FILES_MOVIE_FILES_H

#include <limits.h>

#include "base/common.h"
#include "subpix/run.h"

/* After the sum, these are the job's side outputs, and so number its tables too. */
enum {
    SUM_FILE,
    DRIFT_FILE,
    LOCAL_FILE,
    ALIGNED_FILE,
    PLOT_FILE,
    EVEN_FILE,
    ODD_FILE,
    MOVIE_FILES
};
extern const char *const MOVIE_FILE_ROLES[MOVIE_FILES];

#define TRUSTED_NOTE "trusted_frames"
#define MOTION_NOTE                                                                                \
    "accumulated_motion"                 /* is there if the STAR file is in RELION's orientation   \
                                          */
#define SERIES_NOTE "series_fingerprint" /* of the settings that all shards share */

/* Whether each movie of a series gets a STAR file, and the series a list of them. */
static inline bool lists_micrographs(const spx_align_job *job) {
    return job->each && job->drift_format == SPX_DRIFT_STAR;
}

/* A path is empty if the file is not wanted. `movie` is used with `each`. */
void name_movie_files(const spx_align_job *job, const char *output, const char *movie,
                      char paths[MOVIE_FILES][PATH_MAX]);

void name_micrograph_list(const char *output, char path[PATH_MAX]);

#endif
