/* Frames from files and to files, and settings files. Part of libsubpix-io; see docs/files.md.
 * Use each handle from one thread at a time. */
#ifndef SUBPIX_IO_H
#define SUBPIX_IO_H

#include <stdio.h>

#include "image.h"
#include "option.h"

#define SPX_MAX_FRAMES 100000000

typedef struct spx_source spx_source;
typedef struct spx_stack spx_stack;

/* Opens images, stacks, folders, videos or "-" (PGM on standard input) as one sequence. Its size is
 * the one that most frames have, and its pixel type the narrowest that holds all their values. */
SPX_API spx_status spx_source_open(const char *const *inputs, int count, spx_source **source);

/* How many frames there are, unreadable ones included, or -1 with a video or a pipe. */
SPX_API int64_t spx_source_length(const spx_source *source);

/* The next frame, valid until the next call, or SPX_EMPTY after the last. SPX_ERROR_INPUT concerns
 * this frame alone, and reading may go on. */
SPX_API spx_status spx_source_read(spx_source *source, spx_image *frame);

SPX_API void spx_source_close(spx_source **source);

/* Starts a .tif, .tiff, .mrc or .mrcs file, which takes `path`'s place when it is closed with a
 * frame in it. `frames` is how many will come at most, or -1 if that is not known. */
SPX_API spx_status spx_stack_create(const char *path, int64_t frames, spx_stack **stack);

/* Adds a frame in host memory, of the first one's size. It is stored as 32-bit floats. */
SPX_API spx_status spx_stack_append(spx_stack *stack, const spx_image *frame);

/* Completes the file with the frames that were written whole, and clears the handle. */
SPX_API spx_status spx_stack_close(spx_stack **stack);

/* Reads a YAML file of `name: value` lines into the structs. */
SPX_API spx_status spx_settings_load(const spx_settings *settings, const char *path);

/* Writes the structs as such a file. */
SPX_API spx_status spx_settings_print(const spx_settings *settings, FILE *stream);

#endif
