/* The stages of the dense field, and what they are told. */
#ifndef SUBPIX_PIV_DENSE_STAGES_H
#define SUBPIX_PIV_DENSE_STAGES_H

#include "device/stage_kinds.h"
#include "piv/field.h"

/* The dense field has a node for each cell of pixels. */
enum { CELL = 4 };
enum { MEAN_A, MEAN_B, POWER_A, POWER_B, POWER_AB, CELL_MOMENTS };
enum { CURVE_XX, CURVE_XY, CURVE_YY, SLOPE_X, SLOPE_Y, MISFIT, SHARED_CURVE, CELL_EQUATIONS };

/* The floats of the solver's `totals`. Each product has a part for u and one for v. */
enum { PRODUCT_OLD = 0, PRODUCT_NEW = 2, PRODUCT_CURVE = 4, CELL_SUMS = 6, DENSE_TOTALS = 16 };

typedef struct dense_setup {
    pixel_layout mask;
    piv_grid nodes, windows, output;
    int pitch; /* of the warped frames */
    int fft_width, fft_height;
    int has_mask, is_first;
    int holds_out; /* some cells, to judge the fit by */
    int old_product, new_product;
    float stiffness, smoothness; /* the same for nodes, and as it is reported */
    vector_limits limits;
} dense_setup;

#define DENSE_STAGES(X)                                                                            \
    X(cell_moments, MAP, dense_setup, 4, 0)                                                        \
    X(cell_equations, MAP, dense_setup, 4, 0)                                                      \
    X(sum_misfits, SUM, dense_setup, 2, 2)                                                         \
    X(weigh_cells, SUM, dense_setup, 4, 3)                                                         \
    X(start_solving, MAP, dense_setup, 6, 0)                                                       \
    X(soften_spectra, MAP, dense_setup, 1, 0)                                                      \
    X(sum_product, SUM, dense_setup, 2, 1)                                                         \
    X(turn_direction, MAP, dense_setup, 3, 0)                                                      \
    X(apply_operator, SUM, dense_setup, 4, 1)                                                      \
    X(advance, MAP, dense_setup, 5, 0)                                                             \
    X(held_out_misfit, SUM, dense_setup, 3, 1)                                                     \
    X(move_nodes, MAP, dense_setup, 2, 0)                                                          \
    X(keep_start, MAP, dense_setup, 2, 0)                                                          \
    X(sample_field, MAP, dense_setup, 7, 0)

#endif
