/* Files that list a detector's bad pixels. */
#ifndef SUBPIX_ALIGN_FILES_DEFECTS_H
#define SUBPIX_ALIGN_FILES_DEFECTS_H

#include "align/files/movie_kind.h"

/* The caller frees `marks`, which are 1 at a defect and 0 elsewhere. */
typedef struct defect_map {
    uint8_t *marks;
    int width, height;
} defect_map;

spx_status defect_map_create(int width, int height, defect_map *map);

/* Marks, on frames as they are aligned, the defects of a file that was made for RELION or
 * MotionCor2: lines of x, y, width and height, or an image that is not 0 at a defect. */
spx_status read_defects(const char *path, movie_kind kind, defect_map *map);

/* Marks the defects that a Falcon's .gain file lists, on its own pixels. */
spx_status read_defects_of_gain(const char *path, defect_map *map);

#endif
