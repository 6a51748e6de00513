/* The stages of alignment, and what they are told. */
#ifndef SUBPIX_ALIGN_STAGES_H
#define SUBPIX_ALIGN_STAGES_H

#include "device/stage_kinds.h"
#include "dsp/scalar.h"

typedef struct frame_setup {
    pixel_layout input;
    int width, height;
    int frames;        /* that were tallied */
    float threshold;   /* of a hot pixel's excess, summed over them */
    float least_spill; /* into its neighbours, from which a bright pixel is a real source */
    float level, factor;
    int has_gain;
} frame_setup;

/* What marking the defects adds up. Suspects are the bright pixels that stand out. */
enum { DEFECTS, SUSPECTS, SUSPECT_EXCESS, SUSPECT_SPILL, SUSPECT_SPILL_SHARE, DEFECT_SUMS };

/* A tapered rectangle of a frame, which is copied to the corner of a transform. */
typedef struct window_setup {
    int frame_width, fft_width;
    int origin[2];
    float low[2], high[2]; /* where its weight reaches 0 */
    float steepness[2];    /* 1 over the taper's length */
    float trend[2][2];     /* the scales of the linear and the quadratic term along each axis */
    float still_gain;      /* how bright the still layer is in this frame */
    float change_limit;    /* a pixel that changes more is given the bulk's middle */
    float inliers[2];      /* the middle of most pixels' values, and how far from it they reach */
    float fall;            /* 1 if values far beyond that fall back to the middle, or 0 */
} window_setup;

/* The lighting over a window is taken to be quadratic along each axis. Weighing a window gives its
 * pixels times each product of those terms, and then the sums of the weights and their squares. */
enum { TREND_TERMS = 3, WINDOW_WEIGHT = TREND_TERMS * TREND_TERMS, WINDOW_SQUARES, WINDOW_SUMS };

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
    float template_frames, pattern_power;
    int slot; /* of the one frame that a stage takes, or of the first */
    member own, former;
    float low[2], high[2]; /* of the search, in coarse cells */
    float factor;          /* for the stages that scale or clip */
} band_setup;

/* Which summits of a correlation count, and how much. Places and lengths are in coarse cells. */
typedef struct maxima_setup {
    int width, height;
    float favoured[2], favour_reach, favour; /* a summit there counts 1 + favour times */
    float hole[2], hole_radius;              /* and none in there counts */
} maxima_setup;

/* Magnitudes are counted against so many levels, each half the one before. */
enum { MAGNITUDE_LEVELS = 12 };

/* The powers of the layers and of the noise are taken to be even over a tile of the band. */
typedef struct layer_setup {
    band_setup band;
    int tile[2], tiles_across;
    float frames;
    float still_margin; /* a still power counts as far as it exceeds this many times the noise */
    int second_layer_fades; /* with each member's `share`, in place of standing still */
} layer_setup;

/* What is added up over a tile. layers.cl explains the terms. */
enum {
    TERMS,
    ALL_POWER,
    SHARED_POWER,
    REST_POWER,
    MOVING_POWER,
    MOBILITY,
    SQUARED_MOBILITY,
    WEIGHT_XX,
    WEIGHT_YY,
    TILE_SUMS
};

/* The least variance that single precision can tell from a tile's power. */
SPX_INLINE float least_noise(INPUT tile, float frames) {
    return (2e-5F * tile[ALL_POWER] / frames + 1e-18F) / tile[TERMS];
}

/* The variance of a frame's noise. */
SPX_INLINE float tile_noise(INPUT tile, float frames) {
    return greater(tile[REST_POWER] / ((frames - 2) * tile[TERMS]), least_noise(tile, frames));
}

/* By least squares, and at most all the power that is not noise. */
SPX_INLINE float tile_moving_power(INPUT tile, float frames) {
    const float noise = tile_noise(tile, frames);
    const float fitted = (tile[MOVING_POWER] - noise * tile[MOBILITY]) / tile[SQUARED_MOBILITY];
    return greater(lesser(fitted, tile[ALL_POWER] / (tile[TERMS] * frames) - noise), 0);
}

/* Times the number of frames, from the two sums of measure_still(). */
SPX_INLINE float tile_still_power(INPUT sums) {
    return greater(sums[0], 0) / greater(sums[1], 1e-18F);
}

/* The planes of complex numbers that the layers' stages add up, and those that they solve for. */
enum { ALIGNED_SUM, RAMP_SUM, UNALIGNED_SUM, POWER_SUM, SUM_PLANES };
enum { MOVING_LAYER, STILL_LAYER, MOVING_PULL, STILL_PULL, LAYER_PLANES };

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
    X(add_scaled, MAP, frame_setup, 2, 0)                                                          \
    X(load_frame, SUM, frame_setup, 2, 1)                                                          \
    X(calibrate, SUM, frame_setup, 3, 1)                                                           \
    X(count_gaps, FOLD, frame_setup, 2, 0)                                                         \
    X(mark_gaps, SUM, frame_setup, 2, 2)                                                           \
    X(tally, MAP, frame_setup, 4, 0)                                                               \
    X(frame_total, MAP, frame_setup, 3, 0)                                                         \
    X(measure_excess, SUM, frame_setup, 1, 1)                                                      \
    X(mark_defects, SUM, frame_setup, 4, 5)                                                        \
    X(repair, MAP, frame_setup, 2, 0)                                                              \
    X(shared_detail, SUM, frame_setup, 2, 1)                                                       \
    X(add_halves, MAP, frame_setup, 3, 0)                                                          \
    X(remove_still, MAP, window_setup, 4, 0)                                                       \
    X(measure_inliers, SUM, window_setup, 1, 3)                                                    \
    X(clip_outliers, MAP, window_setup, 1, 0)                                                      \
    X(weigh_window, SUM, window_setup, 1, 11)                                                      \
    X(cut_window, MAP, window_setup, 3, 0)                                                         \
    X(weigh_band, MAP, band_setup, 1, 0)                                                           \
    X(keep_band, SUM, band_setup, 3, 1)                                                            \
    X(clear_band, MAP, band_setup, 1, 0)                                                           \
    X(spread_band, MAP, band_setup, 2, 0)                                                          \
    X(count_magnitudes, SUM, band_setup, 1, 12)                                                    \
    X(clip_magnitudes, MAP, band_setup, 1, 0)                                                      \
    X(keep_clipped, SUM, band_setup, 3, 1)                                                         \
    X(add_power, FOLD, band_setup, 3, 0)                                                           \
    X(whiten, MAP, band_setup, 2, 0)                                                               \
    X(add_member, FOLD, band_setup, 4, 0)                                                          \
    X(move_member, MAP, band_setup, 3, 0)                                                          \
    X(add_pattern_ramps, FOLD, band_setup, 2, 0)                                                   \
    X(match, SUM, band_setup, 5, 10)                                                               \
    X(match_by_ring, SUM, band_setup, 4, 12)                                                       \
    X(cross_power, MAP, band_setup, 5, 0)                                                          \
    X(mark_maxima, SUM, maxima_setup, 2, 1)                                                        \
    X(search_strips, FOLD, band_setup, 2, 0)                                                       \
    X(join_strips, FOLD, band_setup, 2, 0)                                                         \
    X(add_to_layers, FOLD, layer_setup, 3, 0)                                                      \
    X(measure_tiles, SUM, layer_setup, 2, 9)                                                       \
    X(measure_still, SUM, layer_setup, 2, 2)                                                       \
    X(solve_layers, SUM, layer_setup, 4, 1)                                                        \
    X(misfit_gradient, SUM, layer_setup, 3, 5)                                                     \
    X(measure_residual, SUM, layer_setup, 4, 4)                                                    \
    X(add_to_bands, MAP, band_setup, 3, 0)                                                         \
    X(spread_layer, MAP, band_setup, 2, 0)                                                         \
    X(add_moments, SUM, band_setup, 1, 3)                                                          \
    X(spread_smear, MAP, band_setup, 3, 0)                                                         \
    X(remove_smear, MAP, window_setup, 3, 0)                                                       \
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
