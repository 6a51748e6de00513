/* Where the numbers in the names of a recording's files show that some are missing. */
#ifndef SUBPIX_SOURCE_NUMBERING_H
#define SUBPIX_SOURCE_NUMBERING_H

#include "source/file_names.h"

/* Sets each file's `jump`. The names must be those of real files, so call it before any stands in
 * for a lost one. */
spx_status mark_jumps(catalogue *files, naming style);

/* For alternate pairs of plainly numbered images, from frame `first` to before `end`. A lost file
 * would make every later pair of the wrong two frames, so an unreadable frame takes its place.
 * Where the names do not show how the pairs go on, it refuses them. */
spx_status keep_pairs_across_jumps(catalogue *files, int64_t first, int64_t end);

#endif
