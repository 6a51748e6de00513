/* Every file that a run writes. They are declared before any work is done, so that this one place
 * can check them against the inputs, each other, existing files and other runs. */
#ifndef SUBPIX_RUN_OUTPUTS_H
#define SUBPIX_RUN_OUTPUTS_H

#include <limits.h>

#include "run/inputs.h"
#include "sink/sink.h"

typedef struct output_file {
    const char *role;          /* the option that names it */
    char *path;                /* as the user gave it; "-" is standard output */
    char *resolved;            /* absolute, with links followed */
    const sink_format *format; /* if it is a table */
    bool is_numbered;          /* it exists, and has the name of one record of the first output */
    int lock;                  /* or -1 */
} output_file;

/* Start from zeros. The first is the run's own output. */
typedef struct output_list {
    output_file *files;
    size_t count, capacity;
} output_list;

spx_status outputs_declare(output_list *self, const char *role, const char *path,
                           const sink_format *format);

/* Adds the files that exist under the first output's name with a record's number in it. */
spx_status outputs_declare_numbered(output_list *self);

/* Refuses an output that is an input, another output or a folder, that cannot be written, or that a
 * later run would take for a frame. */
spx_status outputs_check(const output_list *self, const input_list *inputs);

/* Keeps other runs off the files, until the list is freed. */
spx_status outputs_claim(output_list *self);

spx_status outputs_refuse_existing(const output_list *self);
bool output_exists(const output_file *file);

/* Deletes what an earlier run left under these names and beside them. With `keeps_first`, the first
 * output stays, because it is about to be replaced. */
void outputs_remove_earlier(const output_list *self, bool keeps_first);

/* The path from the first output's folder, which stays the same when all are moved together. */
const char *output_relative_path(const output_list *self, const output_file *file,
                                 char path[PATH_MAX]);

void outputs_free(output_list *self);

#endif
