/* What a correlator is told of its windows and what it reports, for kernels and the host. */
#ifndef SUBPIX_PIV_MEASUREMENT_H
#define SUBPIX_PIV_MEASUREMENT_H

#include "piv/field.h"

/* Which windows are correlated, and what the correlator's `guide` then holds. */
enum {
    WINDOWS_FIRST,    /* those of the grid, in the first of several passes; the guide is not read */
    WINDOWS_ONLY,     /* likewise, in the only pass */
    WINDOWS_WARPED,   /* those of the grid; the guide is the predictor that warped the frames */
    WINDOWS_LISTED,   /* wherever the guide lists them */
    WINDOWS_OF_CHANGE /* likewise, but the frames' difference is correlated with its negative */
};

/* A list of windows has these planes: each window's corner in the first frame and in the second,
 * and for WINDOWS_OF_CHANGE the gain that multiplies the second frame. A window whose first x is
 * negative is skipped, and its peaks are undefined. */
enum { LIST_X, LIST_Y, LIST_SECOND_X, LIST_SECOND_Y, LIST_GAIN, LIST_PLANES };

/* A raw field holds vectors before validation. It has a field's planes and then these. */
enum { PLANE_SIGNIFICANCE = FIELD_PLANES, PLANE_ENERGY, PLANE_GAIN, RAW_PLANES };

/* A correlator writes two raw fields. The first holds each window's highest peak. If that peak
 * stands still and a lower one moves, the second holds the moving one. One more plane has each
 * window's correlation at lag 0. */
enum { PLANE_AT_LAG_ZERO = 2 * RAW_PLANES, PEAK_PLANES };

/* The significance that the highest peak of two unrelated windows typically has, and the one that
 * it hardly ever reaches, even among sparse particles. */
#define CHANCE_SIGNIFICANCE 3.5F
#define CERTAIN_SIGNIFICANCE 8.0F

typedef struct piv_measurement {
    piv_vector vector;
    float significance; /* the peak's height in standard deviations of chance; 0 if it has none */
    float energy;       /* the geometric mean of the two windows' sums of squares */
    float gain;         /* the first window's contrast over the second's */
} piv_measurement;

typedef struct window_place {
    int corners[2][2]; /* [frame][axis] */
    float shift[2];    /* the displacement that a peak at lag 0 stands for */
    int kind;
} window_place;

/* How a pass weighs and pads its windows, and how far it looks. */
typedef struct window_shape {
    int plane[2];                /* the size of the transform, in whose corner a window lies */
    int reach[2], full_reach[2]; /* of the search, in px; and what it would be without a limit */
    int is_tapered;              /* by weights or padding, as its tables say */
    int is_limited;              /* if the search leaves out lags that the plane tells apart */
    int accumulates;             /* an ensemble's sums, in place of finding peaks */
    float weight_sum, weight_squares; /* over a window */
    float noise_gain; /* the variance of noise at lag 0, over its mean across the plane */
} window_shape;

/* A shape's tables hold a window's weights along x and y, then the share of them that overlaps at
 * each lag, and then the real and imaginary parts of the spectrum of those along x. */
enum { TABLE_WEIGHTS = 0, TABLE_OVERLAPS = 2, TABLE_SPECTRUM = 4, WINDOW_TABLES = 6 };
enum { TABLE_LENGTH = 256 };

/* An ensemble adds up each window's energy in both frames, and then their whole_energy(). */
enum { ENERGY_SUMS = 4 };

/* The largest lag that a window can measure. */
SPX_INLINE int full_reach_of(int window) {
    return (window - 1) / 2 - (window > 8);
}

/* The shape of windows that are correlated as they are. */
SPX_INLINE window_shape plain_shape(int width, int height) {
    const int across = full_reach_of(width), down = full_reach_of(height);
    const float area = (float)(width * height);
    const window_shape shape = {
        {width, height}, {across, down}, {across, down}, 0, 0, 0, area, area, 1};
    return shape;
}

SPX_INLINE bool is_listed(int kind) {
    return kind == WINDOWS_LISTED || kind == WINDOWS_OF_CHANGE;
}

SPX_INLINE bool is_window_skipped(piv_grid grid, int kind, SPX_GLOBAL const float *guide,
                                  int index) {
    return is_listed(kind) && plane_of(guide, grid, LIST_X)[index] < 0;
}

SPX_INLINE window_place place_window(piv_grid grid, int kind, SPX_GLOBAL const float *guide,
                                     int index) {
    window_place own;
    own.kind = kind;
    const bool is_skipped = is_window_skipped(grid, kind, guide, index);
    SPX_UNROLL
    for (int axis = 0; axis < 2; axis++) {
        int first = window_corner(grid, axis, axis ? index / grid.columns : index % grid.columns);
        int second = first;
        if (is_listed(kind)) {
            first = is_skipped ? 0 : (int)plane_of(guide, grid, LIST_X + axis)[index];
            second = is_skipped ? 0 : (int)plane_of(guide, grid, LIST_SECOND_X + axis)[index];
        }
        own.corners[0][axis] = first;
        own.corners[1][axis] = second;
        own.shift[axis] = kind == WINDOWS_WARPED ? plane_of(guide, grid, PLANE_U + axis)[index]
                                                 : (float)(second - first);
    }
    return own;
}

SPX_INLINE piv_measurement no_measurement(void) {
    const piv_measurement none = {{NAN, NAN, FLAG_NO_SIGNAL, NAN, NAN}, 0, 0, 1};
    return none;
}

SPX_INLINE piv_measurement load_measurement(SPX_GLOBAL const float *raw, piv_grid grid, int index) {
    const piv_measurement own = {
        load_vector(raw, grid, index), plane_of(raw, grid, PLANE_SIGNIFICANCE)[index],
        plane_of(raw, grid, PLANE_ENERGY)[index], plane_of(raw, grid, PLANE_GAIN)[index]};
    return own;
}

SPX_INLINE void store_measurement(SPX_GLOBAL float *raw, piv_grid grid, int index,
                                  piv_measurement own) {
    const spx_u64 count = (spx_u64)vector_count(grid);
    store_vector(raw, grid, index, own.vector);
    (raw + PLANE_SIGNIFICANCE * count)[index] = own.significance;
    (raw + PLANE_ENERGY * count)[index] = own.energy;
    (raw + PLANE_GAIN * count)[index] = own.gain;
}

/* Whether a displacement is that of something still. Whatever the warp, the peak of a still object
 * lies within a pixel of zero displacement. */
SPX_INLINE bool is_still(float u, float v) {
    return fabs(u) <= 1 && fabs(v) <= 1;
}

#endif
