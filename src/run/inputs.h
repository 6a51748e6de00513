/* Every file that a run reads, so that none is written or taken for a frame, and a change in any is
 * noticed. */
#ifndef SUBPIX_RUN_INPUTS_H
#define SUBPIX_RUN_INPUTS_H

#include "sink/notes.h"
#include "source/source.h"
#include "subpix/run.h"

#define CHECKSUM_ENDING "_checksum"

typedef struct input_file {
    dev_t device;
    ino_t inode;
    const char *role; /* the option that names it, or NULL for frames */
    char *path;
} input_file;

/* Start from zeros. */
typedef struct input_list {
    input_file *files; /* folders too; in the order of their inodes */
    size_t count, capacity;
    notes checksums; /* one for each option that names files */
} input_list;

/* Lists the settings file, and the files that the caller's options and `settings` name. */
spx_status inputs_declare(input_list *self, const spx_run_params *params,
                          const spx_settings *settings);

/* Lists files that are read whole and not as frames, which must exist. */
spx_status inputs_declare_tables(input_list *self, const spx_run_params *params);

/* Opens the run's frames without the files that are listed already, and lists them too. */
spx_status inputs_open_frames(input_list *self, const spx_run_params *params,
                              source_options options, spx_source **source);

/* NULL if the file is none of them. */
const input_file *inputs_find(const input_list *self, dev_t device, ino_t inode);

void inputs_free(input_list *self);

#endif
