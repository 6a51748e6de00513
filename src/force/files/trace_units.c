#include "force/files/trace_units.h"

#include <math.h>
#include <string.h>

#include "run/options.h"
#include "run/units.h"

/* The file's unit if it is a known one, which the option must not contradict; else the option's. */
static spx_status settle(const known_unit *known, const char *option, const char *stored,
                         const char *given, const char **name) {
    const bool is_given = given && *given;
    if (is_given && isnan(unit_size(known, given)))
        return FAIL(SPX_ERROR_ARGUMENT, "%s cannot be '%s'; give %s", option, given,
                    known == TIME_UNITS ? "s, ms or us" : "nm, um, mm or m");
    *name = !isnan(unit_size(known, stored)) ? stored : is_given ? given : NULL;
    if (is_given && unit_size(known, given) != unit_size(known, *name))
        return FAIL(SPX_ERROR_ARGUMENT, "%s is %s, but the traces are in %s; leave it out", option,
                    given, stored);
    return SPX_OK;
}

static spx_status find_length(const notes *stored, const spx_run_params *params,
                              trace_units *units) {
    const char *in_file = notes_find(stored, "position_units");
    const bool in_pixels = in_file && strcmp(in_file, "pixel") == 0;
    if (in_pixels && isnan(params->scale))
        return FAIL(SPX_ERROR_INPUT, "the traces are in pixels, and a force needs physical units; "
                                     "give --scale and --length-unit");
    if (in_file && !in_pixels && !isnan(params->scale))
        return FAIL(SPX_ERROR_ARGUMENT, "the traces are scaled already; leave out --scale");
    TRY(settle(LENGTH_UNITS, "length_unit", in_file, params->length_unit, &units->name));
    if (!units->name)
        return FAIL(
            SPX_ERROR_INPUT,
            "the traces have no physical unit of length; name it with --length-unit nm, um, "
            "mm or m%s",
            in_file ? "" : ", and give --scale if they are in pixels");
    units->metres = unit_size(LENGTH_UNITS, units->name);
    units->scale = isnan(params->scale) ? 1 : params->scale;
    return SPX_OK;
}

void take_frame_time(double frame_time, trace_units *units) {
    if (!isnan(units->interval) || isnan(frame_time))
        return;
    units->interval = frame_time * (isnan(units->seconds) ? 1 : units->seconds);
    if (isnan(units->seconds))
        spx_log(SPX_LOG_INFO, "taking dt, %g, as seconds; --time-unit changes that", frame_time);
}

spx_status take_exposure(const notes *stored, double *exposure) {
    const char *text = notes_find(stored, "camera_exposure");
    if (!text || !isnan(*exposure))
        return SPX_OK;
    spx_camera_params camera = spx_camera_defaults();
    const spx_settings settings[] = {{spx_camera_options(), &camera}, {0}};
    const spx_option *option;
    void *values;
    TRY(spx_option_find(settings, "camera_exposure", &option, &values));
    TRY(spx_option_parse(option, text, values));
    *exposure = 1e-6 * camera.camera_exposure;
    if (!isnan(*exposure))
        spx_log(SPX_LOG_INFO, "taking the camera's exposure, %g s", *exposure);
    return SPX_OK;
}

static spx_status find_interval(const notes *stored, const spx_run_params *params,
                                trace_units *units) {
    spx_run_params then = spx_run_defaults();
    const char *name, *in_file = notes_find(stored, "time_unit");
    TRY(read_run_setting(stored, "dt", &then));
    TRY(settle(TIME_UNITS, "time_unit", in_file, params->time_unit, &name));
    if (!name && in_file && *in_file && !isnan(then.dt))
        return FAIL(
            SPX_ERROR_INPUT,
            "the traces' unit of time, '%s', is unknown; name it with --time-unit s, ms or us",
            in_file);
    if (!isnan(then.dt + params->dt) && then.dt != params->dt)
        return FAIL(SPX_ERROR_ARGUMENT, "dt is %g, but the traces have %g; leave it out",
                    params->dt, then.dt);
    units->seconds = name ? unit_size(TIME_UNITS, name) : NAN;
    units->interval = NAN;
    take_frame_time(isnan(then.dt) ? params->dt : then.dt, units);
    return SPX_OK;
}

spx_status find_trace_units(const notes *stored, const spx_run_params *params, bool needs_z,
                            const char *z_unit, trace_units *units) {
    const char *z_name;
    TRY(find_length(stored, params, units));
    TRY(settle(LENGTH_UNITS, "z_unit", notes_find(stored, "height_units"), z_unit, &z_name));
    if (needs_z && !z_name)
        return FAIL(SPX_ERROR_INPUT,
                    "z has no physical unit; name it with --z-unit nm, um, mm or m");
    units->z_scale = needs_z ? unit_size(LENGTH_UNITS, z_name) / units->metres : NAN;
    return find_interval(stored, params, units);
}
