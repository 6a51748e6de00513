/* What the method's table needs of a plan beyond the public functions. */
#ifndef SUBPIX_PIV_PLAN_H
#define SUBPIX_PIV_PLAN_H

#include "piv/layout.h"

spx_status piv_check_params(const spx_piv_params *params);
spx_plan_info piv_describe(const spx_piv *piv);

/* Both describe a grid that counts from `corner`, without any values. */
spx_piv_field piv_field_on(piv_grid grid, const double corner[2], uint64_t tag, spx_array *array);
spx_plan_info piv_describe_grid(piv_grid grid, const double corner[2]);

/* The columns of a field's derivatives. */
extern const spx_column piv_derivative_columns[SPX_PIV_DERIVATIVES];

/* Points a record's columns at them. If the field has none, they are computed into `spare`, and if
 * that is NULL, they are not wanted. */
spx_status piv_record_derivatives(const spx_piv_field *field, float *spare, const void **targets);

#endif
