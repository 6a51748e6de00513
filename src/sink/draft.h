/* A file that is written under a hidden name, and takes its real one only when it is whole. */
#ifndef SUBPIX_SINK_DRAFT_H
#define SUBPIX_SINK_DRAFT_H

#include <limits.h>
#include <stdio.h>

#include "base/common.h"

typedef struct draft {
    char path[PATH_MAX]; /* the real one, with links followed */
    char hidden[PATH_MAX];
} draft;

/* Chooses the names, both absolute. A draft that a killed run left is removed, and one that
 * another run has claimed is an error. */
spx_status draft_begin(draft *self, const char *path);

/* These also create and claim it. */
spx_status draft_create(draft *self, const char *path, int *file);
spx_status draft_open(draft *self, const char *path, FILE **stream);

spx_status draft_publish(const draft *self);
void draft_discard(const draft *self);

/* Publishes the draft if writing it gave SPX_OK, and else discards it and returns that status. */
spx_status draft_conclude(const draft *self, spx_status written);

/* For a draft that was written through `stream`. It is discarded if any write failed. */
spx_status draft_close_and_publish(const draft *self, FILE *stream);

/* Keeps a second run off the file, until the descriptor is closed. `path` is for the message. */
spx_status claim_output(int file, const char *path);

/* Fails with errno's text and, for a full disk, what to do. */
spx_status cannot_write(const char *path, int error);

/* Returns 0 or errno. */
int write_fully(int file, const void *bytes, size_t count);

#endif
