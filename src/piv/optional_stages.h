/* The list of the stages that a run with the default options does without, and their parameters. */
#ifndef SUBPIX_PIV_OPTIONAL_STAGES_H
#define SUBPIX_PIV_OPTIONAL_STAGES_H

#include "device/stage_kinds.h"
#include "piv/dense_stages.h"
#include "piv/measurement.h"

/* Planes of floats follow each other without gaps, and NaN is a pixel that is left out. */
typedef struct plane_setup {
    pixel_layout input, mask;
    int width, height;
    int has_mask, has_background;
    int plane;         /* of the output, where a stage writes one of several */
    int spacing;       /* px between a blur's three taps */
    int bin_shift;     /* a bin is 2 to this power px wide */
    float side_weight; /* the weight of each outer tap */
    float cap;         /* standard deviations */
} plane_setup;

/* A batch of windows, each in the corner of a transform. */
typedef struct window_setup {
    pixel_layout input;
    piv_grid grid;
    window_shape shape;
    int first; /* window of the batch */
    int side;  /* 0 for the first frame, and 1 for the second */
    int batch;
    int kind; /* of the windows, as in measurement.h */
} window_setup;

typedef struct screen_setup {
    pixel_layout mask;
    piv_grid grid;
    int has_mask;
    vector_limits limits;
    float median_limit, strict_median[2];
} screen_setup;

typedef struct uncertainty_setup {
    pixel_layout frames[2]; /* warped */
    piv_grid grid;
    int width, height;
} uncertainty_setup;

enum { COLUMN_SUMS = 8 }; /* that sum_columns() leaves for each axis */

/* What find_errors() leaves for each vector, each as a plane for u and one for v. */
enum { ERROR_RANDOM, ERROR_MISSED, ERROR_MISSED_NOISE, ERROR_KINDS };

#define PIV_STAGES(X)                                                                              \
    X(clear_planes, MAP, plane_setup, 1, 0)                                                        \
    X(prepare_frame, MAP, plane_setup, 4, 0)                                                       \
    X(blur_planes, MAP, plane_setup, 2, 0)                                                         \
    X(take_off, MAP, plane_setup, 2, 0)                                                            \
    X(bin_planes, MAP, plane_setup, 2, 0)                                                          \
    X(take_off_binned, MAP, plane_setup, 2, 0)                                                     \
    X(sum_pixels, SUM, plane_setup, 1, 2)                                                          \
    X(sum_deviations, SUM, plane_setup, 2, 1)                                                      \
    X(cap_pixels, MAP, plane_setup, 2, 0)                                                          \
    X(find_level, SUM, window_setup, 2, 3)                                                         \
    X(cut_window, SUM, window_setup, 4, 1)                                                         \
    X(multiply_spectra, MAP, window_setup, 5, 0)                                                   \
    X(add_energies, MAP, window_setup, 3, 0)                                                       \
    X(copy_spectra, MAP, window_setup, 2, 0)                                                       \
    X(find_peak, MAP, window_setup, 5, 0)                                                          \
    X(screen_vector, MAP, screen_setup, 3, 0)                                                      \
    X(find_asymmetry, MAP, uncertainty_setup, 3, 0)                                                \
    X(blur_parts_across, MAP, uncertainty_setup, 2, 0)                                             \
    X(blur_parts_down, MAP, uncertainty_setup, 2, 0)                                               \
    X(sum_columns, MAP, uncertainty_setup, 4, 0)                                                   \
    X(find_errors, MAP, uncertainty_setup, 3, 0)                                                   \
    X(find_uncertainty, MAP, uncertainty_setup, 2, 0)                                              \
    DENSE_STAGES(X)

enum { PIV_STAGES(STAGE_NUMBER) };

#endif
