/* Frames from files and to files, and settings files. Part of libsubpix-io; see docs/files.md.
 * Use each handle from one thread at a time. */
#ifndef SUBPIX_IO_H
#define SUBPIX_IO_H

#include <stdio.h>

#include "image.h"
#include "option.h"
#include "zlut.h"

#define SPX_MAX_FRAMES 100000000

typedef struct spx_source spx_source;
typedef struct spx_stack spx_stack;

/* Which of a file's images are frames. Start from spx_reading_defaults(), in which each number is
 * -1 for none. spx_reading_options() describes the fields. */
typedef struct spx_reading {
    int channel, plane; /* a file that has several is refused unless one is chosen */
    int group, upsample;
    char dataset[128];
    uint64_t reserved[4];
} spx_reading;

SPX_API spx_reading spx_reading_defaults(void);
SPX_API const spx_option *spx_reading_options(void);

/* Opens images, stacks, folders, videos or "-" (PGM on standard input) as one sequence. Its size is
 * the one that most frames have, and its pixel type the narrowest that holds all their values. */
SPX_API spx_status spx_source_open(const char *const *inputs, int count, spx_source **source);

/* The same with options, which are copied. */
SPX_API spx_status spx_source_open_with(const char *const *inputs, int count,
                                        const spx_reading *reading, spx_source **source);

/* How many frames there are, unreadable ones included, or -1 with a video or a pipe. */
SPX_API int64_t spx_source_length(const spx_source *source);

/* The next frame, valid until the next call, or SPX_EMPTY after the last. SPX_ERROR_INPUT concerns
 * this frame alone, and reading may go on. */
SPX_API spx_status spx_source_read(spx_source *source, spx_image *frame);

/* Makes frame `number` the next, in files that can be read again. A video is decoded up to there,
 * from its start if the frame lies behind. */
SPX_API spx_status spx_source_seek(spx_source *source, int64_t number);

/* Counts the frames, those of videos too, and gives each one's time in seconds on its file's clock,
 * or NaN. The caller frees `times` with free(). */
SPX_API spx_status spx_source_times(spx_source *source, double **times, int64_t *count);

/* The size of a pixel in angstrom that the first file states, or NaN. */
SPX_API double spx_source_pixel_size(const spx_source *source);

SPX_API void spx_source_close(spx_source **source);

/* Starts a .tif, .tiff, .mrc or .mrcs file, which takes `path`'s place when it is closed with a
 * frame in it. `frames` is how many will come at most, or -1 if that is not known. */
SPX_API spx_status spx_stack_create(const char *path, int64_t frames, spx_stack **stack);

/* Adds a frame in host memory, of the first one's size. It is stored as 32-bit floats. */
SPX_API spx_status spx_stack_append(spx_stack *stack, const spx_image *frame);

/* Before the first frame: a TIFF file will store pixels in the type that they come in. */
SPX_API void spx_stack_keep_type(spx_stack *stack);

/* For the file's header. NaN leaves it unknown. */
SPX_API void spx_stack_set_pixel_size(spx_stack *stack, double angstrom);

/* Completes the file with the frames that were written whole, and clears the handle. */
SPX_API spx_status spx_stack_close(spx_stack **stack);

/* Clears the handle, and leaves whatever was at the path. */
SPX_API void spx_stack_discard(spx_stack **stack);

/* Reads a file that holds one image. Free its `data` with free(). */
SPX_API spx_status spx_image_load(const char *path, spx_image *image);

/* Reads the columns `names` (ended by NULL) of a table as a spreadsheet saves it, row after row,
 * into memory that the caller frees with free(). A file of just these columns needs no header. */
SPX_API spx_status spx_columns_load(const char *path, const char *const *names, double **values,
                                    int64_t *rows);

/* A z table as NetCDF. Saving replaces the file only when the new one is whole. */
SPX_API spx_status spx_zlut_save(const spx_zlut *table, const char *path);
SPX_API spx_status spx_zlut_load(const char *path, spx_zlut **table);

/* Reads QTrk's .radialzlut, which lacks radii and heights. The radii follow from the region's size
 * and the settings that QTrk had; its default of 3 for zlut_radial_coverage is tried too. The
 * heights are left NaN, for the caller to fill in, and then spx_zlut_sort() to order. */
SPX_API spx_status spx_zlut_load_qtrk(const char *path, int width, int height,
                                      const spx_track_params *params, spx_zlut **table);

/* Reads a YAML file of `name: value` lines into the structs. One of DPIVSoft's is translated. */
SPX_API spx_status spx_settings_load(const spx_settings *settings, const char *path);

/* Writes the structs as such a file. */
SPX_API spx_status spx_settings_print(const spx_settings *settings, FILE *stream);

#endif
