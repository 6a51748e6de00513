/* The list of alignment's stages, and the parameters that the host passes to them. */
#ifndef SUBPIX_ALIGN_STAGES_H
#define SUBPIX_ALIGN_STAGES_H

#include "device/stage_kinds.h"
#include "dsp/scalar.h"

typedef struct frame_setup {
    pixel_layout input;
    int width, height;
    int frames;        /* how many were added up */
    float threshold;   /* a hot pixel exceeds its neighbours by this, in the sum of those frames */
    float least_spill; /* a bright pixel that lifts its neighbours by this much is real light */
    float level, factor;
    int has_gain;
} frame_setup;

/* The sums that mark_defects() gives. A suspect is a pixel bright enough to be hot, its excess is
 * its height above its neighbours, and its spill is how much it lifts the nearest of them. */
enum { DEFECTS, SUSPECTS, SUSPECT_EXCESS, SUSPECT_SPILL, SUSPECT_SPILL_SHARE, DEFECT_SUMS };

/* A rectangle of a frame, whose pixels are cleaned or clipped. */
typedef struct window_setup {
    int frame_width, fft_width;
    int origin[2];
    float still_gain;   /* how bright the still layer is in this frame */
    float change_limit; /* a pixel whose `changes` exceed this is replaced by inliers[0] */
    float inliers[2];   /* the mean of the pixels without outliers, and the range on each side */
    /* 1 to replace values far beyond that range by the mean, 0 only to clip. */
    float fall;
} window_setup;

/* The lighting over a window is modelled as quadratic along each axis. weigh_window() gives the sum
 * of the pixels times each product of those terms, then that of the weights and of their
 * squares. */
enum { TREND_TERMS = 3, WINDOW_WEIGHT = TREND_TERMS * TREND_TERMS, WINDOW_SQUARES, WINDOW_SUMS };

/* A frame's part in the reference. The stages also read an array of these as floats. */
typedef struct member {
    float drift[2];
    float scale; /* gives its band about unit energy */
    float share; /* its weight: 1, 0 if left out, or the template's number of frames */
} member;

/* Rings of frequency, evenly spaced from 0 to the band's limit. */
enum { RINGS = 6 };

/* A band is the low frequencies of a spectrum: `columns` terms along x from frequency 0, and `rows`
 * terms along y with frequency 0 in the middle. */
typedef struct band_setup {
    int fft_width, fft_height;
    int columns, rows;
    int coarse_width, coarse_height; /* of the grid on which peaks are looked for */
    float limit;                     /* the band's highest frequency, in cycles a pixel */
    float lowest[2];                 /* frequencies along x and y, below which weights fall */
    float b_factor, rings[RINGS];    /* a weight is exp(-B f^2) times that of its ring */
    int template_slot;               /* or -1 */
    float template_frames, pattern_power;
    int slot;      /* of the one frame that a stage takes, or of the first */
    int last_slot; /* for the stages that take SLOTS_AT_ONCE */
    member own, former;
    float low[2], high[2]; /* of the search, in coarse cells */
    float factor;          /* for the stages that scale or clip */
} band_setup;

/* Frames are halved with a symmetric filter, fitted by least squares. It passes over half of each
 * wave up to 0.2 cycles a pixel. The wave that would fold onto one is cut to under 0.5% of that up
 * to 0.17 cycles a pixel, and to 4.5% at 0.2. */
enum { HALVING_TAPS = 10 };

/* The weight of the two pixels that lie k + 1/2 from the middle. */
SPX_INLINE float halving_tap(int k) {
    return k == 0 ? 0.4161F : k == 1 ? 0.1923F : k == 2 ? -0.018F : k == 3 ? -0.066F : -0.0244F;
}

SPX_INLINE int halved_length(int length) {
    return (length - HALVING_TAPS) / 2 + 1;
}

/* Where a slot's window lies, in the pixels that it is cut from. The stages read an array of these
 * as floats. */
typedef struct window_place {
    float origin[2];       /* its first pixel, which goes to the corner of the transform */
    float low[2], high[2]; /* where its weight reaches 0 */
    float trend[2][2];     /* the scales of the linear and the quadratic term along each axis */
    float corner[2];       /* the origin, in px of the whole frame */
} window_place;
enum { PLACE_FLOATS = 12 };

typedef struct cut_setup {
    int frame_width;
    int width, height; /* of what windows are cut from; the height is 0 if that is a single frame */
    int slot;
    int fft_width, fft_height; /* in those pixels */
    float steepness[2];        /* 1 over the taper's length */
    band_setup band;
} cut_setup;

/* Which local maxima of a correlation count, and how much. Positions and lengths are in cells of
 * the coarse grid. */
typedef struct maxima_setup {
    int width, height;
    float favoured[2], favour_reach, favour; /* a maximum there counts 1 + favour times */
    float hole[2], hole_radius;              /* maxima within this circle are ignored */
} maxima_setup;

/* A median is found from a histogram with this many levels, each half the one before. */
enum { MAGNITUDE_LEVELS = 12 };

/* The band is divided into tiles. The powers of the layers and of the noise are taken to be
 * constant within each. */
typedef struct layer_setup {
    band_setup band;
    int tile[2], tiles_across;
    float frames;
    float still_margin; /* a still layer's power counts only above this many times the noise */
    /* The second layer is fixed to the specimen, and its strength in each frame is the member's
     * `share`. */
    int second_layer_fades;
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

/* The least variance of noise that single precision can resolve beside a tile's total power. */
SPX_INLINE float least_noise(INPUT tile, float frames) {
    return (2e-5F * tile[ALL_POWER] / frames + 1e-18F) / tile[TERMS];
}

/* The variance of a frame's noise. */
SPX_INLINE float tile_noise(INPUT tile, float frames) {
    return greater(tile[REST_POWER] / ((frames - 2) * tile[TERMS]), least_noise(tile, frames));
}

/* The moving layer's power, fitted by least squares and limited to all that is not noise. */
SPX_INLINE float tile_moving_power(INPUT tile, float frames) {
    const float noise = tile_noise(tile, frames);
    const float fitted = (tile[MOVING_POWER] - noise * tile[MOBILITY]) / tile[SQUARED_MOBILITY];
    return greater(lesser(fitted, tile[ALL_POWER] / (tile[TERMS] * frames) - noise), 0);
}

/* The still layer's power times the number of frames, from the two sums of measure_still(). */
SPX_INLINE float tile_still_power(INPUT sums) {
    return greater(sums[0], 0) / greater(sums[1], 1e-18F);
}

/* The planes of complex numbers that the layers' stages add up, and those that they solve for. */
enum { ALIGNED_SUM, RAMP_SUM, UNALIGNED_SUM, POWER_SUM, SUM_PLANES };
enum { MOVING_LAYER, STILL_LAYER, MOVING_PULL, STILL_PULL, LAYER_PLANES };

enum { SLOTS_AT_ONCE = 4 };
enum { PEAK_STRIPS = 32, ROWS_AT_ONCE = 8 };

/* The sums that match() gives. PEAK and CURVE add up the cross power's real part, SLOPE its
 * imaginary part, and NOISE the square of that. Each X or Y is a factor of that frequency. */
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
    int stretch;         /* px of a row that are warped together; it divides `fft_width` */
    int adds;            /* 1 if a warped frame is added to what the grid holds */
    float dose;          /* electrons a square angstrom, since the first frame that was added */
    float pixel_size;    /* angstrom */
    float critical_dose; /* relative to that at 300 kV */
    float whole[2], fraction[2];  /* px: the drift, split into whole pixels and the rest */
    float field[2 * SPACE_TERMS]; /* local motion, axis by axis; x and y run from -1 to 1 over the
                                     frame */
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
    X(halve_rows, MAP, cut_setup, 2, 0)                                                            \
    X(halve_columns, MAP, cut_setup, 2, 0)                                                         \
    X(weigh_window, SUM, cut_setup, 2, 11)                                                         \
    X(cut_window, MAP, cut_setup, 4, 0)                                                            \
    X(weigh_band, MAP, band_setup, 1, 0)                                                           \
    X(keep_band, SUM, cut_setup, 5, 1)                                                             \
    X(clear_band, MAP, band_setup, 1, 0)                                                           \
    X(spread_band, MAP, band_setup, 2, 0)                                                          \
    X(count_magnitudes, SUM, band_setup, 1, 12)                                                    \
    X(clip_magnitudes, MAP, band_setup, 1, 0)                                                      \
    X(keep_clipped, SUM, band_setup, 3, 1)                                                         \
    X(add_power, FOLD, band_setup, 3, 0)                                                           \
    X(whiten, MAP, band_setup, 2, 0)                                                               \
    X(add_members, FOLD, band_setup, 3, 0)                                                         \
    X(move_member, MAP, band_setup, 3, 0)                                                          \
    X(add_pattern_ramps, FOLD, band_setup, 2, 0)                                                   \
    X(match, SUM, band_setup, 5, 10)                                                               \
    X(match_by_ring, SUM, band_setup, 4, 12)                                                       \
    X(cross_power, MAP, band_setup, 5, 0)                                                          \
    X(mark_maxima, SUM, maxima_setup, 2, 1)                                                        \
    X(search_strips, FOLD, band_setup, 2, 0)                                                       \
    X(join_strips, MAP, band_setup, 2, 0)                                                          \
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
    X(warp_rows, MAP, sum_setup, 2, 0)                                                             \
    X(warp_columns, MAP, sum_setup, 2, 0)                                                          \
    X(shift_spectrum, MAP, sum_setup, 1, 0)                                                        \
    X(add_spectrum, MAP, sum_setup, 2, 0)                                                          \
    X(add_by_dose, MAP, sum_setup, 3, 0)                                                           \
    X(restore_power, MAP, sum_setup, 3, 0)                                                         \
    X(crop_spectrum, MAP, sum_setup, 2, 0)                                                         \
    X(crop_margin, MAP, sum_setup, 2, 0)

enum { ALIGN_STAGES(STAGE_NUMBER) };

#endif
