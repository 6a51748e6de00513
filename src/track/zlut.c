/* A z table's memory and geometry. */
#include <stdlib.h>

#include "track/config.h"

spx_status spx_zlut_create(int width, int height, const spx_track_params *params, int beads,
                           int planes, spx_zlut **table) {
    REQUIRE(table);
    *table = NULL;
    REQUIRE(params && beads > 0);
    ring_grid rings;
    TRY(track_profile_rings(width, height, params, &rings));
    if (planes < SPX_ZLUT_MIN_PLANES)
        return FAIL(SPX_ERROR_ARGUMENT, "a z table needs %d different heights or more, not %d",
                    SPX_ZLUT_MIN_PLANES, planes);
    if ((double)beads * planes * rings.count > SPX_MAX_PIXELS)
        return FAIL(SPX_ERROR_ARGUMENT, "a z table of %d beads and %d planes is too large", beads,
                    planes);
    const size_t doubles = (size_t)planes + 2 * (size_t)beads;
    const size_t floats = (size_t)beads * (size_t)planes * (size_t)rings.count;
    spx_zlut *self = *table =
        malloc(sizeof *self + doubles * sizeof(double) + floats * sizeof(float));
    if (!self)
        return OUT_OF_MEMORY();
    double *numbers = (double *)(self + 1);
    *self = (spx_zlut){
        .beads = beads,
        .planes = planes,
        .steps = rings.count,
        .heights = numbers,
        .positions = numbers + planes,
        .profiles = (float *)(numbers + doubles),
        .width = width,
        .height = height,
        .downsample = params->downsample,
        .zlut_minradius = params->zlut_minradius,
        .zlut_radial_coverage = params->zlut_radial_coverage,
        .zlut_angular_coverage = params->zlut_angular_coverage,
        .zlut_roi_coverage = params->zlut_roi_coverage,
    };
    for (size_t i = 0; i < doubles; i++)
        numbers[i] = NAN;
    for (size_t i = 0; i < floats; i++)
        self->profiles[i] = NAN;
    return SPX_OK;
}

void spx_zlut_destroy(spx_zlut **table) {
    if (table) {
        free(*table);
        *table = NULL;
    }
}

void spx_zlut_sort(spx_zlut *table) {
    if (!table || !(table->heights[0] > table->heights[table->planes - 1]))
        return;
    for (int low = 0, high = table->planes - 1; low < high; low++, high--) {
        const double height = table->heights[low];
        table->heights[low] = table->heights[high];
        table->heights[high] = height;
        for (int bead = 0; bead < table->beads; bead++) {
            float *lower = zlut_profile(table, bead, low),
                  *higher = zlut_profile(table, bead, high);
            for (int i = 0; i < table->steps; i++) {
                const float value = lower[i];
                lower[i] = higher[i];
                higher[i] = value;
            }
        }
    }
}

double spx_zlut_radius(const spx_zlut *table, int step) {
    const double outer =
        outer_radius(table->width, table->height, table->downsample, table->zlut_roi_coverage);
    return (table->zlut_minradius + (outer - table->zlut_minradius) * step / table->steps) *
           (1 << table->downsample);
}
