/* Tables of a bead's radial profile against its height, from which z is looked up. <subpix/io.h>
 * saves and loads them. See docs/beads.md. */
#ifndef SUBPIX_ZLUT_H
#define SUBPIX_ZLUT_H

#include "track.h"

#define SPX_ZLUT_MIN_PLANES 3

/* A caller may fill one in with memory of its own, and then does not destroy it. */
struct spx_zlut {
    int beads, planes, steps;
    double *heights;   /* of the planes, rising */
    float *profiles;   /* [bead][plane][step]; NaN for a plane or a ring that was not seen */
    double *positions; /* x and y of each bead in its frame, or NaN */
    char unit[32];     /* of the heights; may be empty */

    /* What it was made with. A plan with other settings refuses it. */
    int width, height, downsample;
    double zlut_minradius, zlut_radial_coverage, zlut_angular_coverage, zlut_roi_coverage;
    uint64_t reserved[32];
};

/* A table for regions of this size under these settings, with every value NaN. */
SPX_API spx_status spx_zlut_create(int width, int height, const spx_track_params *params, int beads,
                                   int planes, spx_zlut **table);
SPX_API void spx_zlut_destroy(spx_zlut **table);

/* Turns a table whose heights fall into one whose heights rise. */
SPX_API void spx_zlut_sort(spx_zlut *table);

/* Of ring `step`, in the frame's pixels. */
SPX_API double spx_zlut_radius(const spx_zlut *table, int step);

typedef struct spx_zlut_builder spx_zlut_builder;

/* Starts a table from a focus stack. */
SPX_API spx_status spx_zlut_begin(int width, int height, const spx_track_params *params, int beads,
                                  spx_zlut_builder **builder);

/* Names the beads that drift is measured on, as numbers between commas, in place of all. If no
 * height is then repeated, finishing fails. */
SPX_API spx_status spx_zlut_set_references(spx_zlut_builder *builder, const char *reference);

/* Adds a result of a plan with keep_profiles, unless it is flagged. Heights may come in any order,
 * and results at one height are averaged. Add each bead's results in the order of time. */
SPX_API spx_status spx_zlut_add(spx_zlut_builder *builder, double height,
                                const spx_track_result *result);

/* Takes off the drift if heights repeat, smooths the profiles along z as far as their noise calls
 * for, and warns of planes that were not seen. It frees the builder and clears its handle, even
 * after a failure. With a NULL `table` it does only that. */
SPX_API spx_status spx_zlut_finish(spx_zlut_builder **builder, spx_zlut **table);

#endif
