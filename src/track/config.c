#include "track/config.h"

#include <stdlib.h>

#include "base/image.h"
#include "track/zlut_compare.h"

_Static_assert((int)BY_COM == SPX_TRACK_COM && (int)BY_XCOR1D == SPX_TRACK_XCOR1D &&
                   (int)BY_GAUSS2D == SPX_TRACK_GAUSS2D,
               "kernels use the public methods");
_Static_assert((int)BEAD_NO_SIGNAL == SPX_FLAG_NO_SIGNAL && (int)BEAD_AT_EDGE == SPX_FLAG_AT_EDGE &&
                   (int)BEAD_OUT_OF_RANGE == SPX_FLAG_OUT_OF_RANGE &&
                   (int)BEAD_NOT_CONVERGED == SPX_FLAG_NOT_CONVERGED &&
                   (int)BEAD_OUTLIER == SPX_FLAG_OUTLIER,
               "kernels use the public flags");

enum { LEAST_RINGS = 4, LEAST_SPOKES = 4 };

static ring_grid grid_of(double first, double spacing, int count) {
    return (ring_grid){(float)first, (float)spacing, count, ROUND_UP(count, BLOCK)};
}

/* `prefix` starts the names of the settings. */
static spx_status lay_out_rings(const char *prefix, double inner, double outer, double coverage,
                                ring_grid *rings) {
    const int count = (int)(coverage * (outer - inner) + 1e-9);
    if (count < LEAST_RINGS)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "fewer than %d rings lie between %g and %g px; lower %s_minradius, or raise "
                    "%s_roi_coverage or %s_radial_coverage",
                    LEAST_RINGS, inner, outer, prefix, prefix, prefix);
    *rings = grid_of(inner, (outer - inner) / count, count);
    return SPX_OK;
}

spx_status track_profile_rings(int width, int height, const spx_track_params *params,
                               ring_grid *rings) {
    TRY(spx_options_check(spx_track_options(), params));
    if (MIN(width, height) < SPX_TRACK_MIN_SIDE || MAX(width, height) > SPX_TRACK_MAX_SIDE)
        return FAIL(SPX_ERROR_ARGUMENT, "a region cannot be %d x %d px; give sides of %d to %d px",
                    width, height, SPX_TRACK_MIN_SIDE, SPX_TRACK_MAX_SIDE);
    if (MIN(width, height) >> params->downsample < SPX_TRACK_MIN_SIDE)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "downsample %d leaves under %d px of a %d x %d px region; lower it",
                    params->downsample, SPX_TRACK_MIN_SIDE, width, height);
    return lay_out_rings("zlut", params->zlut_minradius,
                         outer_radius(width, height, params->downsample, params->zlut_roi_coverage),
                         params->zlut_radial_coverage, rings);
}

static spx_status lay_out_fit(track_setup *setup, const spx_track_params *params) {
    const int longer_side = MAX(setup->width, setup->height);
    if (params->method == SPX_TRACK_QI) {
        setup->iterations = params->qi_iterations;
        TRY(lay_out_rings("qi", params->qi_minradius,
                          outer_radius(setup->width, setup->height, 0, params->qi_roi_coverage),
                          params->qi_radial_coverage, &setup->fit_rings));
    } else if (params->method == SPX_TRACK_XCOR1D) {
        setup->iterations = params->xc1_iterations;
        setup->fit_rings = grid_of(0.25, 0.5, MIN(params->xc1_profile_length, longer_side));
        setup->band_rows = MIN(params->xc1_profile_width, longer_side) / 2;
    } else if (params->method == SPX_TRACK_GAUSS2D) {
        setup->iterations = params->gauss2d_iterations;
        setup->sigma = (float)params->gauss2d_sigma;
        setup->fit_rings = grid_of(0, 1, longer_side);
    }
    setup->line_length = MAX(setup->fit_rings.padded_count, setup->rings.padded_count);
    return SPX_OK;
}

static spx_status allocate_table(track_config *self, int table, size_t floats) {
    self->table_floats[table] = floats;
    self->tables[table] = calloc(floats, sizeof(float));
    return self->tables[table] ? SPX_OK : OUT_OF_MEMORY();
}

/* Returns the number of spokes in one quadrant, for `coverage` spokes a px of the outermost
 * ring. */
static double spokes_for(ring_grid rings, double coverage) {
    return M_PI_2 * coverage * (rings.first + (double)rings.spacing * rings.count);
}

static float *put_spokes(float *table, double wanted) {
    const int count = MAX((int)(wanted + 1e-4), LEAST_SPOKES);
    *table++ = (float)count;
    for (int spoke = 0; spoke < count; spoke++) {
        *table++ = (float)cos((spoke + 0.5) * M_PI_2 / count);
        *table++ = (float)sin((spoke + 0.5) * M_PI_2 / count);
    }
    return table;
}

/* Every iteration's spokes span the whole quadrant. Their number grows, up to the full count in the
 * last iteration. */
static spx_status make_spokes(track_config *self, const spx_track_params *params) {
    const int iterations = params->method == SPX_TRACK_QI ? params->qi_iterations : 0;
    const double for_profile = spokes_for(self->setup.rings, params->zlut_angular_coverage);
    const double for_fit = spokes_for(self->setup.fit_rings, params->qi_angular_coverage);
    const size_t most = (size_t)MAX(for_profile, for_fit) + LEAST_SPOKES;
    TRY(allocate_table(self, SPOKES, (size_t)(iterations + 1) * (1 + 2 * most)));
    float *end = put_spokes(self->tables[SPOKES], for_profile);
    for (int to_come = iterations - 1; to_come >= 0; to_come--)
        end = put_spokes(end, for_fit / pow(params->qi_angstep_factor, to_come));
    return SPX_OK;
}

static spx_status check_table(const track_config *self, const spx_track_params *params) {
    const spx_zlut *table = params->zlut;
    REQUIRE(table->beads > 0 && table->planes >= SPX_ZLUT_MIN_PLANES && table->heights &&
            table->profiles);
    if (table->width != self->width || table->height != self->height)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "the z table was made with a roi of %d x %d px, not %d x %d; use that, or make "
                    "another table",
                    table->width, table->height, self->width, self->height);
#define SETTING(name)                                                                              \
    { #name, table->name, params->name }
    const struct {
        const char *name;
        double then, now;
    } settings[] = {SETTING(downsample), SETTING(zlut_minradius), SETTING(zlut_radial_coverage),
                    SETTING(zlut_angular_coverage), SETTING(zlut_roi_coverage)};
    for (int i = 0; i < LENGTH(settings); i++)
        if (settings[i].then != settings[i].now)
            return FAIL(SPX_ERROR_ARGUMENT,
                        "the z table was made with %s %.15g, not %.15g; use that, or make another "
                        "table",
                        settings[i].name, settings[i].then, settings[i].now);
    if (table->steps != self->setup.rings.count)
        return FAIL(SPX_ERROR_ARGUMENT, "the z table has %d rings, where its settings give %d",
                    table->steps, self->setup.rings.count);
    return SPX_OK;
}

/* Lays a bead's table out as setup.h describes. A plane in which the bead was not seen stays NaN. A
 * ring that is missing from any other plane is marked as unused. */
static void transpose_table(const track_setup *setup, const float *profiles, float *rows) {
    const int steps = setup->rings.count, length = table_row_length(*setup);
    for (int i = 0; i < steps; i++)
        rows[i * length + setup->padded_planes] = 1;
    for (int plane = 0; plane < setup->padded_planes; plane++) {
        const bool seen = plane < setup->planes && was_seen(profiles + plane * steps, steps);
        for (int i = 0; i < steps; i++) {
            const float value = seen ? profiles[plane * steps + i] : NAN;
            const bool lacking = seen && !isfinite(value);
            rows[i * length + plane] = lacking ? 0 : value;
            rows[i * length + setup->padded_planes] *= lacking ? 0.0F : 1.0F;
        }
    }
}

static spx_status make_lookup(track_config *self, const spx_track_params *params) {
    const spx_zlut *table = params->zlut;
    track_setup *setup = &self->setup;
    TRY(check_table(self, params));
    setup->planes = table->planes;
    setup->padded_planes = ROUND_UP(table->planes, BLOCK);
    self->table_beads = table->beads;
    self->first_height = table->heights[0];
    TRY(allocate_table(self, HEIGHTS, (size_t)table->planes));
    float *heights = self->tables[HEIGHTS];
    for (int plane = 1; plane < table->planes; plane++) {
        heights[plane] = (float)(table->heights[plane] - table->heights[0]);
        if (!(heights[plane] > heights[plane - 1] && isfinite(heights[plane])))
            return FAIL(SPX_ERROR_ARGUMENT, "the z table's heights do not rise at plane %d", plane);
    }
    const size_t given = (size_t)table->steps * (size_t)table->planes;
    const size_t padded = (size_t)table_length(*setup);
    TRY(allocate_table(self, PROFILES, (size_t)table->beads * padded));
    for (size_t bead = 0; bead < (size_t)table->beads; bead++) {
        float *rows = self->tables[PROFILES] + bead * padded;
        transpose_table(setup, table->profiles + bead * given, rows);
        set_tolerances(table, (int)bead, rows + table->steps * table_row_length(*setup));
    }
    return SPX_OK;
}

static spx_status make_corrections(track_config *self, const spx_track_params *params) {
    const spx_image *gain = params->gain, *offset = params->offset, *size = gain ? gain : offset;
    REQUIRE((!gain || is_host_image(gain)) && (!offset || is_host_image(offset)));
    if (offset && (offset->width != size->width || offset->height != size->height))
        return FAIL(SPX_ERROR_ARGUMENT, "the gain is %d x %d px, but the offset %d x %d",
                    size->width, size->height, offset->width, offset->height);
    if (size->width < self->width || size->height < self->height ||
        (int64_t)size->width * size->height > SPX_MAX_PIXELS)
        return FAIL(SPX_ERROR_ARGUMENT, "a gain or offset of %d x %d px does not suit the regions",
                    size->width, size->height);
    self->setup.correction_pitch = size->width;
    self->correction_rows = size->height;
    TRY(allocate_table(self, CORRECTIONS, 2 * (size_t)size->width * (size_t)size->height));
    float *pair = self->tables[CORRECTIONS];
    for (int y = 0; y < size->height; y++) {
        for (int x = 0; x < size->width; x++, pair += 2) {
            const double factor = params->gain_factor * (gain ? image_pixel(gain, x, y) : 1);
            const double added = offset ? params->offset_factor * image_pixel(offset, x, y) : 0;
            if (!isfinite(factor + added))
                return FAIL(SPX_ERROR_ARGUMENT,
                            "the %s is not finite at x %d, y %d; mend that pixel",
                            isfinite(factor) ? "offset" : "gain", x, y);
            pair[0] = (float)factor;
            pair[1] = (float)(added * factor);
        }
    }
    return SPX_OK;
}

spx_status track_config_make(int width, int height, spx_pixel type, const spx_track_params *params,
                             track_config *config) {
    *config = (track_config){.width = width, .height = height, .type = type};
    track_setup *setup = &config->setup;
    TRY(track_profile_rings(width, height, params, &setup->rings));
    setup->width = width >> params->downsample;
    setup->height = height >> params->downsample;
    setup->binning = 1 << params->downsample;
    setup->method = params->method;
    setup->mass_cut = (float)params->com_bgcorrection;
    setup->result_words = RESULT_WORDS + (params->keep_profiles ? setup->rings.padded_count : 0);
    TRY(lay_out_fit(setup, params));
    TRY(make_spokes(config, params));
    if (params->zlut)
        TRY(make_lookup(config, params));
    if (params->gain || params->offset)
        TRY(make_corrections(config, params));
    for (int i = 0; i < TRACK_TABLES; i++)
        if (!config->tables[i])
            TRY(allocate_table(config, i, 1));
    return SPX_OK;
}

void track_config_free_tables(track_config *config) {
    for (int i = 0; i < TRACK_TABLES; i++) {
        free(config->tables[i]);
        config->tables[i] = NULL;
    }
}
