/* A movie's drift as RELION's motion correction writes it. */
#ifndef SUBPIX_ALIGN_FILES_STAR_H
#define SUBPIX_ALIGN_FILES_STAR_H

#include "base/common.h"
#include "subpix/align.h"

typedef struct star_movie {
    const char *name, *gain_name; /* the second may be NULL */
    int width, height;
    const spx_align_params *params;
    int64_t first, count; /* of the frames that were aligned */
    const float (*drift)[2];
} star_movie;

spx_status star_save(const star_movie *movie, const char *path);

#endif
