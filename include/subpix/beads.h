/* Beads in whole frames: finding them, and following them through a recording. See docs/beads.md.
 */
#ifndef SUBPIX_BEADS_H
#define SUBPIX_BEADS_H

#include "method.h"
#include "zlut.h"

#define SPX_MAX_BEADS 65536

/* Start from spx_beads_defaults(). */
typedef struct spx_beads_params {
    spx_track_params track;  /* gain and offset are whole frames */
    const double *positions; /* x, y, x, y... at the start; NULL takes each frame as one region */
    int count;
    int roi[2];          /* width, and height if it differs; 0 for the table's, or else 64 */
    int follow;          /* regions move with their beads; 1 */
    int follow_lag;      /* to where they were this many frames before; 2 */
    char reference[256]; /* numbers of stuck beads, between commas; their drift is taken off all */
    uint64_t reserved[32];
} spx_beads_params;

/* The columns of a record. Its details are an spx_track_result for each bead, as measured. */
enum { SPX_BEAD_X, SPX_BEAD_Y, SPX_BEAD_Z, SPX_BEAD_FLAG, SPX_BEAD_MEAN, SPX_BEAD_MATCH };

SPX_API spx_beads_params spx_beads_defaults(void);

/* The size of the regions that are cut around positions. */
SPX_API void spx_beads_region(const spx_beads_params *params, int *width, int *height);

/* Its params are an spx_beads_params. */
SPX_API const spx_method *spx_track_method(void);

/* Start from spx_find_defaults(). */
typedef struct spx_find_params {
    const spx_image *sample; /* of one bead, in host memory, or NULL for anything round */
    double similarity;       /* least contrast, or match with the sample, over the best's; 0.4 */
    double min_distance;     /* from a bead to any other, in regions; 0.75 */
    uint64_t reserved[16];
} spx_find_params;

SPX_API spx_find_params spx_find_defaults(void);
SPX_API const spx_option *spx_find_options(void);

/* Finds the beads in a frame in host memory, row by row, and drops those that are too close to
 * another or whose region would cross the edge. The caller frees `positions` (x, y, x, y...) with
 * free(). There may be none. */
SPX_API spx_status spx_beads_find(const spx_image *frame, int region_width, int region_height,
                                  const spx_find_params *params, double **positions, int *count);

/* Both are for params with positions, and with a z table of several beads. The first writes x and y
 * for each of the table's beads: the position near where it was, or else that place itself. The
 * second refuses positions that are those of the table's beads in another order. */
SPX_API spx_status spx_beads_in_table_order(const spx_beads_params *params, double *ordered);
SPX_API spx_status spx_beads_check_table_order(const spx_beads_params *params);

#endif
