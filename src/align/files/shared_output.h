/* An output that belongs to all the movies of a series, and so to all its shards. */
#ifndef SUBPIX_ALIGN_FILES_SHARED_OUTPUT_H
#define SUBPIX_ALIGN_FILES_SHARED_OUTPUT_H

#include "run/outputs.h"

/* As outputs_check(), before the work that it is for. */
spx_status check_shared_output(const char *role, const char *path, const input_list *inputs);

/* Claims the file, waiting while another shard has it, and then calls `save`. */
spx_status save_shared_output(const char *role, const char *path,
                              spx_status (*save)(const void *context, const char *path),
                              const void *context);

#endif
