/* The stages that have a thread for each vector. */
#include "piv/predict.h"
#include "piv/validate.h"

SPX_KERNEL void judge(SPX_GLOBAL const float *raw, piv_grid grid, piv_limits limits,
                      SPX_GLOBAL unsigned *verdicts) {
    const int index = spx_global_id(0);
    if (index < vector_count(grid))
        verdicts[index] = judge_vector(raw, grid, index, limits);
}

SPX_KERNEL void settle(SPX_GLOBAL const float *raw, SPX_GLOBAL const unsigned *verdicts,
                       SPX_GLOBAL const float *predictor, int is_first, piv_grid grid,
                       SPX_GLOBAL float *field, SPX_GLOBAL float *carried) {
    const int index = spx_global_id(0);
    if (index < vector_count(grid))
        settle_vector(raw, verdicts, predictor, is_first, grid, index, field, carried);
}

SPX_KERNEL void predict(SPX_GLOBAL const float *SPX_RESTRICT carried, piv_grid from, piv_grid to,
                        SPX_GLOBAL float *predictor) {
    const int index = spx_global_id(0);
    if (index < vector_count(to))
        predict_vector(carried, from, to, index, predictor);
}
