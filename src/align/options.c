#include "align/options.h"

#include "align/geometry.h"
#include "align/patches.h"
#include "base/image.h"
#include "base/option_table.h"
#include "queue/queue.h"

enum { SMALLEST_SIDE = 16, GREATEST_BIN = 16 };

#define OPTIONS_OF spx_align_params

const spx_option *spx_align_options(void) {
    static const char *const voltages[] = {"300", "200", "120", "100", NULL};
    static const char *const turns[] = {"0", "90", "180", "270", NULL};
    static const char *const flips[] = {"none", "x", "y", NULL};
    static const spx_option options[] = {
        {RANGED(patches, SPX_OPTION_INT_LIST, "NX,NY", 1, 64), .capacity = 2,
         .traits = SPX_OPTION_OPTIONAL, .help = "fit local motion to so many across and down"},
        {REAL(b_factor, "PX2", 1, 100000),
         .help = "frequency f, in cycles a pixel, counts exp(-B f^2) in the search"},
        {OPTIONAL_REAL(max_shift, "PX", 1, SPX_MAX_SIDE),
         .help = "how far a frame may lie from the median frame"},
        {SWITCH(fixed_pattern), .help = "discount what stands still, unless --no-fixed-pattern"},
        {REAL(hot_pixels, "SIGMA", 0, 1000), .help = "repair what stands out so far; 0 is off"},
        {.name = "bin",
         .offset = offsetof(spx_align_params, binning),
         .type = SPX_OPTION_REAL,
         .placeholder = "FACTOR",
         .min = 1,
         .max = GREATEST_BIN,
         .help = "shrink the images by cropping their spectra: 2, or 1.5"},
        {OPTIONAL_REAL(dose, "E/A2", 0, 1000), .help = "of each frame, to weigh the sum by"},
        {OPTIONAL_REAL(pixel_size, "ANGSTROM", 1e-3, 1e12),
         .help = "before binning, if not that of an MRC input"},
        {CHOICE(voltage, voltages), .help = "kV, for --dose"},
        {CHOICE(gain_turn, turns), .help = "degrees clockwise, with y down"},
        {CHOICE(gain_flip, flips), .help = "the axis to reverse, after the turn"},
        {0},
    };
    return options;
}

spx_align_params spx_align_defaults(void) {
    return (spx_align_params){.b_factor = 100,
                              .max_shift = NAN,
                              .fixed_pattern = 1,
                              .hot_pixels = 6,
                              .bin = 1,
                              .dose = NAN,
                              .pixel_size = NAN,
                              .binning = 1};
}

static spx_status check_calibration(const char *name, const spx_image *image, int width, int height,
                                    const char *remedy) {
    if (!image)
        return SPX_OK;
    REQUIRE(is_pixel_type(image->type));
    if (image->width != width || image->height != height)
        return FAIL(SPX_ERROR_INPUT, "the %s image is %d x %d px, but %d x %d is needed; %s", name,
                    image->width, image->height, width, height, remedy);
    return queue_check_frame((queue_shape){width, height, image->type}, 1, image);
}

static spx_status check_patches(const int patches[2], int width, int height) {
    if (!patches[0])
        return SPX_OK;
    if (patches[0] * patches[1] < 2)
        return FAIL(SPX_ERROR_ARGUMENT, "patches needs two numbers that make several, such as 5,5");
    if (MIN(patch_side(width, patches[0]), patch_side(height, patches[1])) < SMALLEST_PATCH)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "%d x %d patches on %d x %d px would be under %d px; ask for fewer", patches[0],
                    patches[1], width, height, SMALLEST_PATCH);
    return SPX_OK;
}

static spx_status check_binning(const spx_align_params *params) {
    const double factor = params->bin * params->binning;
    if (factor < 1 || factor > GREATEST_BIN)
        return FAIL(SPX_ERROR_ARGUMENT, "bin cannot be '%g'; give a number from 1 to %d", factor,
                    GREATEST_BIN);
    const double nearest = bin_factor(bin_ratio_of(params));
    if (fabs(nearest - factor) > BIN_ROUNDING)
        return FAIL(
            SPX_ERROR_ARGUMENT,
            "bin must be a ratio of small whole numbers, and %g is not; the nearest is %.4f",
            factor, nearest);
    return SPX_OK;
}

spx_status align_check_params(const spx_align_params *params, int width, int height) {
    TRY(spx_options_check(spx_align_options(), params));
    TRY(check_image_size(width, height));
    TRY(check_binning(params));
    if (MIN(width, height) < SMALLEST_SIDE)
        return FAIL(SPX_ERROR_INPUT, "frames of %d x %d px are too small to align; %d is the least",
                    width, height, SMALLEST_SIDE);
    if (!isnan(params->dose) && isnan(params->pixel_size))
        return FAIL(SPX_ERROR_ARGUMENT, "weighing by dose needs the pixel_size, in angstrom");
    if (!params->gain && (params->gain_turn || params->gain_flip))
        return FAIL(SPX_ERROR_ARGUMENT, "there is no gain to turn or flip; give one");
    const bool sideways = params->gain_turn % 2;
    TRY(check_patches(params->patches, width, height));
    TRY(check_calibration("dark", params->dark, width, height, "give this camera's"));
    return check_calibration("gain", params->gain, sideways ? height : width,
                             sideways ? width : height, "give this camera's, or set gain_turn");
}
