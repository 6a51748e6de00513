/* A file that grows by whole records, and is cut back to the last one when a write fails. */
#ifndef SUBPIX_SINK_RECORD_FILE_H
#define SUBPIX_SINK_RECORD_FILE_H

#include <limits.h>
#include <sys/types.h>

#include "sink/notes_beside.h"
#include "sink/sink.h"

/* Start from zeros. */
typedef struct record_file {
    char name[PATH_MAX];
    int descriptor;
    bool is_open, is_standard;
    off_t size, whole_size; /* so far, and at the end of the last whole record */
} record_file;

/* Opens the file named `path` and `ending`; "-" is standard output. Nothing changes in
 * it until it is cut back. The caller closes it even after a failure. */
spx_status record_file_open(record_file *self, const char *path, const char *ending);
spx_status record_file_close(record_file *self);

/* Makes the file end at `whole_size`. */
spx_status record_file_cut_back(record_file *self);

spx_status record_file_add(record_file *self, const void *start, const void *end);

/* Adds the last part of a record. */
spx_status record_file_complete(record_file *self, const void *start, const void *end);

/* Empties the file, and saves its notes beside it. In that order, a kill never leaves records under
 * the wrong notes. */
spx_status record_file_begin(record_file *self, const notes *described);

#endif
