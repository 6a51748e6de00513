/* PIV's options, its columns, and its entry in the table that the driver runs. */
#include "base/option_table.h"
#include "piv/plan.h"
#include "queue/queue.h"

#define OPTIONS_OF spx_piv_params

static const spx_option options[] = {
    {FIELD(passes), .type = SPX_OPTION_INT_LIST, .placeholder = "PX,...", .min = 1,
     .max = SPX_MAX_SIDE, .capacity = SPX_PIV_MAX_PASSES,
     .help = "the window of each pass: 16, 32 or 64 px"},
    {REAL(overlap, "SHARE", 0, 0.95), .help = "how much of a window the next one covers"},
    {REAL(median_threshold, "RATIO", 0.1, 1000),
     .help = "normalised residual above which the median test doubts a vector"},
    {REAL(outlier_distance, "PX", 0, 1000),
     .help = "how far from its neighbours' median a doubted vector may lie"},
    {WHOLE(queue_depth, "N", 1, QUEUE_MAX_DEPTH), .traits = SPX_OPTION_INCIDENTAL,
     .help = "pairs in flight"},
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

spx_piv_params spx_piv_defaults(void) {
    return (spx_piv_params){
        .passes = {64, 32, 32},
        .overlap = 0.5,
        .median_threshold = 2,
        .outlier_distance = 3,
        .queue_depth = 4,
    };
}

spx_status piv_check_params(const spx_piv_params *params) {
    TRY(spx_options_check(options, params));
    for (int i = 0; i < SPX_PIV_MAX_PASSES && params->passes[i]; i++) {
        const int window = params->passes[i];
        if (window != 16 && window != 32 && window != 64)
            return FAIL(SPX_ERROR_ARGUMENT,
                        "passes cannot have a %d px window; give windows of 16, 32 or 64 px",
                        window);
    }
    return SPX_OK;
}

static void defaults(void *params) {
    *(spx_piv_params *)params = spx_piv_defaults();
}

static spx_status check(const void *params) {
    return piv_check_params(params);
}

static spx_status create(spx_device *device, int width, int height, spx_pixel type,
                         const void *params, void **plan, spx_plan_info *info) {
    spx_piv_params on_host = *(const spx_piv_params *)params;
    on_host.leave_on_device = 0;
    spx_piv *piv;
    TRY(spx_piv_create(device, width, height, type, &on_host, &piv));
    *plan = piv;
    *info = piv_describe(piv);
    return SPX_OK;
}

static spx_status submit(void *plan, const spx_image *frames, uint64_t tag) {
    return spx_piv_submit(plan, &frames[0], &frames[1], tag);
}

static spx_status fetch(void *plan, double timeout, spx_record *record) {
    spx_piv_field field;
    TRY(spx_piv_fetch(plan, timeout, &field));
    *record = (spx_record){field.tag,
                           {field.u, field.v, field.flag, field.correlation, field.peak_ratio}};
    return SPX_OK;
}

static void destroy(void *plan) {
    spx_piv *piv = plan;
    spx_piv_destroy(&piv);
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
