/* What a movie's files are, as far as that decides how its gain lies and how RELION reads it. */
#ifndef SUBPIX_ALIGN_FILES_MOVIE_KIND_H
#define SUBPIX_ALIGN_FILES_MOVIE_KIND_H

#include "source/catalogue.h"
#include "subpix/run.h"

typedef enum container { OTHER_CONTAINER, TIFF_CONTAINER, MRC_CONTAINER, EER_CONTAINER } container;

typedef struct movie_kind {
    int width, height, upsample;
    container container;
    bool has_star;      /* its drift goes to a STAR file */
    bool is_for_relion; /* that, and it is one file that RELION can read */
} movie_kind;

movie_kind kind_of_movie(const catalogue *files, bool has_star);

/* Of a gain, a map of defects or an output, which RELION too knows by its name. */
container container_of_name(const char *path);

/* RELION reads a TIFF file from its last row to its first, and other files as they are stored. A
 * movie that is for RELION is aligned the way round that RELION has it. */
static inline bool is_reversed(movie_kind kind) {
    return kind.is_for_relion && kind.container == TIFF_CONTAINER;
}

/* The row of the file that is row `y` of a frame as it is aligned, and the other way round. */
static inline int stored_row(movie_kind kind, int y) {
    return is_reversed(kind) ? kind.height - 1 - y : y;
}

/* Refuses a movie whose frames RELION would take otherwise than they are aligned. */
spx_status check_for_relion(const catalogue *files, movie_kind kind);

#endif
