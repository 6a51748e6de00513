/* Gradients of a field, from its trusted vectors, for kernels and the host. */
#ifndef SUBPIX_PIV_DERIVATIVES_H
#define SUBPIX_PIV_DERIVATIVES_H

#include "piv/field.h"

/* The public SPX_PIV_ values, which a kernel cannot include. */
enum {
    PLANE_VORTICITY,
    PLANE_DIVERGENCE,
    PLANE_SHEAR_STRAIN,
    PLANE_NORMAL_STRAIN,
    DERIVATIVE_PLANES
};

/* A central difference, or a one-sided one beside an edge or a flagged vector. */
SPX_INLINE float field_gradient(piv_grid grid, SPX_GLOBAL const float *values,
                                SPX_GLOBAL const unsigned *flags, int column, int row, int axis) {
    const int stride = axis ? grid.columns : 1, length = axis ? grid.rows : grid.columns;
    const int position = axis ? row : column, index = row * grid.columns + column;
    const int before = position > 0 && !flags[index - stride];
    const int after = position < length - 1 && !flags[index + stride];
    if (flags[index] || before + after == 0)
        return NAN;
    return (values[index + after * stride] - values[index - before * stride]) /
           ((float)(before + after) * grid.step[axis]);
}

SPX_INLINE void store_derivatives(piv_grid grid, SPX_GLOBAL const float *u,
                                  SPX_GLOBAL const float *v, SPX_GLOBAL const unsigned *flags,
                                  int column, int row, SPX_GLOBAL float *planes) {
    const float ux = field_gradient(grid, u, flags, column, row, 0);
    const float uy = field_gradient(grid, u, flags, column, row, 1);
    const float vx = field_gradient(grid, v, flags, column, row, 0);
    const float vy = field_gradient(grid, v, flags, column, row, 1);
    const spx_u64 count = (spx_u64)vector_count(grid);
    planes += row * grid.columns + column;
    planes[PLANE_VORTICITY * count] = vx - uy;
    planes[PLANE_DIVERGENCE * count] = ux + vy;
    planes[PLANE_SHEAR_STRAIN * count] = (uy + vx) / 2;
    planes[PLANE_NORMAL_STRAIN * count] = (ux - vy) / 2;
}

#endif
