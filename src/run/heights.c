#include "run/heights.h"

#include <math.h>

#include "formats/yaml_text.h"

spx_status check_heights(const spx_heights *heights) {
    REQUIRE(heights->frames_per_plane > 0);
    char unit[sizeof heights->unit];
    snprintf(unit, sizeof unit, "%.31s", heights->unit);
    if (!make_printable(unit))
        return FAIL(SPX_ERROR_ARGUMENT, "z_unit is not printable UTF-8 text");
    if (!heights->list && !(isfinite(heights->start + heights->step) && heights->step != 0))
        return FAIL(SPX_ERROR_ARGUMENT, "give z_start and a z_step that is not 0, or a z_file");
    return SPX_OK;
}

static spx_status wrong_count(const spx_heights *heights, const char *bound, int64_t frames) {
    return FAIL(SPX_ERROR_INPUT,
                "there are %lld heights, for %d frame%s each, but %s%lld frames; give a height for "
                "each frame, or set frames_per_plane",
                (long long)heights->count, heights->frames_per_plane,
                heights->frames_per_plane == 1 ? "" : "s", bound, (long long)frames);
}

spx_status height_of_frame(const spx_heights *heights, int64_t frame, double *height) {
    const int64_t plane = frame / heights->frames_per_plane;
    if (heights->list && plane >= heights->count)
        return wrong_count(heights, "over ", frame);
    *height = heights->list ? heights->list[plane] : heights->start + (double)plane * heights->step;
    return SPX_OK;
}

spx_status check_heights_used(const spx_heights *heights, const spx_run_params *params,
                              const spx_run_report *report) {
    const int64_t end = params->frames[0] + report->total;
    if (heights->list && params->frames[1] < 0 && end != heights->count * heights->frames_per_plane)
        return wrong_count(heights, "", end);
    return SPX_OK;
}
