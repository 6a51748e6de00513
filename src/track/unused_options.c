#include "track/unused_options.h"

#include <string.h>

static bool has_default(const spx_option *option, const spx_beads_params *params) {
    const spx_beads_params defaults = spx_beads_defaults();
    char given[SPX_OPTION_TEXT_SIZE], usual[SPX_OPTION_TEXT_SIZE];
    spx_option_format(option, params, given);
    spx_option_format(option, &defaults, usual);
    return strcmp(given, usual) == 0;
}

spx_status refuse_unused_options(const spx_beads_params *params) {
    const spx_track_params *track = &params->track;
    const struct {
        const char *prefix;
        bool is_used;
        const char *use;
    } rules[] = {
        {"qi_", track->method == SPX_TRACK_QI, "the method qi"},
        {"xc1_", track->method == SPX_TRACK_XCOR1D, "the method xcor1d"},
        {"gauss2d_", track->method == SPX_TRACK_GAUSS2D, "the method gauss2d"},
        {"z_factor", track->zlut, "tracking with a z table"},
        {"gain_factor", track->gain || track->offset, "a gain image"},
        {"offset_factor", track->offset, "an offset image"},
        {"follow_lag", params->positions && params->follow, "regions that follow their beads"},
    };
    for (const spx_option *option = spx_track_method()->options; option->name; option++)
        for (int i = 0; i < LENGTH(rules); i++)
            if (!rules[i].is_used &&
                strncmp(option->name, rules[i].prefix, strlen(rules[i].prefix)) == 0 &&
                !has_default(option, params))
                return FAIL(SPX_ERROR_ARGUMENT, "%s is only for %s; leave it out", option->name,
                            rules[i].use);
    return SPX_OK;
}
