#include "piv/layout.h"

#include <string.h>

#include "base/image.h"
#include "piv/vectors.h"
#include "queue/queue.h"

enum { LEAST_DENSE_SIDE = 16 };

/* Returns a list's entry for a pass. The last entry also applies to all later passes. */
static int for_pass(const int *list, int pass, int otherwise) {
    while (pass > 0 && !list[pass])
        pass--;
    return list[pass] ? list[pass] : otherwise;
}

static spx_status lay_out_axis(const spx_piv_params *params, int pass, int axis,
                               piv_layout *layout) {
    piv_grid *grid = &layout->grids[pass];
    const int window = grid->window[axis] =
        axis ? for_pass(params->pass_heights, pass, params->passes[pass]) : params->passes[pass];
    const int margin = for_pass(axis ? params->margins_y : params->margins_x, pass, 0);
    const int wanted = for_pass(axis ? params->rows : params->columns, pass, 0);
    const int room = layout->size[axis] - 2 * margin - window;
    if (room < 0)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "a %d px window is larger than the image of %d x %d px%s; give passes with "
                    "smaller windows",
                    window, layout->size[0], layout->size[1], margin ? " less its margins" : "");
    if (wanted > room + 1)
        return FAIL(SPX_ERROR_ARGUMENT, "%d windows would be under a pixel apart; %d fit", wanted,
                    room + 1);
    const int step = MAX(1, (int)lround(window * (1 - params->overlap)));
    *(axis ? &grid->rows : &grid->columns) = wanted ? wanted : room / step + 1;
    grid->step[axis] = wanted > 1 ? (float)room / (float)(wanted - 1) : (float)step;
    const int corner = margin + (wanted == 1 ? room / 2 : 0);
    grid->start[axis] = (float)corner + (float)(window - 1) / 2;
    return SPX_OK;
}

/* An ensemble of one pass is direct, since it has nothing else to tell a peak from its alias. */
static window_shape shape_pass(const spx_piv_params *params, int pass, piv_grid grid) {
    const int search[2] = {
        for_pass(params->search, pass, 0),
        for_pass(params->search_y[0] ? params->search_y : params->search, pass, 0)};
    const bool is_direct =
        pass == 0 && (params->direct || (params->ensemble && !params->passes[1]));
    window_shape shape = shape_windows(grid.window, params->weighting, search, is_direct);
    shape.accumulates = params->ensemble;
    return shape;
}

/* The default passes do, unless the user has said how far to look. The far windows' peaks are
 * compared with the first pass's, so those must be of plain windows too. */
static bool searches_far(const spx_piv_params *params, const piv_layout *layout) {
    const window_shape *first = layout->shapes;
    const spx_piv_params usual = spx_piv_defaults();
    return layout->pass_count == 3 && memcmp(params->passes, usual.passes, 3 * sizeof(int)) == 0 &&
           first->plane[1] == first->plane[0] && !first->is_tapered && !first->accumulates &&
           !params->search[0] && !params->search_y[0];
}

/* Whether the first pass can measure a flow that is too fast for the tiles of hidden_motion.cl. */
static bool outreaches_tiles(const spx_piv_params *params, const piv_layout *layout) {
    const int *reach = layout->shapes[0].reach;
    return !params->ensemble && MAX(reach[0], reach[1]) > LARGEST_TILE / 2;
}

static spx_status check_companion(const char *name, const spx_image *image, int width, int height) {
    if (!image)
        return SPX_OK;
    REQUIRE(is_pixel_type(image->type));
    if (image->width != width || image->height != height)
        return FAIL(SPX_ERROR_INPUT, "the %s is %d x %d px, but the frames are %d x %d", name,
                    image->width, image->height, width, height);
    return queue_check_frame((queue_shape){width, height, image->type}, 1, image);
}

spx_status piv_check_companions(const spx_piv_params *params, int width, int height) {
    TRY(check_companion("mask", params->mask, width, height));
    for (int side = 0; side < 2; side++)
        TRY(check_companion("background", params->backgrounds[side], width, height));
    return SPX_OK;
}

static spx_status lay_out_dense(const spx_piv_params *params, piv_layout *layout) {
    const int *size = layout->size, least = MAX(LEAST_DENSE_SIDE, params->step);
    if (MIN(size[0], size[1]) < least)
        return FAIL(SPX_ERROR_ARGUMENT, "this dense field needs %d px each way", least);
    const float step = (float)params->step, start = (step - 1) / 2;
    layout->output = (piv_grid){
        size[0] / params->step, size[1] / params->step, {1, 1}, {start, start}, {step, step}};
    return SPX_OK;
}

spx_status piv_lay_out(const spx_piv_params *params, int width, int height, piv_layout *layout) {
    *layout = (piv_layout){
        .output_planes = FIELD_PLANES + params->dense + 2 * params->uncertainty,
        .prepares = params->dense || !isnan(params->high_pass) || !isnan(params->cap) ||
                    !isnan(params->first_blur),
        .screens = params->mask || params->mask_each_pair || !isnan(params->least_peak_ratio) ||
                   !isnan(params->u_limits[0]) || !isnan(params->v_limits[0]) ||
                   !isnan(params->median_limit) || !isnan(params->strict_median[0]),
    };
    TRY(piv_check_companions(params, width, height));
    TRY(take_roi(params->roi, width, height, layout->origin, layout->size));
    for (int pass = 0; pass < SPX_PIV_MAX_PASSES && params->passes[pass]; pass++) {
        for (int axis = 0; axis < 2; axis++)
            TRY(lay_out_axis(params, pass, axis, layout));
        layout->shapes[pass] = shape_pass(params, pass, layout->grids[pass]);
        layout->output = layout->grids[layout->pass_count++];
    }
    layout->searches_far = searches_far(params, layout);
    layout->has_pyramid = layout->searches_far || outreaches_tiles(params, layout);
    return params->dense ? lay_out_dense(params, layout) : SPX_OK;
}
