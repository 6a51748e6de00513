/* Where a recording holds still things that a flow passes over, judged from a few of its frames. */
#ifndef SUBPIX_PIV_FILES_STILL_MAP_H
#define SUBPIX_PIV_FILES_STILL_MAP_H

#include "base/common.h"
#include "subpix/image.h"

enum { STILL_TILE = 32, MOST_STILL_SAMPLES = 9 };

typedef enum tile_kind {
    TILE_CLEAR,   /* the frames share next to nothing */
    TILE_COVERED, /* they share something, and something else moves over it */
    TILE_QUIET,   /* they share everything, as a wall does, or fluid at rest */
    TILE_SLOW,    /* what they share is itself what moves or flickers */
} tile_kind;

/* The last tiles of a row or column are moved inwards to fit the frame. */
typedef struct still_map {
    int width, height; /* px */
    int columns, rows;
    uint8_t *kinds;
} still_map;

/* `frames` are 3 or more, without gaps between their rows, and as far apart in time as can be. The
 * caller frees the kinds, even after a failure. */
spx_status still_map_make(const spx_image *frames, int count, still_map *map);

/* The share of a background's detail that is to be taken off at a tile's top left corner: 0 or 1.
 * A background that the user `asked` for is taken off wherever that does no harm, and any other
 * only where it helps. */
float still_map_weight(const still_map *map, int column, int row, bool asked);

#endif
