/* How a pass weighs and pads its windows, and how far it looks. */
#ifndef SUBPIX_PIV_SHAPE_H
#define SUBPIX_PIV_SHAPE_H

#include "piv/stages.h"

/* `weighting` is an SPX_WEIGHT_ value, and `search` is 0 where there is no limit. A pass that
 * `is_direct` is padded so far that its correlation does not wrap around. */
window_shape shape_windows(const int window[2], int weighting, const int search[2], bool is_direct);

void make_window_tables(const int window[2], int weighting, const window_shape *shape,
                        float tables[WINDOW_TABLES * TABLE_LENGTH]);

static inline bool is_fused(const window_shape *shape) {
    return MAX(shape->plane[0], shape->plane[1]) <= LARGEST_FUSED_PLANE;
}

#endif
