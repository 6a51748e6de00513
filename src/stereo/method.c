/* Stereo PIV's options, its columns, and its entry in the table that the driver runs. */
#include <stdlib.h>
#include <string.h>

#include "base/option_table.h"
#include "piv/plan.h"
#include "queue/queue.h"
#include "stereo/plan.h"

#define OPTIONS_OF spx_stereo_params

static const spx_option options[] = {
    {REAL(residual_limit, "PX", 0.01, 1000),
     .help = "by which the cameras may disagree on a vector"},
    {0},
};

static const spx_column columns[] = {
    {"u", "motion along x, to the right", SPX_DISPLACEMENT},
    {"v", "motion along y, downwards", SPX_DISPLACEMENT},
    {"w", "motion along z, away from the first camera", SPX_DISPLACEMENT},
    {"flag", "0 if measured and trusted", SPX_FLAGS},
    {"residual", "by which the cameras' displacements miss the vector", SPX_NUMBER, "pixel"},
    {"correlation", "the lower of the cameras' correlation coefficients", SPX_NUMBER},
    {"peak_ratio", "the lower of their highest peaks over the next", SPX_NUMBER},
    {0},
};

static const spx_column uncertainty_columns[] = {
    {"u_uncertainty", "standard uncertainty of u", SPX_DISPLACEMENT},
    {"v_uncertainty", "standard uncertainty of v", SPX_DISPLACEMENT},
    {"w_uncertainty", "standard uncertainty of w", SPX_DISPLACEMENT},
};

spx_stereo_params spx_stereo_defaults(void) {
    return (spx_stereo_params){spx_piv_defaults(), .residual_limit = 0.5};
}

spx_status stereo_check_options(const spx_stereo_params *params) {
    const spx_piv_params *piv = &params->piv;
    TRY(spx_options_check(options, params));
    if (piv->camera || piv->mask || piv->mask_each_pair || piv->backgrounds[0])
        return FAIL(SPX_ERROR_ARGUMENT,
                    "in stereo, each camera has its own model, mask and backgrounds");
    REQUIRE(isfinite(params->sheet[0] + params->sheet[1] + params->sheet[2]));
    return piv_check_params(piv);
}

static void defaults(void *params) {
    *(spx_stereo_params *)params = spx_stereo_defaults();
}

static spx_status check(const void *params) {
    return stereo_check_options(params);
}

static void destroy(void *plan) {
    spx_stereo_recorder *self = plan;
    spx_stereo_destroy(&self->stereo);
    free(self->derivatives);
    free(self);
}

static spx_status start_recorder(spx_stereo_recorder *self, spx_device *device,
                                 spx_stereo_params params, spx_plan_info *info) {
    params.piv.leave_on_device = 0;
    TRY(stereo_check_cameras(&params));
    params.piv.queue_depth =
        queue_depth_for(device, params.piv.queue_depth, stereo_largest_frame(&params));
    TRY(spx_stereo_create(device, &params, &self->stereo));
    *info = stereo_describe(self->stereo);
    info->columns = self->columns;
    spx_column *next = mempcpy(self->columns, columns, sizeof columns - sizeof *columns);
    if (params.piv.uncertainty)
        next = mempcpy(next, uncertainty_columns, sizeof uncertainty_columns);
    if (!params.piv.derivatives)
        return SPX_OK;
    memcpy(next, piv_derivative_columns, sizeof piv_derivative_columns);
    const size_t points = (size_t)info->axes[0].length * (size_t)info->axes[1].length;
    self->derivatives = calloc(SPX_PIV_DERIVATIVES * points, sizeof(float));
    return self->derivatives ? SPX_OK : OUT_OF_MEMORY();
}

static spx_status create(spx_device *device, int width, int height, spx_pixel type,
                         const void *params, void **plan, spx_plan_info *info) {
    (void)width, (void)height, (void)type;
    spx_stereo_recorder *self = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    const spx_status status =
        start_recorder(self, device, *(const spx_stereo_params *)params, info);
    *plan = status == SPX_OK ? self : NULL;
    if (status != SPX_OK)
        destroy(self);
    return status;
}

static spx_status submit(void *plan, const spx_image *frames, uint64_t tag) {
    return spx_stereo_submit(((spx_stereo_recorder *)plan)->stereo,
                             (const spx_stereo_frames *)frames, tag);
}

spx_status spx_stereo_record(spx_stereo_recorder *recorder, const spx_stereo_field *field,
                             spx_record *record) {
    REQUIRE(recorder && field && record);
    const spx_piv_field *flow = &field->flow;
    *record = (spx_record){flow->tag,
                           {flow->u, flow->v, field->w, flow->flag, field->residual,
                            flow->correlation, flow->peak_ratio, flow->u_uncertainty,
                            flow->v_uncertainty, field->w_uncertainty}};
    const int first = LENGTH(columns) - 1 + (flow->u_uncertainty ? LENGTH(uncertainty_columns) : 0);
    return piv_record_derivatives(flow, recorder->derivatives, record->columns + first);
}

static spx_status fetch(void *plan, double timeout, spx_record *record) {
    spx_stereo_field field;
    TRY(spx_stereo_fetch(((spx_stereo_recorder *)plan)->stereo, timeout, &field));
    return spx_stereo_record(plan, &field, record);
}

const spx_method *spx_stereo_method(void) {
    static const spx_method method = {
        .name = "stereo",
        .summary = "three components of a flow, from two cameras",
        .convention = "x runs right, y down and z away, as the first camera sees the plate; (0, 0) "
                      "is its marked dot; (u, v, w) is how the content moved, and stands on the "
                      "sheet at the midpoint of its path",
        .job_name = "pair",
        .frames_per_job = 2,
        .options = options,
        .columns = columns,
        .params_size = sizeof(spx_stereo_params),
        .defaults = defaults,
        .check = check,
        .create = create,
        .submit = submit,
        .fetch = fetch,
        .destroy = destroy,
    };
    return &method;
}
