/* The list of the dense field's stages, their planes and their parameters. */
#ifndef SUBPIX_PIV_DENSE_STAGES_H
#define SUBPIX_PIV_DENSE_STAGES_H

#include "device/stage_kinds.h"
#include "piv/field.h"

/* The dense field has a node, which is one unknown vector, for each cell of 4 x 4 px. */
enum { CELL = 4 };

/* The stages weigh the field's bending by a stiffness. Users give and get a smoothness, which is
 * the same weight expressed for single pixels whose mean squared gradient is 1. */
enum { SMOOTHNESS_PER_STIFFNESS = CELL * CELL * CELL * CELL };

/* Planes of nodes have a halo of zeros this wide, so that no stage has to test for an edge. */
enum { HALO = 4 };

/* One level of a pyramid. Level 0 has the nodes, and each further one half as many each way. */
typedef struct node_level {
    int columns, rows;
} node_level;

SPX_INLINE node_level coarser_level(node_level level) {
    const node_level coarser = {level.columns / 2 + 2, level.rows / 2 + 2};
    return coarser;
}

/* The depths in the pyramid that have a use of their own. A node at depth n is a mean over about 7
 * x 2^n px each way, so close is 14 px, near 28 px and wide 110 px. */
enum { CLOSE_DEPTH = 1, NEAR_DEPTH, FREEDOM_DEPTH, WIDE_DEPTH, TOP_DEPTH, LEVELS };

/* How far the wider of the frames' two blurs reaches, in px. */
enum { WIDE_REACH = 4 };

/* The planes of what is known of the light in a cell, and around it. */
enum {
    LEVEL_A,
    LEVEL_B,
    GAIN,         /* multiplies the first frame, and divides the second */
    WIDE_POWER,   /* of a pixel, in the wide surroundings */
    MOVING_SHARE, /* of the wide surroundings */
    REST_MISFIT,  /* the mean squared difference of the unwarped frames */
    REST_CURVE,   /* their mean squared gradient along an axis */
    LIGHT_PLANES
};

/* The sums that are blurred to give those planes. */
enum { PIXEL_COUNT = LEVEL_B + 1, LEVEL_SUMS };
enum { POWER_A, POWER_B, MOVING_CELLS, PRESENT_CELLS, POWER_SUMS };

/* The planes of the cells' equations. A change c to a node changes its cell's squared misfit by
 * c CURVE c + 2 SLOPE c. */
enum {
    CURVE_XX,
    CURVE_XY,
    CURVE_YY,
    SLOPE_X,
    SLOPE_Y,
    MISFIT,       /* the mean square of the warped frames' difference */
    POWER,        /* the mean square of their mean */
    SHAPE_MISFIT, /* this and the next are SLOPE and CURVE for PARTICLE_VARIANCE */
    SHAPE_POWER,
    EQUATION_PLANES
};

/* Once a cell is weighed, the last two planes are reused. SEEDING is how far the cell stands out
 * from the noise, from 0 to 1, and MATCH is that times its correlation. */
enum { SEEDING = SHAPE_MISFIT, MATCH = SHAPE_POWER };

/* The planes of the pyramid that pools the evidence for the stiffness. */
enum {
    STIFFNESS,
    COVER,    /* the share of a node that lies on the frame */
    WEIGHT,   /* of the equations, for one component */
    SOFTNESS, /* one over the root of the stiffness */
    ROUGHNESS,
    SQUARED_WEIGHT,
    POOLED_PLANES
};

/* On the way down that pyramid, the last two planes are reused. COMPLIANCE is the variance of the
 * flow's bending, and DENSITY the number of particles in a cell. */
enum { COMPLIANCE = ROUGHNESS, DENSITY = SQUARED_WEIGHT };

/* The planes of the variance of one component: from noise, from the detail that a field of this
 * stiffness would lose, and from what the flow does between particles. */
enum { NOISE_VARIANCE, DETAIL_VARIANCE, GAP_VARIANCE, VARIANCE_PLANES };

/* The planes of what is concluded about each node. */
enum { NODE_FLAGS, NODE_CORRELATION, NODE_VARIANCE };

/* The floats of `totals`. First come the solver's products, and the sums of other stages. */
enum { PRODUCT_OLD, PRODUCT_NEW, PRODUCT_CURVE };
enum { SMOOTH_POWER, ALL_POWER, FINE_PRODUCT, FINE_POWER, SMOOTH_MISFIT, ALL_MISFIT, TEXTURE_SUMS };
enum { SUM_LOG_MISFIT, SUM_CORRELATING, MISFIT_SUMS };
enum {
    SUM_CELLS,
    SUM_WEIGHT,
    SUM_SCATTER,
    SUM_SHAPE_MISFIT,
    SUM_SHAPE_POWER,
    SUM_POWER,
    SUM_CURVE,
    WEIGHT_SUMS
};
enum { SUM_BENDING, SUM_DIVERGENCE, SUM_COVARIANCE, ROUGHNESS_SUMS };
enum { SUM_FREEDOM, SUM_DIVERGENT_FREEDOM, SUM_LOG_COMPLIANCE, SUM_EVIDENCE, FREEDOM_SUMS };
enum {
    TEXTURE_TOTALS = PRODUCT_CURVE + 1,
    MISFIT_TOTALS = TEXTURE_TOTALS + TEXTURE_SUMS,
    WEIGHT_TOTALS = MISFIT_TOTALS + MISFIT_SUMS,
    ROUGHNESS_TOTALS = WEIGHT_TOTALS + WEIGHT_SUMS,
    FREEDOM_TOTALS = ROUGHNESS_TOTALS + ROUGHNESS_SUMS,
    /* The rest is concluded from those sums. */
    MEAN_WEIGHT = FREEDOM_TOTALS + FREEDOM_SUMS,
    SCATTER,           /* the variance of a cell's slope, over its weight */
    NOISE,             /* the same, raised to the value that sets the stiffness */
    PARTICLE_VARIANCE, /* px^2: the square of a particle's sigma */
    MEAN_COMPLIANCE,
    MEAN_STIFFNESS,      /* over the mean weight */
    DIVERGENCE_COST,     /* the weight of the divergence's gradient, relative to bending */
    OLD_DIVERGENCE_COST, /* its value in the step before */
    DENSE_TOTALS
};

typedef struct dense_setup {
    pixel_layout mask, filtered[2];
    piv_grid nodes, windows, start, output;
    node_level level, other; /* that a stage runs on, and the finer or coarser one that it reads */
    int depth;               /* of `level` in the pyramid */
    int width, height;       /* of the frames */
    int pitch;               /* of the warped frames */
    int frame;               /* that is being filtered */
    int has_mask, is_first;
    int ignores_slopes; /* so that the solver only smooths the field once more */
    int old_product, new_product;
    float given_stiffness; /* or 0, to choose it */
    vector_limits limits;
} dense_setup;

#define DENSE_STAGES(X)                                                                            \
    X(coarsen, MAP, dense_setup, 2, 0)                                                             \
    X(spread, MAP, dense_setup, 2, 0)                                                              \
    X(extend_windows, MAP, dense_setup, 3, 0)                                                      \
    X(start_nodes, MAP, dense_setup, 2, 0)                                                         \
    X(cell_levels, MAP, dense_setup, 3, 0)                                                         \
    X(keep_levels, MAP, dense_setup, 2, 0)                                                         \
    X(cell_powers, MAP, dense_setup, 5, 0)                                                         \
    X(keep_gain, MAP, dense_setup, 2, 0)                                                           \
    X(sum_texture, SUM, dense_setup, 3, TEXTURE_SUMS)                                              \
    X(blur_down, MAP, dense_setup, 2, 0)                                                           \
    X(filter_inside, MAP, dense_setup, 4, 0)                                                       \
    X(filter_sides, MAP, dense_setup, 4, 0)                                                        \
    X(compare_at_rest, MAP, dense_setup, 3, 0)                                                     \
    X(cell_equations, MAP, dense_setup, 6, 0)                                                      \
    X(sum_misfits, SUM, dense_setup, 1, MISFIT_SUMS)                                               \
    X(weigh_cells, SUM, dense_setup, 4, WEIGHT_SUMS)                                               \
    X(find_roughness, SUM, dense_setup, 4, ROUGHNESS_SUMS)                                         \
    X(sum_freedom, SUM, dense_setup, 2, FREEDOM_SUMS)                                              \
    X(conclude_totals, MAP, dense_setup, 1, 0)                                                     \
    X(pool_compliance, MAP, dense_setup, 3, 0)                                                     \
    X(set_stiffness, MAP, dense_setup, 3, 0)                                                       \
    X(find_divergence, MAP, dense_setup, 4, 0)                                                     \
    X(start_solving, MAP, dense_setup, 7, 0)                                                       \
    X(precondition_level, MAP, dense_setup, 5, 0)                                                  \
    X(precondition_nodes, SUM, dense_setup, 6, 1)                                                  \
    X(update_direction, MAP, dense_setup, 3, 0)                                                    \
    X(apply_operator, SUM, dense_setup, 5, 1)                                                      \
    X(advance, MAP, dense_setup, 5, 0)                                                             \
    X(move_nodes, MAP, dense_setup, 3, 0)                                                          \
    X(add_variances, MAP, dense_setup, 5, 0)                                                       \
    X(square_changes, MAP, dense_setup, 2, 0)                                                      \
    X(sample_uncertainty, MAP, dense_setup, 4, 0)                                                  \
    X(rate_cells, MAP, dense_setup, 3, 0)                                                          \
    X(finish_nodes, MAP, dense_setup, 2, 0)                                                        \
    X(flag_nodes, MAP, dense_setup, 8, 0)                                                          \
    X(sample_field, MAP, dense_setup, 7, 0)

#endif
