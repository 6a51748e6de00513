#include "piv/files/statistics.h"

#include <stdlib.h>

#include "piv/files/field_files.h"
#include "piv/files/statistics_table.h"
#include "run/run.h"

enum { STATISTICS_SIDE = MOST_SIDE_OUTPUTS - 2, REPORT_SIDE };

typedef struct statistics {
    int64_t origin;
    flow_sums sums;
    statistics_table table;
} statistics;

/* The first part of the saved sums, from which the others can be laid out. */
typedef struct heading {
    field_shape shape;
    int32_t keeps_outliers;
    int64_t origin;
    sums_progress progress;
} heading;

static spx_status create_as(const heading *start, void **sums) {
    statistics *self = *sums = calloc(1, sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    self->origin = start->origin;
    return flow_sums_create(&self->sums, &start->shape, start->keeps_outliers,
                            start->progress.first);
}

static spx_status create(const void *job, const sink_spec *records, int64_t origin, int64_t first,
                         void **sums) {
    const spx_axis *axes = records->plan.axes;
    const heading start = {{axes[0].length, axes[1].length, flag_column(records->method)},
                           ((const spx_piv_job *)job)->plain_statistics,
                           origin,
                           .progress.first = first - origin};
    return create_as(&start, sums);
}

static void add(void *sums, const spx_record *record) {
    statistics *self = sums;
    flow_sums_add(&self->sums, (int64_t)record->tag - self->origin, record);
}

static heading heading_of(statistics *self) {
    flow_sums_settle(&self->sums);
    return (heading){self->sums.shape, self->sums.keeps_outliers, self->origin,
                     self->sums.progress};
}

static spx_status save(void *sums, part_visitor *write, void *context) {
    statistics *self = sums;
    heading start = heading_of(self);
    TRY(write(context, &start, sizeof start));
    return flow_sums_visit(&self->sums, write, context);
}

static spx_status load(part_visitor *read, void *context, void **sums) {
    heading start;
    TRY(read(context, &start, sizeof start));
    TRY(create_as(&start, sums));
    statistics *self = *sums;
    self->sums.progress = start.progress;
    return flow_sums_visit(&self->sums, read, context);
}

/* The whole starts at the recording's first pair, even if the first shard has lost all of its. */
static spx_status join(void **sums, void *later) {
    statistics *next = later;
    heading start = heading_of(next);
    start.progress.first = 0;
    if (!*sums)
        TRY(create_as(&start, sums));
    statistics *self = *sums;
    if (self->sums.shape.columns != start.shape.columns ||
        self->sums.shape.rows != start.shape.rows ||
        self->sums.progress.end > next->sums.progress.first)
        return FAIL(SPX_ERROR_INPUT, "a shard's grid or pairs do not follow on from the others'");
    flow_sums_join(&self->sums, &next->sums);
    return SPX_OK;
}

static spx_status conclude(void *sums, sink_spec *spec, const spx_record **record) {
    statistics *self = sums;
    flow_sums_finish(&self->sums);
    *record = &self->table.record;
    return statistics_table_make(&self->table, &self->sums, self->origin, spec);
}

static void destroy(void *sums) {
    statistics *self = sums;
    flow_sums_free(&self->sums);
    free(self->table.memory);
    free(self);
}

static const sink_format *const formats[] = {&field_file_format, NULL};

const summary_kind flow_statistics = {"statistics", formats, create,   add,    save,
                                      load,         join,    conclude, destroy};

static bool is_given(const char *path) {
    return path && *path;
}

/* The driver needs an output, so the first of the other files stands in for that of the records. */
static spx_status do_without_records(run_job *job, spx_run_params *params) {
    side_output *statistics_side = &job->side_outputs[STATISTICS_SIDE];
    const char **path = is_given(statistics_side->path) ? &statistics_side->path
                        : is_given(params->companion)   ? &params->companion
                                                        : &job->side_outputs[REPORT_SIDE].path;
    params->output = *path;
    *path = NULL;
    job->omits_records = true;
    if (path == &statistics_side->path) {
        job->output_kind = OUTPUT_TABLE;
        job->summary->table = MAIN_TABLE;
        return SPX_OK;
    }
    job->output_kind = OUTPUT_BARE_FILE;
    return params->resume || params->shard_count
               ? FAIL(SPX_ERROR_ARGUMENT,
                      "pictures alone cannot be resumed or merged; add -o or --statistics")
               : SPX_OK;
}

spx_status run_flow_job(const run_job *job, const spx_piv_job *wanted, const spx_run_params *params,
                        spx_run_report *report) {
    const bool has_statistics = *wanted->statistics || wanted->on_statistics;
    const bool has_fields = job->output_kind == OUTPUT_RECORDS;
    if (!has_fields && (has_statistics || is_given(wanted->report)))
        return FAIL(SPX_ERROR_ARGUMENT,
                    "statistics and reports need a field for each pair, and an ensemble gives one "
                    "for all; leave out one or the other");
    if (wanted->plain_statistics && !has_statistics)
        return FAIL(SPX_ERROR_ARGUMENT, "plain_statistics says how to make statistics; add "
                                        "--statistics, or leave it out");
    summary summed = {&flow_statistics, wanted->statistics, 1 + STATISTICS_SIDE,
                      wanted->on_statistics, wanted};
    run_job whole = *job;
    spx_run_params own = *params;
    whole.summary = has_statistics ? &summed : NULL;
    whole.side_outputs[STATISTICS_SIDE] = (side_output){"statistics", wanted->statistics, true};
    whole.side_outputs[REPORT_SIDE] = (side_output){"report", wanted->report};
    own.noted = params->noted ? params->noted : job->settings;
    if (has_fields && !is_given(params->output))
        TRY(do_without_records(&whole, &own));
    return run_to_end(&whole, &own, report);
}
