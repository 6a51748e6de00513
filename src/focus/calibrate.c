/* Fits the line that turns the distance between the copies into defocus. */
#include <math.h>

#include "base/common.h"
#include "subpix/focus.h"

enum { FEWEST_FRAMES = 3 };

/* A fit is refused if its residual exceeds this share of the heights' standard deviation. */
static const double WORST_RESIDUAL = 0.1;
/* The calibrated range is widened by so many px, so that noise does not flag the stack's own
 * ends. */
static const double RANGE_MARGIN = 0.1;

/* A frame whose distance misses the line by more px gets a warning. One from the far side of where
 * the copies meet misses it by twice its distance. */
static const double WORST_MISS = 4;

static void warn_of_stray_frame(const spx_calibration *line, const double *distances,
                                const double *heights, int64_t count) {
    double worst = 0, height = 0;
    for (int64_t i = 0; i < count; i++) {
        const double miss = fabs((heights[i] - line->offset) / line->slope - distances[i]);
        height = miss > worst ? heights[i] : height;
        worst = fmax(worst, miss);
    }
    if (worst > WORST_MISS)
        spx_log(SPX_LOG_WARNING,
                "the frame at height %g misses the line by %.1f px, and bends it; use only the "
                "frames on one side of where the copies meet",
                height, worst);
}

spx_status spx_focus_calibrate(const spx_focus_params *params, const double *distances,
                               const double *heights, int64_t count, spx_calibration *calibration) {
    REQUIRE(params && distances && heights && calibration && count <= INT32_MAX);
    spx_calibration line = {
        .range = {INFINITY, 0}, .method = params->method, .copies = params->copies};
    double mean_d = 0, mean_z = 0, dd = 0, dz = 0, zz = 0;
    for (int64_t i = 0; i < count; i++) {
        if (!isfinite(distances[i] + heights[i]))
            continue;
        const double d = distances[i] - mean_d, z = heights[i] - mean_z;
        const double share = 1.0 / ++line.frames; /* Welford 1962 */
        mean_d += share * d;
        mean_z += share * z;
        dd += (1 - share) * d * d;
        dz += (1 - share) * d * z;
        zz += (1 - share) * z * z;
        line.range[0] = fmin(line.range[0], fmax(distances[i] - RANGE_MARGIN, 0));
        line.range[1] = fmax(line.range[1], distances[i] + RANGE_MARGIN);
    }
    if (line.frames < FEWEST_FRAMES || dd == 0 || zz == 0)
        return FAIL(SPX_ERROR_INPUT,
                    "%d of the %lld frames show two copies, and a calibration needs %d that differ "
                    "in height and distance",
                    line.frames, (long long)count, FEWEST_FRAMES);
    line.slope = dz / dd;
    line.offset = mean_z - line.slope * mean_d;
    line.residual = sqrt(fmax(zz - line.slope * dz, 0) / (line.frames - 2));
    if (line.residual > WORST_RESIDUAL * sqrt(zz / (line.frames - 1)))
        return FAIL(SPX_ERROR_INPUT,
                    "the heights miss a line through the distances by %.3g RMS; check their order, "
                    "and use only the frames on one side of where the copies meet",
                    line.residual);
    warn_of_stray_frame(&line, distances, heights, count);
    *calibration = line;
    return SPX_OK;
}
