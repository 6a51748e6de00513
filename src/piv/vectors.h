/* The list of the stages that work on vectors between the correlations, and their parameters. */
#ifndef SUBPIX_PIV_VECTORS_H
#define SUBPIX_PIV_VECTORS_H

#include "device/stage_kinds.h"
#include "piv/measurement.h"

typedef struct vector_setup {
    piv_grid grid;
    piv_limits limits;
    int is_first;
    int has_far_peaks;      /* whether the search for large motion (pyramid.h) gave peaks */
    piv_grid tiles;         /* for hidden_motion.cl; 0 columns if that test is off */
    int period[2];          /* of the correlation, or 0 if no peak is to be told from its alias */
    pixel_layout frames[2]; /* as they were correlated */
} vector_setup;

/* Larger tiles would detect fainter and faster motion, but would blur where it lies. */
enum { LARGEST_TILE = 64, SMALLEST_TILE = 16 };

/* The list of tiles in hidden_motion.cl has more planes: the share of a tile's vectors that
 * read about 0, the first frame's energy in a whole tile of such windows, and hidden_far.cl's
 * evidence for a fast flow, of which 1 is enough. */
enum { TILE_STILL_SHARE = LIST_PLANES, TILE_ENERGY, TILE_FAR_EVIDENCE, TILE_PLANES };

typedef struct reversal_setup {
    piv_grid grid, first_grid;
    int size[2];            /* of the frames, in px */
    pixel_layout frames[2]; /* not warped */
} reversal_setup;

enum { MOST_LEVELS = 10, LEVEL_WINDOW = 32, LEVEL_STEP = LEVEL_WINDOW / 2 };

/* How many bins the high-pass reaches, for the search and for hidden_far.cl. */
enum { SEARCH_REACH = 1, CHANGE_REACH = 2 };

/* The frames at one binning. A level is padded with NaN to at least one window's size. */
typedef struct pyramid_level {
    int left;                     /* its first column in the atlas, which holds all levels */
    int size[2], bin[2];          /* in its own pixels; and the frames' pixels in each */
    int first_window, windows[2]; /* in the list of all levels' windows; across and down */
} pyramid_level;

typedef struct pyramid_setup {
    piv_grid grid;    /* of the first pass */
    piv_grid windows; /* of all the levels, as one row */
    int frame[2];     /* px */
    int pitch, rows;  /* of the atlas, for each frame */
    int level_count;
    int level; /* that is being made */
    pyramid_level levels[MOST_LEVELS];
} pyramid_setup;

typedef struct far_change_setup {
    pyramid_setup pyramid;
    piv_grid tiles;
} far_change_setup;

#define VECTOR_STAGES(X)                                                                           \
    X(blank_atlas, MAP, pyramid_setup, 1, 0)                                                       \
    X(shrink_level, MAP, pyramid_setup, 1, 0)                                                      \
    X(sharpen_atlas, MAP, pyramid_setup, 2, 0)                                                     \
    X(list_far_windows, MAP, pyramid_setup, 2, 0)                                                  \
    X(drop_far_echoes, MAP, pyramid_setup, 3, 0)                                                   \
    X(choose_and_list, MAP, vector_setup, 5, 0)                                                    \
    X(sharpen_for_change, MAP, pyramid_setup, 2, 0)                                                \
    X(list_far_changes, MAP, far_change_setup, 3, 0)                                               \
    X(mark_far_changes, MAP, far_change_setup, 4, 0)                                               \
    X(validate_vector, MAP, vector_setup, 7, 0)                                                    \
    X(flag_reversible, MAP, reversal_setup, 5, 0)                                                  \
    X(replace_outlier, MAP, vector_setup, 5, 0)                                                    \
    X(differentiate, MAP, vector_setup, 2, 0)

enum { VECTOR_STAGES(STAGE_NUMBER) };

#endif
