/* The derivatives of a field that lies on the host. */
#include "base/common.h"
#include "device/host_prelude.h"
#include "subpix/piv.h"

#include "piv/derivatives.h"

_Static_assert((int)PLANE_NORMAL_STRAIN == SPX_PIV_NORMAL_STRAIN &&
                   (int)DERIVATIVE_PLANES == SPX_PIV_DERIVATIVES,
               "kernels use the public planes");

spx_status spx_piv_derivatives(const spx_piv_field *field, float *planes) {
    REQUIRE(field && field->u && planes);
    const piv_grid grid = {field->columns, field->rows,
                           .step = {(float)field->step, (float)field->step_y}};
    for (int row = 0; row < grid.rows; row++)
        for (int column = 0; column < grid.columns; column++)
            store_derivatives(grid, field->u, field->v, field->flag, column, row, planes);
    return SPX_OK;
}
