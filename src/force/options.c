#include "force/options.h"

#include "base/brownian.h"
#include "base/option_table.h"

#define OPTIONS_OF spx_force_params

const spx_option *spx_force_options(void) {
    static const char *const axes[] = {"x", "y", "auto", NULL};
    static const char *const fits[] = {"none", "wlc", NULL};
    static const spx_option options[] = {
        {OPTIONAL_REAL(tether_length, "L", 1e-15, 1e15),
         .help = "the tether's extension, in the traces' unit"},
        {OPTIONAL_REAL(z_surface, "Z", -1e15, 1e15),
         .help = "or the z of a bead on the surface, in z's unit"},
        {SWITCH(z_down), .help = "z falls as a bead rises from the surface"},
        {OPTIONAL_REAL(bead_radius, "R", 1e-15, 1e15), .help = "in the traces' unit"},
        {REAL(temperature, "K", 250, 400), .help = "in kelvins"},
        {OPTIONAL_REAL(exposure, "S", 0, 1000), .help = "of a frame, in seconds"},
        {OPTIONAL_REAL(viscosity, "MPA_S", 1e-3, 1e6), .help = "in mPa s; none is water's"},
        {CHOICE(axis, axes), .help = "the one along the magnetic field"},
        {CHOICE(fit, fits), .help = "fit a worm-like chain to each bead's plateaus"},
        {0},
    };
    return options;
}

spx_force_params spx_force_defaults(void) {
    return (spx_force_params){.tether_length = NAN,
                              .z_surface = NAN,
                              .bead_radius = NAN,
                              .temperature = 298.15,
                              .exposure = NAN,
                              .viscosity = NAN,
                              .axis = SPX_AXIS_AUTO};
}

spx_status check_force_params(const spx_force_params *params, int other_lengths, double interval) {
    TRY(spx_options_check(spx_force_options(), params));
    if (!isnan(params->tether_length) + !isnan(params->z_surface) + other_lengths != 1)
        return FAIL(SPX_ERROR_ARGUMENT, "give either tether_length or z_surface");
    if (isnan(params->bead_radius))
        return FAIL(SPX_ERROR_ARGUMENT, "give bead_radius, in the unit of the traces");
    if (params->exposure > interval * 1.001)
        return FAIL(
            SPX_ERROR_ARGUMENT,
            "an exposure of %g s is longer than the %g s between frames; give it in seconds",
            params->exposure, interval);
    return SPX_OK;
}

double expected_drag(const spx_force_params *params, double extension, double metres) {
    const double viscosity =
        isnan(params->viscosity) ? water_viscosity(params->temperature) : 1e-3 * params->viscosity;
    return sideways_drag(viscosity, params->bead_radius * metres, extension * metres);
}

double blur_of(double span) {
    return span < 1e-3 ? 1 - span / 3 + span * span / 12 - span * span * span / 60
                       : 2 * (span + expm1(-span)) / (span * span);
}
