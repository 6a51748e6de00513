/* The vectors around one, on its own grid and on another, for kernels and the host. */
#ifndef SUBPIX_PIV_NEIGHBOURS_H
#define SUBPIX_PIV_NEIGHBOURS_H

#include "device/stage_kinds.h"
#include "dsp/scalar.h"
#include "piv/field.h"

/* False for NaN. */
SPX_INLINE bool is_within(float du, float dv, float distance) {
    return du * du + dv * dv <= distance * distance;
}

/* The index of neighbour `i` of 8, so many windows away, or -1 if it is off the grid. */
SPX_INLINE int neighbour_of(piv_grid grid, int column, int row, int i, int across, int down) {
    const int cell = i < 4 ? i : i + 1; /* in the 3 x 3 block, passing over its centre */
    column += (cell % 3 - 1) * across;
    row += (cell / 3 - 1) * down;
    return column >= 0 && column < grid.columns && row >= 0 && row < grid.rows
               ? row * grid.columns + column
               : -1;
}

/* The place on `grid` that is nearest to one on `from`. */
SPX_INLINE place nearest_on(piv_grid grid, piv_grid from, place at) {
    const float x = (grid_position(from, 0, at.x) - grid.start[0]) / grid.step[0];
    const float y = (grid_position(from, 1, at.y) - grid.start[1]) / grid.step[1];
    const place nearest = {clamp_int((int)(x + 0.5F), 0, grid.columns - 1),
                           clamp_int((int)(y + 0.5F), 0, grid.rows - 1), 0};
    return nearest;
}

typedef struct neighbourhood {
    float u[8], v[8];
    unsigned present; /* a bit for each neighbour that is on the grid and has no flag */
} neighbourhood;

SPX_INLINE neighbourhood gather_neighbours(SPX_GLOBAL const float *raw,
                                           SPX_GLOBAL const unsigned *flags, piv_grid grid,
                                           int column, int row, int across, int down) {
    neighbourhood around;
    around.present = 0;
    SPX_UNROLL
    for (int i = 0; i < 8; i++) {
        const int found = neighbour_of(grid, column, row, i, across, down);
        const int neighbour = found < 0 ? 0 : found;
        around.u[i] = plane_of(raw, grid, PLANE_U)[neighbour];
        around.v[i] = plane_of(raw, grid, PLANE_V)[neighbour];
        around.present |= (unsigned)(found >= 0 && flags[neighbour] == 0) << i;
    }
    return around;
}

/* Returns the median distance of the neighbours from their median, plus `noise` px for the error of
 * any measurement (Westerweel and Scarano 2005). */
SPX_INLINE float spread_about(float median, const float *values, unsigned present, float noise) {
    float distances[8];
    SPX_UNROLL
    for (int i = 0; i < 8; i++)
        distances[i] = fabs(values[i] - median);
    return median_of_8(distances, present) + noise;
}

/* The residual of the normalised median test. At least one neighbour must be present. */
SPX_INLINE float normalised_residual(const neighbourhood *around, float u, float v, float noise) {
    const float median_u = median_of_8(around->u, around->present);
    const float median_v = median_of_8(around->v, around->present);
    const float ru = (u - median_u) / spread_about(median_u, around->u, around->present, noise);
    const float rv = (v - median_v) / spread_about(median_v, around->v, around->present, noise);
    return sqrt(ru * ru + rv * rv);
}

SPX_INLINE float distance_from_median(const neighbourhood *around, float u, float v) {
    const float du = u - median_of_8(around->u, around->present);
    const float dv = v - median_of_8(around->v, around->present);
    return sqrt(du * du + dv * dv);
}

#endif
