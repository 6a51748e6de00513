/* PIV's options, its columns, and its entry in the table that the driver runs. */
#include <math.h>
#include <stdlib.h>

#include "base/option_table.h"
#include "piv/plan.h"
#include "queue/queue.h"

#define OPTIONS_OF spx_piv_params
#define EACH_PASS(member, word, low, high)                                                         \
    RANGED(member, SPX_OPTION_INT_LIST, word ",...", low, high), .capacity = SPX_PIV_MAX_PASSES
#define OPTIONAL_EACH(...) EACH_PASS(__VA_ARGS__), .traits = SPX_OPTION_OPTIONAL

static const char *const weightings[] = {"none", "gaussian", "lfc", NULL};

static const spx_option options[] = {
    {EACH_PASS(passes, "PX", 8, SPX_PIV_MAX_WINDOW),
     .help = "the window of each pass; those over 128 px are slow"},
    {OPTIONAL_EACH(pass_heights, "PX", 8, SPX_PIV_MAX_WINDOW), .help = "if they are not square"},
    {REAL(overlap, "SHARE", 0, 0.95), .help = "how much of a window the next one covers"},
    {OPTIONAL_EACH(columns, "N", 1, SPX_MAX_SIDE), .help = "or how many are spread across"},
    {OPTIONAL_EACH(rows, "N", 1, SPX_MAX_SIDE), .help = "and down"},
    {OPTIONAL_EACH(margins_x, "PX", 1, SPX_MAX_SIDE), .help = "without windows, left and right"},
    {OPTIONAL_EACH(margins_y, "PX", 1, SPX_MAX_SIDE), .help = "and above and below"},
    {OPTIONAL_REALS(roi, "X,Y,WIDTH,HEIGHT", 0, SPX_MAX_SIDE), .help = "the part to measure, px"},
    {OPTIONAL_EACH(search, "PX", 1, SPX_PIV_MAX_WINDOW), .help = "the farthest that a pass looks"},
    {OPTIONAL_EACH(search_y, "PX", 1, SPX_PIV_MAX_WINDOW), .help = "if that differs along y"},
    {CHOICE(weighting, weightings), .help = "of the pixels of a window"},
    {SWITCH(direct), .help = "the first pass's correlation does not wrap around"},
    {SWITCH(ensemble), .help = "one field, from the correlations of all pairs"},
    {OPTIONAL_REAL(high_pass, "PX", 0.5, 1000), .help = "take off a blur of this sigma"},
    {OPTIONAL_REAL(cap, "SIGMA", 0, 1000), .help = "cut pixels this far above the mean"},
    {OPTIONAL_REAL(first_blur, "PX", 0.1, 100), .help = "a sigma, for the first pass alone"},
    {REAL(median_threshold, "RATIO", 0.1, 1000),
     .help = "normalised residual above which the median test doubts a vector"},
    {REAL(outlier_distance, "PX", 0, 1000),
     .help = "how far from its neighbours' median a doubted vector may lie"},
    {OPTIONAL_REAL(least_peak_ratio, "RATIO", 1, 1000), .help = "of a vector that is trusted"},
    {OPTIONAL_REALS(u_limits, "MIN,MAX", -1e6, 1e6), .help = "likewise, in px"},
    {OPTIONAL_REALS(v_limits, "MIN,MAX", -1e6, 1e6), .help = "likewise"},
    {OPTIONAL_REAL(median_limit, "SHARE", 0, 1e6),
     .help = "of the median's length, that a vector may lie from it"},
    {OPTIONAL_REALS(strict_median, "RATIO,PX", 0, 1000),
     .help = "the plain normalised median test's threshold and noise"},
    {SWITCH(uncertainty), .help = "add each vector's standard uncertainty"},
    {SWITCH(derivatives), .help = "add vorticity, divergence and strain"},
    {SWITCH(dense), .help = "refine the windows' field, pixel by pixel"},
    {WHOLE(step, "PX", 1, 256), .traits = SPX_OPTION_DEPENDENT,
     .help = "between the dense field's vectors"},
    {OPTIONAL_REAL(smoothness, "LAMBDA", 0.1, 1e7),
     .help = "of the dense field; none chooses it from each pair"},
    {WHOLE(queue_depth, "N", 1, QUEUE_MAX_DEPTH), .traits = SPX_OPTION_INCIDENTAL,
     .help = "pairs in flight, and more if they are small"},
    {0},
};

static const spx_column columns[] = {
    {"u", "motion of the content to the right", SPX_DISPLACEMENT},
    {"v", "motion of the content downwards", SPX_DISPLACEMENT},
    {"flag", "0 if measured and trusted", SPX_FLAGS},
    {"correlation", "correlation coefficient at the peak", SPX_NUMBER},
    {"peak_ratio", "highest correlation peak over the next", SPX_NUMBER},
    {0},
};

static const spx_column dense_columns[] = {{"smoothness", "lambda of the dense field", SPX_NUMBER}};

static const spx_column uncertainty_columns[] = {
    {"u_uncertainty", "standard uncertainty of u", SPX_DISPLACEMENT},
    {"v_uncertainty", "standard uncertainty of v", SPX_DISPLACEMENT},
};

const spx_column piv_derivative_columns[SPX_PIV_DERIVATIVES] = {
    {"vorticity", "dv/dx - du/dy, which is clockwise with y down", SPX_RATE},
    {"divergence", "du/dx + dv/dy", SPX_RATE},
    {"shear_strain", "(du/dy + dv/dx) / 2", SPX_RATE},
    {"normal_strain", "(du/dx - dv/dy) / 2", SPX_RATE},
};

spx_piv_params spx_piv_defaults(void) {
    return (spx_piv_params){
        .passes = {64, 32, 32},
        .overlap = 0.5,
        .median_threshold = 2,
        .outlier_distance = 3,
        .queue_depth = 4,
        .roi = {NAN, NAN, NAN, NAN},
        .high_pass = NAN,
        .cap = NAN,
        .first_blur = NAN,
        .least_peak_ratio = NAN,
        .u_limits = {NAN, NAN},
        .v_limits = {NAN, NAN},
        .median_limit = NAN,
        .strict_median = {NAN, NAN},
        .step = 4,
        .smoothness = NAN,
    };
}

spx_status piv_check_params(const spx_piv_params *params) {
    TRY(spx_options_check(options, params));
    if (params->ensemble && (params->dense || params->uncertainty))
        return FAIL(SPX_ERROR_ARGUMENT, "an ensemble has no dense field and no uncertainty");
    if (!params->dense && (params->step != spx_piv_defaults().step || !isnan(params->smoothness)))
        return FAIL(SPX_ERROR_ARGUMENT, "step and smoothness are the dense field's; add --dense");
    if (params->u_limits[0] > params->u_limits[1] || params->v_limits[0] > params->v_limits[1])
        return FAIL(SPX_ERROR_ARGUMENT, "limits are the least and then the greatest");
    REQUIRE(isfinite(params->origin[0] + params->origin[1]));
    if (params->camera && (params->origin[0] != 0 || params->origin[1] != 0))
        return FAIL(SPX_ERROR_ARGUMENT, "a camera has its plate's origin; leave out --origin");
    if (params->mask && params->mask_each_pair)
        return FAIL(SPX_ERROR_ARGUMENT, "give a fixed mask or one for each pair, not both");
    return SPX_OK;
}

static void defaults(void *params) {
    *(spx_piv_params *)params = spx_piv_defaults();
}

static spx_status check(const void *params) {
    return piv_check_params(params);
}

static int append(spx_piv_recorder *self, int count, const spx_column *more, int more_count) {
    for (int i = 0; i < more_count; i++)
        self->columns[count++] = more[i];
    return count;
}

static void destroy(void *plan) {
    spx_piv_recorder *self = plan;
    spx_piv_destroy(&self->piv);
    free(self->derivatives);
    free(self);
}

static spx_status start_recorder(spx_piv_recorder *self, const spx_piv_params *params,
                                 spx_plan_info *info) {
    *info = piv_describe(self->piv);
    info->columns = self->columns;
    int count = append(self, 0, columns, LENGTH(columns) - 1);
    count = append(self, count, dense_columns, params->dense ? LENGTH(dense_columns) : 0);
    count = append(self, count, uncertainty_columns,
                   params->uncertainty ? LENGTH(uncertainty_columns) : 0);
    if (!params->derivatives)
        return SPX_OK;
    append(self, count, piv_derivative_columns, SPX_PIV_DERIVATIVES);
    self->derivatives = calloc((size_t)info->axes[0].length * (size_t)info->axes[1].length,
                               SPX_PIV_DERIVATIVES * sizeof(float));
    return self->derivatives ? SPX_OK : OUT_OF_MEMORY();
}

static spx_status create(spx_device *device, int width, int height, spx_pixel type,
                         const void *params, void **plan, spx_plan_info *info) {
    spx_piv_params on_host = *(const spx_piv_params *)params;
    on_host.leave_on_device = 0;
    on_host.queue_depth = queue_depth_for(device, on_host.queue_depth, (int64_t)width * height);
    spx_piv_recorder *self = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    spx_status status = spx_piv_create(device, width, height, type, &on_host, &self->piv);
    if (status == SPX_OK)
        status = start_recorder(self, &on_host, info);
    if (status == SPX_OK)
        *plan = self;
    else
        destroy(self);
    return status;
}

static spx_status submit(void *plan, const spx_image *frames, uint64_t tag) {
    return spx_piv_submit(((spx_piv_recorder *)plan)->piv, &frames[0], &frames[1], tag);
}

spx_status piv_record_derivatives(const spx_piv_field *field, float *spare, const void **targets) {
    if (!spare || !field->u)
        return SPX_OK;
    const float *planes = field->derivatives ? field->derivatives : spare;
    for (size_t i = 0; i < SPX_PIV_DERIVATIVES; i++)
        targets[i] = planes + i * (size_t)field->columns * (size_t)field->rows;
    return field->derivatives ? SPX_OK : spx_piv_derivatives(field, spare);
}

spx_status spx_piv_record(spx_piv_recorder *recorder, const spx_piv_field *field,
                          spx_record *record) {
    REQUIRE(recorder && field && record);
    *record = (spx_record){
        field->tag, {field->u, field->v, field->flag, field->correlation, field->peak_ratio}};
    const void **next = record->columns + LENGTH(columns) - 1;
    const float *const optional[] = {field->smoothness, field->u_uncertainty, field->v_uncertainty};
    for (int i = 0; i < LENGTH(optional); i++)
        if (optional[i])
            *next++ = optional[i];
    return piv_record_derivatives(field, recorder->derivatives, next);
}

static spx_status fetch(void *plan, double timeout, spx_record *record) {
    spx_piv_field field;
    TRY(spx_piv_fetch(((spx_piv_recorder *)plan)->piv, timeout, &field));
    return spx_piv_record(plan, &field, record);
}

const spx_method *spx_piv_method(void) {
    static const spx_method method = {
        .name = "piv",
        .summary = "flow fields by particle image velocimetry",
        .convention = "x runs right and y down; (0, 0) is the centre of the first stored pixel; "
                      "(u, v) is how the content moved, and stands at the midpoint of its path",
        .job_name = "pair",
        .frames_per_job = 2,
        .options = options,
        .columns = columns,
        .params_size = sizeof(spx_piv_params),
        .defaults = defaults,
        .check = check,
        .create = create,
        .submit = submit,
        .fetch = fetch,
        .destroy = destroy,
    };
    return &method;
}
