/* The grid of windows and the planes of values on it, for kernels and the host. Positions are in px
 * from the centre of the first pixel of the region of interest, with x to the right and y down. The
 * displacement (u, v) is in px along the same axes, from the first frame to the second. */
#ifndef SUBPIX_PIV_FIELD_H
#define SUBPIX_PIV_FIELD_H

/* The windows' centres may lie between pixels. Each window covers the nearest whole pixels. */
typedef struct piv_grid {
    int columns, rows;
    int window[2];           /* px, along x and y */
    float start[2], step[2]; /* px: the first window's centre, and from one to the next */
} piv_grid;

/* One over a grid's steps, which saves each thread of a GPU two divisions. */
typedef struct grid_paces {
    float along[2];
} grid_paces;

SPX_INLINE grid_paces paces_of(piv_grid grid) {
    const grid_paces paces = {{1 / grid.step[0], 1 / grid.step[1]}};
    return paces;
}

/* A field has all five planes. A predictor has the first two, and is finite everywhere. */
enum { PLANE_U, PLANE_V, PLANE_FLAG, PLANE_CORRELATION, PLANE_RATIO, FIELD_PLANES };
enum { PREDICTOR_PLANES = 2 };
/* An output may have more: a dense field's smoothness, and then the uncertainties. */
enum { PLANE_SMOOTHNESS = FIELD_PLANES, PLANE_DENSE_U_UNCERTAINTY, PLANE_DENSE_V_UNCERTAINTY };
enum { PLANE_U_UNCERTAINTY = FIELD_PLANES, PLANE_V_UNCERTAINTY };

/* The public SPX_FLAG_ values, which a kernel cannot include. */
enum {
    FLAG_REPLACED = 1,
    FLAG_MASKED = 2,
    FLAG_NO_SIGNAL = 4,
    FLAG_EDGE = 8,
    FLAG_OUT_OF_RANGE = 16,
    FLAG_NOT_CONVERGED = 32,
    FLAG_OUTLIER = 64
};

/* An internal flag for a valid vector that breaks the user's limits. It is reported as an
 * outlier. */
enum { FLAG_BEYOND_LIMITS = 128 };

typedef struct piv_vector {
    float u, v;
    unsigned flag;
    float correlation, ratio;
} piv_vector;

/* The thresholds of validation. spx_piv_params describes the first two. */
typedef struct piv_limits {
    float median_threshold, outlier_distance;
    int is_last; /* whether this is the last pass; earlier ones accept fainter peaks */
} piv_limits;

/* The user's limits on each vector. A limit that is NaN passes everything. */
typedef struct vector_limits {
    float least_ratio, u[2], v[2];
} vector_limits;

SPX_INLINE int vector_count(piv_grid grid) {
    return grid.columns * grid.rows;
}

SPX_INLINE float grid_position(piv_grid grid, int axis, int index) {
    return grid.start[axis] + (float)index * grid.step[axis];
}

/* Returns a window's first pixel along an axis. The odd 0.00731 moves the rounding away from
 * positions that occur, so that all devices round alike. */
SPX_INLINE int window_corner(piv_grid grid, int axis, int index) {
    return (int)(grid_position(grid, axis, index) - 0.5F * (float)grid.window[axis] + 1.00731F);
}

SPX_INLINE SPX_GLOBAL const float *plane_of(SPX_GLOBAL const float *field, piv_grid grid,
                                            int plane) {
    return field + (spx_u64)plane * (spx_u64)vector_count(grid);
}

SPX_INLINE SPX_GLOBAL const unsigned *flags_of(SPX_GLOBAL const float *field, piv_grid grid) {
    return (SPX_GLOBAL const unsigned *)plane_of(field, grid, PLANE_FLAG);
}

SPX_INLINE piv_vector load_vector(SPX_GLOBAL const float *field, piv_grid grid, int index) {
    const piv_vector vector = {plane_of(field, grid, PLANE_U)[index],
                               plane_of(field, grid, PLANE_V)[index], flags_of(field, grid)[index],
                               plane_of(field, grid, PLANE_CORRELATION)[index],
                               plane_of(field, grid, PLANE_RATIO)[index]};
    return vector;
}

SPX_INLINE void store_vector(SPX_GLOBAL float *field, piv_grid grid, int index, piv_vector vector) {
    const spx_u64 count = (spx_u64)vector_count(grid);
    field += index;
    field[PLANE_U * count] = vector.u;
    field[PLANE_V * count] = vector.v;
    ((SPX_GLOBAL unsigned *)field)[PLANE_FLAG * count] = vector.flag;
    field[PLANE_CORRELATION * count] = vector.correlation;
    field[PLANE_RATIO * count] = vector.ratio;
}

/* A pixel that only one frame shows has nothing to match, so it becomes NaN in both. */
SPX_INLINE void store_both(float a, float b, SPX_GLOBAL float *warped_first,
                           SPX_GLOBAL float *warped_second) {
    const bool has_both = fabs(a + b) < INFINITY;
    *warped_first = has_both ? a : NAN;
    *warped_second = has_both ? b : NAN;
}

#endif
