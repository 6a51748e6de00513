/* PIV's stages as docs/piv.md states them, in plain double precision, with no FFT and no code in
 * common with the product. Planes are laid out as src/piv/field.h says. */
#ifndef SUBPIX_TESTS_PIV_REFERENCE_H
#define SUBPIX_TESTS_PIV_REFERENCE_H

#include "piv/stages.h"
#include "support.h"

typedef struct reference_vector {
    double u, v, correlation, ratio;
    unsigned flag;
} reference_vector;

/* Without the predictor. */
reference_vector reference_correlate(const test_pair *pair, piv_grid grid, int index,
                                     bool is_first);

unsigned reference_judge(const float *raw, piv_grid grid, int index, piv_limits limits);

/* The median of one plane over the unflagged neighbours, or NaN if there is none. */
double reference_neighbour_median(const float *plane, const unsigned *flags, piv_grid grid,
                                  int index);

double reference_predict(const float *plane, piv_grid from, piv_grid to, int index);

/* `side` is -1 for the first frame and 1 for the second. */
double reference_warp(const spx_image *frame, const float *predictor, piv_grid grid, int x, int y,
                      int side);

#endif
