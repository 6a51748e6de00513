/* The search for motion beyond the first pass's reach, up to a quarter of the frame, and for a fast
 * flow that a still texture hides. */
#ifndef SUBPIX_PIV_PYRAMID_H
#define SUBPIX_PIV_PYRAMID_H

#include "dsp/workspace.h"
#include "piv/stages.h"

#include "piv/vectors.h"

/* Each pair in flight has its own. */
typedef struct pyramid {
    const stages *set; /* those of vectors.h */
    pyramid_setup setup;
    device_memory atlas, sharp;        /* the binned frames side by side, and their high-pass */
    device_memory list, peaks;         /* of their windows */
    device_memory change_list;         /* of those windows in which a flow may be hidden */
    device_memory far_list, far_peaks; /* of the first pass's windows, moved apart */
    device_memory reversed_peaks;      /* of those again, with the frames exchanged */
} pyramid;

/* Returns the windows of all the levels, as one row. */
piv_grid pyramid_windows(const int size[2]);

/* `grid` is the first pass's, and `size` the frames'. */
spx_status pyramid_create(pyramid *self, workspace *work, const stages *set, piv_grid grid,
                          const int size[2]);

/* Sets up a flattening job to write the first level into the atlas as well. */
void pyramid_feed(const pyramid *self, piv_flattening *flattening);

/* Makes the other levels from that one. */
spx_status pyramid_build(const pyramid *self);

/* Fills `far_list` and `far_peaks` for the first pass. */
spx_status pyramid_search(const pyramid *self, const piv_stages *table, void *engine,
                          const piv_pass *pass);

/* Marks the tiles of `still_list` in which a still texture hides a fast flow. It
 * overwrites `sharp` and `peaks`. */
spx_status pyramid_find_hidden(const pyramid *self, const piv_stages *table, void *engine,
                               const piv_pass *pass, piv_grid tiles, device_memory still_list);

#endif
