/* The list of autofocus's stages, and their parameters. Here x runs from one copy to the other, so
 * a frame whose copies lie above each other is transposed. */
#ifndef SUBPIX_FOCUS_STAGES_H
#define SUBPIX_FOCUS_STAGES_H

#include "device/stage_kinds.h"

enum {
    /* Rows on each side of the second transform's middle that are searched. Twice as many are
     * kept, since a peak is judged by what lies at twice its place. */
    SEARCHED_TILT = 5,
    SEARCHED_ROWS = 2 * SEARCHED_TILT + 1,
    TILT = 2 * SEARCHED_TILT,
    ROWS = 2 * TILT + 1,
    MEDIAN_REACH = 10,
    AT_ONCE = 16, /* rows that one place adds up */
    PAIRS_AT_ONCE = AT_ONCE / 2,
    HALF_STRIPS = 64, /* the spectrum's rows are also summed in 2 x this + 1 strips */
    BLOCK = 8,        /* distances that one place searches */
};

/* The least distance that can be searched, in px. The central peak of the transform reaches that
 * far. */
enum { LEAST_NEAREST = 4 };

/* The floats of `totals`, each strip's three coming last. */
enum { PIXEL_SUM, WHITE_COUNT, NOISE_SUM, STRIP_SUMS };
enum { STRIP_LEVEL, STRIP_BAND, STRIP_BREADTH, STRIP_FLOATS };

enum { BLOCK_HEIGHT, BLOCK_DISTANCE, BLOCK_ROW, BLOCK_SQUARES, BLOCK_REPEAT, BLOCK_FLOATS };

enum { FOUND_DISTANCE, FOUND_SCORE, FOUND_FLAG, FOUND_ROW, FOUND_WORDS };
enum { FOCUS_NO_SIGNAL = 4, FOCUS_OUT_OF_RANGE = 16 };

typedef struct focus_setup {
    pixel_layout input;
    int width, height;
    int transposed, is_cepstrum;
    int row_step;                /* between the rows that the mean is taken from */
    int noise_column, noise_row; /* where the corner that holds only noise begins */
    int strip_rows;
    int layers;                 /* that a stage is given */
    int span;                   /* distances from 0 up to this many px are searched */
    int reach;                  /* and those up to this many are kept, to judge the peaks */
    float sampled, noise_terms; /* how many pixels and terms are in those sums */
    float white_level, least_score;
    float range[2];
} focus_setup;

#define FOCUS_STAGES(X)                                                                            \
    X(sample_pixels, SUM, focus_setup, 1, 2)                                                       \
    X(taper_frame, MAP, focus_setup, 4, 0)                                                         \
    X(sum_noise, SUM, focus_setup, 1, 1)                                                           \
    X(sum_strips, SUM, focus_setup, 3, 3)                                                          \
    X(sum_logarithms, MAP, focus_setup, 5, 0)                                                      \
    X(sum_magnitudes, MAP, focus_setup, 5, 0)                                                      \
    X(add_layers, MAP, focus_setup, 2, 0)                                                          \
    X(form_rows, MAP, focus_setup, 2, 0)                                                           \
    X(level_rows, MAP, focus_setup, 3, 0)                                                          \
    X(take_median_off, MAP, focus_setup, 2, 0)                                                     \
    X(sort_peaks, MAP, focus_setup, 2, 0)                                                          \
    X(search_blocks, MAP, focus_setup, 3, 0)                                                       \
    X(report_peak, MAP, focus_setup, 6, 0)                                                         \
    X(copy_profile, MAP, focus_setup, 3, 0)

enum { FOCUS_STAGES(STAGE_NUMBER) };

#endif
