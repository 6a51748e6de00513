/* The files behind a list of inputs, in order, and what their headers say. */
#ifndef SUBPIX_SOURCE_CATALOGUE_H
#define SUBPIX_SOURCE_CATALOGUE_H

#include <sys/stat.h>

#include "source/pipe.h"
#include "source/selection.h"

typedef enum part_kind { PART_IMAGES, PART_VIDEO, PART_PIPE, PART_CAMERA } part_kind;

enum { JUMP_OF_UNKNOWN_LENGTH = -1 };

/* What an unreadable frame is to stand for. */
typedef enum loss {
    LOST_NOTHING,
    LOST_FILE,
    LOST_FIRST = 2,  /* the first of a pair, whose second is the file after it */
    LOST_SECOND = 4, /* the second of a pair, whose first is the file before it */
    LOST_REST = 8,   /* of the file before it */
} loss;

/* One file. If it is unreadable, its layout has no frames and says why, and it counts as one. */
typedef struct part {
    char *path;
    part_kind kind;
    int input;      /* which of the inputs led to it */
    bool is_probed; /* by a thread that went ahead */
    file_layout layout;
    selection selection;
    video_format video;
    int jump;             /* files that the names show to be missing before it */
    unsigned lost_before; /* the losses for catalogue_insert_gaps() */
    uint8_t *late_frames; /* from malloc(): each frame's lateness, or NULL if none is late */
    frame_pipe *pipe;     /* while it is open */
    uint64_t sample;      /* a hash of its size and some of its bytes */
    dev_t device;
    ino_t inode;
    int64_t bytes;
    struct timespec modified;
} part;

typedef struct catalogue {
    part *parts;
    int count, capacity;
    frame_shape shape; /* of the sequence */
    spx_reading reading;
    bool is_lenient; /* as for select_frames() */
} catalogue;

/* Finds the files, without opening them. It fails if an input is missing, and the caller frees the
 * catalogue even then. */
spx_status catalogue_list(catalogue *self, const char *const *inputs, int count);

/* Takes a file off the list, before the headers are read. */
void catalogue_remove(catalogue *self, int index);

/* Reads the files' headers, which settles the shape. Set `reading` first. It fails if no file is
 * readable. `threads` is 0 for one a core. */
spx_status catalogue_probe(catalogue *self, int threads, const stop_check *stop);

/* Lists a camera as the only part. */
spx_status catalogue_of_camera(catalogue *self, const char *name, frame_shape shape);
void catalogue_free(catalogue *self);

/* Puts an unreadable frame before each file for each of its `lost_before`, and likewise at the end.
 */
spx_status catalogue_insert_gaps(catalogue *self, unsigned lost_at_end);

/* In angstrom, or NaN unless all the files that can be read state the same. `other` is then the
 * first that differs from those before it, or NULL. */
double catalogue_pixel_size(const catalogue *self, const part **other);

/* Frames, or -1 if only reading will tell. */
int64_t part_length(const part *self);
int64_t catalogue_length(const catalogue *self);

/* The path, or "standard input". */
const char *part_name(const part *self);

#endif
