/* Gradients of a field, from its trusted vectors. */
#include <math.h>

#include "base/common.h"
#include "subpix/piv.h"

/* A central difference, or a one-sided one beside an edge or a flagged vector. */
static double gradient(const spx_piv_field *field, const float *values, int index, int axis) {
    const int stride = axis ? field->columns : 1, length = axis ? field->rows : field->columns;
    const int position = axis ? index / field->columns : index % field->columns;
    const int before = position > 0 && !field->flag[index - stride];
    const int after = position < length - 1 && !field->flag[index + stride];
    if (field->flag[index] || before + after == 0)
        return NAN;
    return (values[index + after * stride] - values[index - before * stride]) /
           ((before + after) * (axis ? field->step_y : field->step));
}

spx_status spx_piv_derivatives(const spx_piv_field *field, float *planes) {
    REQUIRE(field && field->u && planes);
    const size_t count = (size_t)field->columns * (size_t)field->rows;
    for (int i = 0; i < (int)count; i++, planes++) {
        const double ux = gradient(field, field->u, i, 0), uy = gradient(field, field->u, i, 1);
        const double vx = gradient(field, field->v, i, 0), vy = gradient(field, field->v, i, 1);
        planes[SPX_PIV_VORTICITY * count] = (float)(vx - uy);
        planes[SPX_PIV_DIVERGENCE * count] = (float)(ux + vy);
        planes[SPX_PIV_SHEAR_STRAIN * count] = (float)((uy + vx) / 2);
        planes[SPX_PIV_NORMAL_STRAIN * count] = (float)((ux - vy) / 2);
    }
    return SPX_OK;
}
