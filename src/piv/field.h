/* The grid of windows and the planes of values on it, as kernels and the host both see them. */
#ifndef SUBPIX_PIV_FIELD_H
#define SUBPIX_PIV_FIELD_H

/* A window lies on the whole pixels that are nearest to its place. */
typedef struct piv_grid {
    int columns, rows;
    int window[2];           /* px, along x and y */
    float start[2], step[2]; /* px: the first window's centre, and from one to the next */
} piv_grid;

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

/* A verdict on a sound vector that breaks the user's limits. It is reported as an outlier. */
enum { FLAG_BEYOND_LIMITS = 128 };

typedef struct piv_vector {
    float u, v;
    unsigned flag;
    float correlation, ratio;
} piv_vector;

/* When the median test doubts a vector, and how far off it may then lie; see spx_piv_params. */
typedef struct piv_limits {
    float median_threshold, outlier_distance;
    int is_last; /* of the passes: an earlier one's faint peaks are still worth following */
} piv_limits;

/* The user's limits on a vector by itself. One that is NaN passes everything. */
typedef struct vector_limits {
    float least_ratio, u[2], v[2];
} vector_limits;

SPX_INLINE int vector_count(piv_grid grid) {
    return grid.columns * grid.rows;
}

SPX_INLINE float grid_position(piv_grid grid, int axis, int index) {
    return grid.start[axis] + (float)index * grid.step[axis];
}

/* The small excess keeps a tie from depending on a device's rounding. */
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

#endif
