/* PIV's stages as docs/piv-methods.md states them, in plain double precision, with no FFT and no
 * code in common with the product. Planes are laid out as src/piv/field.h says. */
#ifndef SUBPIX_TESTS_PIV_REFERENCE_H
#define SUBPIX_TESTS_PIV_REFERENCE_H

#include "piv/stages.h"
#include "stage_bench.h"

enum { LARGEST_REFERENCE = 128 };

/* The correlation coefficient of two windows at each lag, wrapped around: [dy][dx]. */
typedef struct reference_plane {
    int window[2], size[2], weighting; /* which the caller sets */
    double heights[LARGEST_REFERENCE][LARGEST_REFERENCE];
    double energies[2]; /* as if no pixel were missing; 0 without signal, as the heights are then */
} reference_plane;

piv_grid grid_for(int width, int height, int window, int step);
void *add_planes(stage_bench *bench, piv_grid grid, int planes, device_memory *memory);
float *add_predictor(stage_bench *bench, piv_grid grid, double reach, device_memory *memory);

/* Of a frame of floats, in which what is left out is NaN. */
double reference_repair(const spx_image *frame, const spx_image *other, int x, int y);
double reference_block_mean(const spx_image *frame, int column, int row);
double reference_flatten(const spx_image *frame, int x, int y);

/* `corners` are those of the two windows, as [frame][axis]. */
void reference_correlate(const test_pair *pair, const int corners[2][2], reference_plane *plane);

/* The share of the weights that two windows have in common at a lag along one axis. */
double reference_overlap(const reference_plane *plane, int axis, int lag);

/* The median of one plane over the unflagged neighbours so many windows away, or NaN if there is
 * none. */
double reference_neighbour_median(const float *plane, const unsigned *flags, piv_grid grid,
                                  int index, int distance);

double reference_predict(const float *plane, piv_grid from, piv_grid to, int index);

/* `side` is -1 for the first frame and 1 for the second. */
double reference_warp(const spx_image *frame, const float *predictor, piv_grid grid, int margin,
                      int x, int y, int side);

#endif
