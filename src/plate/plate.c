/* From images of a plate to a camera, and the checks that its planes are where they were said to
 * be. */
#include <stdio.h>
#include <stdlib.h>

#include "base/image.h"
#include "base/option_table.h"
#include "dsp/median.h"
#include "plate/fit.h"
#include "plate/model.h"
#include "plate/origin.h"

/* In standard errors: the evidence on which the user's word is doubted. */
static const double CERTAIN = 5;

/* RMS px. A good calibration has under 0.5. */
static const double POOR_RESIDUAL = 1, USELESS_RESIDUAL = 3;

#define OPTIONS_OF spx_plate_params

const spx_option *spx_plate_options(void) {
    static const char *const turns[] = {"0", "90", "180", "270", NULL};
    static const spx_option options[] = {
        {OPTIONAL_REAL(spacing, "MM", 1e-9, 1e9), .help = "between the dots of one level"},
        {OPTIONAL_REAL(second_level, "MM", -1e9, 1e9),
         .help = "its depth behind the first; several planes can fit it"},
        {SWITCH(behind), .help = "this camera looks at the plate from behind"},
        {CHOICE(turn, turns), .help = "degrees clockwise that its image shows the plate turned"},
        {0},
    };
    return options;
}

spx_plate_params spx_plate_defaults(void) {
    return (spx_plate_params){.spacing = NAN, .second_level = NAN};
}

static spx_status check_request(const spx_image *images, int count,
                                const spx_plate_params *params) {
    TRY(spx_options_check(spx_plate_options(), params));
    if (isnan(params->spacing))
        return FAIL(SPX_ERROR_ARGUMENT,
                    "give the distance between the plate's dots with --spacing");
    if (params->second_level == 0)
        return FAIL(SPX_ERROR_ARGUMENT, "a second level cannot have a depth of 0; leave it out");
    if (count > SPX_PLATE_MAX_IMAGES)
        return FAIL(SPX_ERROR_ARGUMENT, "a plate can have at most %d images", SPX_PLATE_MAX_IMAGES);
    if (count > 1 && !params->z)
        return FAIL(SPX_ERROR_ARGUMENT, "there are %d images; give the plane of each with --z",
                    count);
    if (params->origins && params->origin_count != 1 && params->origin_count != count)
        return FAIL(SPX_ERROR_ARGUMENT, "give --origin one X,Y, or one for each of the %d images",
                    count);
    for (int i = 0; i < count; i++) {
        REQUIRE(is_host_image(&images[i]) && (!params->z || isfinite(params->z[i])));
        REQUIRE(images[i].width == images->width && images[i].height == images->height);
        TRY(check_image_size(images[i].width, images[i].height));
    }
    return SPX_OK;
}

static spx_status find_plates(const spx_image *images, int count, const spx_plate_params *params,
                              blob_list *lattices) {
    const bool has_level = !isnan(params->second_level);
    for (int i = 0; i < count; i++) {
        TRY(find_lattice(&images[i], has_level, &lattices[i]));
        if (count_on_level(&lattices[i], 0) < LEAST_DOTS)
            return FAIL(SPX_ERROR_INPUT,
                        "no plate is found in %s; it must show a square lattice of at least 3 x 3 "
                        "whole round dots, each 4 px wide or more",
                        params->names[i]);
        if (has_level && !count_on_level(&lattices[i], 1))
            return FAIL(SPX_ERROR_INPUT,
                        "%s shows no second level of dots; leave out --second-level",
                        params->names[i]);
    }
    return SPX_OK;
}

enum { MOST_COMPARED_DOTS = 512 };

/* The median share of their way from the first image to the last that the dots have gone in the
 * second. It is NaN if most of them go nowhere. */
static double share_of_way(const blob_list *first, const blob_list *second, const blob_list *last) {
    float shares[MOST_COMPARED_DOTS];
    int count = 0, still = 0;
    for (int i = 0; i < first->count; i += CEIL_DIV(first->count, MOST_COMPARED_DOTS)) {
        const blob *own = &first->blobs[i];
        const blob *a = own->level == 0 ? dot_at_site(second, own->site[0], own->site[1]) : NULL;
        const blob *b = a ? dot_at_site(last, own->site[0], own->site[1]) : NULL;
        if (!b)
            continue;
        const double x = b->at[0] - own->at[0], y = b->at[1] - own->at[1];
        if (hypot(x, y) < 0.1)
            still++;
        else
            shares[count++] = (float)((x * (a->at[0] - own->at[0]) + y * (a->at[1] - own->at[1])) /
                                      (x * x + y * y));
    }
    return count > still ? sorted_median(shares, count) : NAN;
}

/* Between the outermost planes, the dots move nearly in proportion to z. */
static spx_status check_planes(const blob_list *lattices, int count,
                               const spx_plate_params *params) {
    const double *z = params->z;
    const char *const *names = params->names;
    int low = 0, high = 0;
    for (int i = 0; i < count; i++) {
        low = z[i] < z[low] ? i : low;
        high = z[i] > z[high] ? i : high;
    }
    for (int i = 0; i < count && low != high; i++) {
        const double share = share_of_way(&lattices[low], &lattices[i], &lattices[high]);
        if (isnan(share))
            return FAIL(SPX_ERROR_INPUT,
                        "the dots do not move from %s to %s, so these show no depth; check the "
                        "images, or give one alone",
                        names[low], names[high]);
        const double seen = z[low] + share * (z[high] - z[low]);
        if (fabs(seen - z[i]) > 0.08 * (z[high] - z[low]))
            return FAIL(SPX_ERROR_INPUT,
                        "the planes are in the wrong order, or --z is wrong: if %s is at %g and %s "
                        "at %g, then %s is at about %.2g, not %g; give each image's z in its order",
                        names[low], z[low], names[high], z[high], names[i], seen, z[i]);
    }
    return SPX_OK;
}

static bool has_planes(const spx_plate_params *params, int count) {
    for (int i = 1; i < count; i++)
        if (params->z[i] != params->z[0])
            return true;
    return false;
}

static spx_status list_dots(const blob_list *lattices, int count, const spx_plate_params *params,
                            spx_plate_fit *fit) {
    const bool knows_level = has_planes(params, count) || !isnan(params->second_level);
    size_t total = 0;
    for (int i = 0; i < count; i++)
        total += (size_t)lattices[i].count;
    fit->dots = calloc(total + 1, sizeof *fit->dots);
    if (!fit->dots)
        return OUT_OF_MEMORY();
    for (int i = 0; i < count; i++)
        for (const blob *own = lattices[i].blobs; own != lattices[i].blobs + lattices[i].count;
             own++)
            if (own->level == 0 || (own->level == 1 && knows_level))
                fit->dots[fit->dot_count++] = (spx_plate_dot){
                    i,
                    own->level,
                    1,
                    {params->spacing * own->site[0], params->spacing * own->site[1], params->z[i]},
                    {own->at[0], own->at[1]}};
    if (!knows_level && count_on_level(lattices, 1))
        spx_log(SPX_LOG_INFO, "the plate has a second level, which is left out; --second-level "
                              "would calibrate the camera in depth");
    return SPX_OK;
}

/* Which of two levels is nearer to the camera is easily mistaken, and the images can tell. */
static spx_status fit_with_level(const spx_plate_params *params, int count, spx_plate_fit *fit,
                                 fit_report *report) {
    const double given = params->behind ? -params->second_level : params->second_level;
    const bool can_fit = has_planes(params, count);
    fit->second_level = can_fit ? NAN : given;
    TRY(fit_camera(fit, report));
    if (isnan(given) || (!can_fit && !(report->handedness < -CERTAIN)))
        return SPX_OK;
    const double seen = can_fit ? fit->second_level : -given;
    if (fabs(fabs(seen) - fabs(given)) > MAX(0.2 * fabs(given), CERTAIN * report->level_error))
        return FAIL(SPX_ERROR_INPUT,
                    "the planes put the second level at a depth of %.3g, not %g; check "
                    "--second-level and --z",
                    fabs(seen), fabs(given));
    const bool is_reversed = seen * given < 0 && fabs(seen) > CERTAIN * report->level_error;
    fit->second_level = is_reversed ? -given : given;
    if (is_reversed)
        spx_log(SPX_LOG_INFO,
                "the second level lies on the other side of the origin's, at a z of %g",
                fit->second_level);
    return fit_camera(fit, report);
}

/* The share of the frame that the box around the dots covers. */
static double covered_share(const spx_plate_fit *fit) {
    double share = 1;
    for (int axis = 0; axis < 2; axis++) {
        double low = INFINITY, high = 0;
        for (int i = 0; i < fit->dot_count; i++) {
            low = MIN(low, fit->dots[i].pixel[axis]);
            high = MAX(high, fit->dots[i].pixel[axis]);
        }
        share *= (high - low) / fit->camera.frame_size[axis];
    }
    return share;
}

static spx_status judge_fit(const spx_plate_params *params, int count, const spx_plate_fit *fit,
                            int found, const fit_report *report) {
    const spx_camera_model *camera = &fit->camera;
    if (!(camera->residual < USELESS_RESIDUAL))
        return FAIL(SPX_ERROR_INPUT,
                    "no camera fits the dots, which lie %.2g px from the best; check --z, and that "
                    "the plate is flat and moved only along z",
                    camera->residual);
    if (fabs(fit->second_level) < 0.01 * params->spacing)
        return FAIL(SPX_ERROR_INPUT,
                    "the dots of %s seem to lie on two levels, but these have no depth, so the "
                    "lattice is misread; take sharper images, with less around the plate",
                    params->names[0]);
    if (has_depth(camera) && report->handedness < -CERTAIN)
        return FAIL(SPX_ERROR_INPUT,
                    "the planes are in the wrong order: from %s to %s the plate moves %s the "
                    "camera, but z rises away from one in front; reverse --z, or %s --behind",
                    params->names[0], params->names[count - 1],
                    (params->z[count - 1] > params->z[0]) != params->behind ? "towards"
                                                                            : "away from",
                    params->behind ? "leave out" : "for a camera behind the plate, add");
    int used = 0;
    for (int i = 0; i < fit->dot_count; i++)
        used += fit->dots[i].is_used;
    if (used < 0.7 * found)
        return FAIL(SPX_ERROR_INPUT,
                    "no camera fits more than %d of the %d dots; check --z, and that the origin is "
                    "the same dot in each image",
                    used, found);
    double origin[2];
    spx_camera_project(camera, (double[]){0, 0, params->z[0]}, origin);
    spx_log(SPX_LOG_INFO, "the origin is at %.1f,%.1f in %s", origin[0], origin[1],
            params->names[0]);
    if (isnan(params->second_level) && !isnan(fit->second_level))
        spx_log(SPX_LOG_INFO, "the second level lies at a z of %.3g from the first",
                fit->second_level);
    const bool is_poor = camera->residual > POOR_RESIDUAL || used < 0.85 * found;
    spx_log(is_poor ? SPX_LOG_WARNING : SPX_LOG_INFO,
            "%s fits %d of %d dots with a residual of %.2g px RMS", report->model, used, found,
            camera->residual);
    if (covered_share(fit) < 0.3)
        spx_log(SPX_LOG_WARNING,
                "the dots span only %.0f%% of the frame, and nothing far from them is measured",
                100 * covered_share(fit));
    return SPX_OK;
}

static spx_status calibrate(const spx_image *images, int count, const spx_plate_params *params,
                            blob_list *lattices, spx_plate_fit *fit) {
    fit_report report;
    fit->camera = (spx_camera_model){{images->width, images->height}, .unit = "mm"};
    TRY(find_plates(images, count, params, lattices));
    TRY(number_dots(lattices, count, params, fit->camera.frame_size));
    TRY(check_planes(lattices, count, params));
    TRY(list_dots(lattices, count, params, fit));
    const int found = fit->dot_count;
    TRY(fit_with_level(params, count, fit, &report));
    for (spx_plate_dot *dot = fit->dots; dot != fit->dots + fit->dot_count; dot++)
        dot->point[2] += dot->level ? fit->second_level : 0;
    return judge_fit(params, count, fit, found, &report);
}

spx_status spx_plate_calibrate(const spx_image *images, int count, const spx_plate_params *params,
                               spx_plate_fit *fit) {
    REQUIRE(fit);
    *fit = (spx_plate_fit){0};
    REQUIRE(images && count > 0 && params);
    TRY(check_request(images, count, params));
    char numbered[SPX_PLATE_MAX_IMAGES][24];
    const char *names[SPX_PLATE_MAX_IMAGES];
    for (int i = 0; i < count; i++) {
        snprintf(numbered[i], sizeof numbered[i], "image %d", i);
        names[i] = numbered[i];
    }
    const double only_plane[SPX_PLATE_MAX_IMAGES] = {0};
    spx_plate_params whole = *params;
    whole.z = params->z ? params->z : only_plane;
    whole.names = params->names ? params->names : names;
    blob_list lattices[SPX_PLATE_MAX_IMAGES] = {0};
    const spx_status status = calibrate(images, count, &whole, lattices, fit);
    for (int i = 0; i < count; i++)
        free(lattices[i].blobs);
    return status;
}
