/* The names of an aligned movie's files, and whether a run may write them. */
#ifndef SUBPIX_ALIGN_FILES_MOVIE_OUTPUTS_H
#define SUBPIX_ALIGN_FILES_MOVIE_OUTPUTS_H

#include "align/files/movie_files.h"

/* A file that is not wanted has an empty path. */
void name_movie_files(const spx_align_job *job, const spx_run_params *run, const char *input,
                      char paths[MOVIE_FILES][PATH_MAX]);
void name_notes(const char *path, char notes_path[PATH_MAX]);

/* Refuses a run in which two outputs are one file, or one is a file that an option reads, such as
 * the gain. `movies` is NULL without `each`. */
spx_status check_files_apart(const spx_align_job *job, const spx_run_params *run,
                             const catalogue *movies);

/* Refuses to replace an input, or without `force` any file that an earlier run on this movie did
 * not write. `finished` tells whether a resumed run has nothing to do, and then sets
 * `is_unaligned`. */
spx_status check_movie_files(movie_files *self, const catalogue *all_inputs, bool *finished);

/* Adds the files' paths to the notes, by which a resumed run knows them as its own, and what the
 * sum is of. */
spx_status note_movie_files(movie_files *self);

#endif
