/* One run of a method over a recording: what is opened, in what order, and what it amounts to.
 * The output is touched only when its first record is ready, so bad input loses nothing. */
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "run/options.h"
#include "run/outputs.h"
#include "run/pipeline.h"
#include "run/provenance.h"

typedef struct run {
    spx_run_params params;
    const void *method_params;
    spx_run_report *report;
    spx_source *source;
    schedule schedule;
    spx_device *device;
    void *plan;
    notes notes;
    sink_spec spec;
    const sink_format *format;
    void *sink;
    int64_t lost_before; /* by the run that this one resumes */
    double start;
} run;

static spx_status check_outputs(const run *self) {
    const spx_run_params *params = &self->params;
    const catalogue *inputs = &self->source->files;
    const bool may_exist = params->force || params->resume;
    TRY(check_output(params->output, inputs, may_exist));
    if (params->companion)
        TRY(check_output(params->companion, inputs, may_exist));
    if (!self->format->companion_ending || strcmp(params->output, "-") == 0)
        return SPX_OK;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", params->output, self->format->companion_ending);
    return check_output(path, inputs, true);
}

static spx_status make_plan(run *self) {
    const frame_shape shape = self->source->files.shape;
    TRY(spx_device_open(*self->params.device ? self->params.device : NULL, &self->device));
    TRY(spx_device_set_threads(self->device, self->params.threads));
    TRY(self->spec.method->create(self->device, shape.width, shape.height, shape.type,
                                  self->method_params, &self->plan, &self->spec.plan));
    const spx_device_info *info = spx_device_describe(self->spec.plan.device);
    spx_log(SPX_LOG_INFO, "measuring on %s (%s; %s)", info->selector, info->name, info->driver);
    return SPX_OK;
}

/* Opens the output, and moves the schedule past what it holds. */
static spx_status continue_output(run *self, notes *stored) {
    const spx_status status = self->format->read_notes(self->spec.path, stored);
    if (status != SPX_OK)
        return status == SPX_EMPTY ? SPX_OK : status;
    TRY(check_resumable(&self->notes, stored));
    sink_contents contents = {0};
    TRY(self->format->reopen(&self->spec, &contents, &self->sink));
    if (contents.records == 0)
        return SPX_OK;
    schedule *plan = &self->schedule;
    const int64_t passed = contents.last_job + 1 - plan->first / plan->stride;
    plan->first += MAX(passed, 0) * plan->stride;
    self->report->resumed = contents.records;
    self->lost_before = passed - contents.records;
    spx_log(SPX_LOG_INFO, "resuming after %s %lld", self->spec.method->job_name,
            (long long)contents.last_job);
    if (self->lost_before > 0)
        spx_log(SPX_LOG_WARNING, "%s lacks %lld earlier %ss, whose frames were skipped",
                self->spec.path, (long long)self->lost_before, self->spec.method->job_name);
    return SPX_OK;
}

static spx_status resume(run *self) {
    notes stored = {0};
    const spx_status status = continue_output(self, &stored);
    notes_free(&stored);
    if (status != SPX_OK)
        return FAIL(status, "cannot resume %s: %s; to start again, use --force without --resume",
                    self->spec.path, spx_last_error());
    return SPX_OK;
}

static spx_status deliver(void *context, const spx_record *record) {
    run *self = context;
    if (!self->sink)
        TRY(self->format->create(&self->spec, &self->sink));
    TRY(self->format->write(self->sink, record));
    self->report->written++;
    if (self->params.on_record)
        self->params.on_record(self->params.user, &self->spec.plan, &self->spec.units, record);
    return SPX_OK;
}

static void update_report(run *self, int64_t lost_jobs, int64_t skipped_frames) {
    self->report->lost = self->lost_before + lost_jobs;
    self->report->skipped_frames = skipped_frames;
    self->report->seconds = seconds_now() - self->start;
}

static void tick(void *context, int64_t lost_jobs, int64_t skipped_frames) {
    run *self = context;
    update_report(self, lost_jobs, skipped_frames);
    if (self->params.on_progress)
        self->params.on_progress(self->params.user, self->report);
}

static spx_status conclude(const run *self, const pipeline_outcome *outcome) {
    spx_run_report *report = self->report;
    schedule ended = self->schedule;
    ended.end = outcome->end;
    report->total = report->resumed + report->written + report->lost;
    if (report->written + report->resumed == 0 && outcome->skipped_frames)
        return FAIL(SPX_ERROR_INPUT, "no %s can be measured, because of %s",
                    self->spec.method->job_name, outcome->first_problem);
    if (report->total == 0)
        return FAIL(SPX_ERROR_INPUT,
                    "there are too few frames: the input ends after %lld; give more, or check "
                    "--frames",
                    (long long)self->source->next);
    if (ended.end > ended.first && ended.gap == 1 && ended.stride == 2 &&
        !is_needed(&ended, ended.end - 1))
        spx_log(SPX_LOG_WARNING, "the last frame, %lld, has no partner", (long long)ended.end - 1);
    return SPX_OK;
}

static spx_status measure(run *self) {
    self->start = seconds_now();
    TRY(source_seek(self->source, self->schedule.first));
    if (self->source->next < self->schedule.first)
        self->schedule.end = self->schedule.first;
    const pipeline_spec spec = {
        .source = self->source,
        .schedule = self->schedule,
        .method = self->spec.method,
        .plan = self->plan,
        .plan_info = self->spec.plan,
        .threads = self->params.threads,
        .deliver = deliver,
        .tick = tick,
        .user = self,
    };
    pipeline_outcome outcome;
    const spx_status status = run_pipeline(&spec, &outcome);
    update_report(self, outcome.lost_jobs, outcome.skipped_frames);
    self->report->limiter = outcome.limiter;
    return status == SPX_OK ? conclude(self, &outcome) : status;
}

static spx_status open_and_measure(run *self) {
    spx_run_params *params = &self->params;
    const spx_method *method = self->spec.method;
    TRY(method->check(self->method_params));
    TRY(sink_format_of(params->output, &self->format));
    TRY(source_open(params->inputs, params->input_count,
                    (stop_check){params->should_stop, params->user}, &self->source));
    TRY(check_outputs(self));
    TRY(make_schedule(self->source, method->frames_per_job, params, &self->schedule));
    params->pairs = self->schedule.pairs;
    if (self->schedule.end != NO_END)
        self->report->total = jobs_before(&self->schedule, self->schedule.end);
    TRY(make_plan(self));
    self->spec.units = units_of(params, self->schedule.gap);
    TRY(describe_run(&self->spec, self->method_params, params, &self->source->files, &self->notes));
    if (params->resume && access(params->output, F_OK) == 0)
        TRY(resume(self));
    return measure(self);
}

spx_status spx_run(const spx_method *method, const void *method_params,
                   const spx_run_params *params, spx_run_report *report) {
    REQUIRE(method && method_params && report);
    *report = (spx_run_report){.total = -1};
    TRY(check_run_params(params));
    run self = {.params = *params, .method_params = method_params, .report = report};
    self.spec = (sink_spec){.path = params->output, .method = method, .notes = &self.notes};
    spx_status status = open_and_measure(&self);

    char message[2 * PATH_MAX];
    snprintf(message, sizeof message, "%s", spx_last_error());
    if (self.plan)
        method->destroy(self.plan);
    spx_device_close(&self.device);
    spx_source_close(&self.source);
    notes_free(&self.notes);
    const spx_status closed = self.sink ? self.format->close(self.sink) : SPX_OK;
    return status == SPX_OK ? closed : FAIL(status, "%s", message);
}
