#include "piv/files/world.h"

#include <math.h>
#include <string.h>

#include "base/option_table.h"

#define OPTIONS_OF spx_piv_world

const spx_option *spx_piv_world_options(void) {
    static const spx_option options[] = {
        {TEXT(camera, "CAMERA.yaml"), .traits = SPX_OPTION_INPUT | SPX_OPTION_INCIDENTAL,
         .help = "measure on the plane of the plate that subpix plate saw"},
        {OPTIONAL_REALS(scale_from, "X1,Y1,X2,Y2,LENGTH", -1e15, 1e15),
         .help = "two pixels and the length between them, for --scale"},
        {OPTIONAL_REALS(origin, "X,Y", -1e9, 1e9), .help = "the pixel at which x and y are 0"},
        {0},
    };
    return options;
}

spx_piv_world spx_piv_world_defaults(void) {
    return (spx_piv_world){.scale_from = {NAN, NAN, NAN, NAN, NAN}, .origin = {NAN, NAN}};
}

spx_status refuse_own_scale(const spx_run_params *params) {
    if (!isnan(params->scale) || *params->length_unit)
        return FAIL(SPX_ERROR_ARGUMENT, "a camera file sets the scale and its unit; leave out "
                                        "--scale, --scale-from and --length-unit");
    return SPX_OK;
}

static spx_status take_scale(const double line[5], spx_run_params *params) {
    const double pixels = hypot(line[2] - line[0], line[3] - line[1]);
    if (!isnan(params->scale))
        return FAIL(SPX_ERROR_ARGUMENT, "give --scale or --scale-from, not both");
    if (!(pixels >= 1 && line[4] > 0))
        return FAIL(SPX_ERROR_ARGUMENT,
                    "--scale-from needs two points a pixel or more apart, and a length above 0");
    params->scale = line[4] / pixels;
    spx_log(SPX_LOG_INFO, "%.6g px for a length of %g make a scale of %.6g", pixels, line[4],
            params->scale);
    return SPX_OK;
}

spx_status apply_world(const spx_piv_world *world, spx_camera_model *model, spx_piv_params *piv,
                       spx_run_params *params) {
    if (world) {
        TRY(spx_options_check(spx_piv_world_options(), world));
        TRY(isnan(world->scale_from[0]) ? SPX_OK : take_scale(world->scale_from, params));
        if (!isnan(world->origin[0]) && *world->camera)
            return FAIL(SPX_ERROR_ARGUMENT,
                        "a camera has its plate's origin; give --origin to subpix plate");
        if (!isnan(world->origin[0]))
            memcpy(piv->origin, world->origin, sizeof piv->origin);
        piv->camera = *world->camera ? model : piv->camera;
        TRY(*world->camera ? spx_camera_model_load(world->camera, model) : SPX_OK);
    }
    return piv->camera ? refuse_own_scale(params) : SPX_OK;
}
