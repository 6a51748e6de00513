/* All the stages of the dense field. docs/dense.md gives the method. */
#include "piv/dense_pyramid.cl"

#include "piv/dense_filter.cl"
#include "piv/dense_light.cl"
#include "piv/dense_penalty.cl"
#include "piv/dense_start.cl"

#include "piv/dense_equations.cl"
#include "piv/dense_solver.cl"
#include "piv/dense_stiffness.cl"

#include "piv/dense_result.cl"
#include "piv/dense_uncertainty.cl"
