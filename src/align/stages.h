/* The stages of alignment, and what they are told. */
#ifndef SUBPIX_ALIGN_STAGES_H
#define SUBPIX_ALIGN_STAGES_H

#include "device/stage_kinds.h"

typedef struct frame_setup {
    pixel_layout input;
    int width, height;
    int frames;      /* that were tallied */
    float threshold; /* of a hot pixel's excess, summed over them */
    float level;
    int has_gain;
} frame_setup;

/* A tapered rectangle of a frame, which is copied to the corner of a transform. */
typedef struct window_setup {
    int frame_width, fft_width;
    int origin[2];
    float low[2], high[2]; /* where its weight reaches 0 */
    float steepness[2];    /* 1 over the taper's length */
} window_setup;

/* A frame's part in the reference. The stages also read an array of these as floats. */
typedef struct member {
    float drift[2];
    float scale; /* gives its band about unit energy */
    float share; /* 1, or 0 if it is left out; the template has its number of frames */
} member;

/* Rings of frequency, evenly spaced from 0 to the band's limit. */
enum { RINGS = 6 };

/* A band is a spectrum's low frequencies: `columns` from 0, and `rows` about 0. */
typedef struct band_setup {
    int fft_width, fft_height;
    int columns, rows;
    int coarse_width, coarse_height; /* of the grid on which peaks are looked for */
    float limit;                     /* cycles a pixel */
    float lowest[2];                 /* frequencies along x and y, below which weights fall */
    float b_factor, rings[RINGS];    /* the weights are the product of both */
    int template_slot;               /* or -1 */
    float pattern_power;
    int slot; /* for the stages that take one frame */
    member own, former;
    float low[2], high[2]; /* of the search, in coarse cells */
} band_setup;

enum { PEAK_STRIPS = 32 };

/* What correlating a frame with the others gives: the sums of the cross power's real and imaginary
 * parts, and of the latter's square, times powers of the frequency. */
enum {
    PEAK,
    SLOPE_X,
    SLOPE_Y,
    CURVE_XX,
    CURVE_XY,
    CURVE_YY,
    NOISE,
    NOISE_XX,
    NOISE_XY,
    NOISE_YY,
    MATCH_SUMS
};

/* The terms of a cubic in x and y, by rising degree: 1, x, y, xx, xy, yy, xxx, xxy, xyy, yyy. */
enum { SPACE_TERMS = 10 };

SPX_INLINE void space_terms(float x, float y, float *terms) {
    terms[0] = 1;
    SPX_UNROLL
    for (int degree = 1; degree <= 3; degree++) {
        const int first = degree * (degree + 1) / 2;
        SPX_UNROLL
        for (int k = 0; k < degree; k++)
            terms[first + k] = x * terms[first - degree + k];
        terms[first + degree] = y * terms[first - 1];
    }
}

/* The sum is formed on a padded grid, on which the frame's first pixel is at (margin, margin). */
typedef struct sum_setup {
    int width, height;
    int fft_width, fft_height;
    int margin, bin;
    float level, factor;
    float dose;          /* since the first frame that was added */
    float pixel_size;    /* angstrom */
    float critical_dose; /* relative to that at 300 kV */
    float whole[2], fraction[2];
    float field[2][SPACE_TERMS]; /* local motion; x and y run from -1 to 1 over the frame */
} sum_setup;

#define ALIGN_STAGES(X)                                                                            \
    X(clear, MAP, frame_setup, 1, 0)                                                               \
    X(load_frame, SUM, frame_setup, 2, 1)                                                          \
    X(calibrate, SUM, frame_setup, 3, 1)                                                           \
    X(tally, MAP, frame_setup, 4, 0)                                                               \
    X(frame_total, MAP, frame_setup, 3, 0)                                                         \
    X(measure_excess, SUM, frame_setup, 1, 1)                                                      \
    X(mark_defects, SUM, frame_setup, 4, 1)                                                        \
    X(repair, MAP, frame_setup, 2, 0)                                                              \
    X(shared_detail, SUM, frame_setup, 2, 1)                                                       \
    X(add_halves, MAP, frame_setup, 3, 0)                                                          \
    X(weigh_window, SUM, window_setup, 1, 3)                                                       \
    X(cut_window, MAP, window_setup, 3, 0)                                                         \
    X(weigh_band, MAP, band_setup, 1, 0)                                                           \
    X(keep_band, SUM, band_setup, 3, 1)                                                            \
    X(add_member, FOLD, band_setup, 4, 0)                                                          \
    X(move_member, MAP, band_setup, 3, 0)                                                          \
    X(remember_places, FOLD, band_setup, 2, 0)                                                     \
    X(match, SUM, band_setup, 5, 10)                                                               \
    X(match_by_ring, SUM, band_setup, 4, 12)                                                       \
    X(cross_power, MAP, band_setup, 5, 0)                                                          \
    X(search_strips, FOLD, band_setup, 2, 0)                                                       \
    X(join_strips, FOLD, band_setup, 2, 0)                                                         \
    X(place_frame, MAP, sum_setup, 2, 0)                                                           \
    X(warp_frame, MAP, sum_setup, 2, 0)                                                            \
    X(shift_spectrum, MAP, sum_setup, 1, 0)                                                        \
    X(add_spectrum, MAP, sum_setup, 2, 0)                                                          \
    X(add_by_dose, MAP, sum_setup, 3, 0)                                                           \
    X(restore_power, MAP, sum_setup, 3, 0)                                                         \
    X(crop_spectrum, MAP, sum_setup, 2, 0)                                                         \
    X(crop_margin, MAP, sum_setup, 2, 0)

enum { ALIGN_STAGES(STAGE_NUMBER) };

#endif
