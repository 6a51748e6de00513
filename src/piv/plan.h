/* What the method's table needs of a plan beyond the public functions. */
#ifndef SUBPIX_PIV_PLAN_H
#define SUBPIX_PIV_PLAN_H

#include "subpix/piv.h"

spx_status piv_check_params(const spx_piv_params *params);
spx_plan_info piv_describe(const spx_piv *piv);

#endif
