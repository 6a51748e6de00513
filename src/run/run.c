/* The order of a run: what is opened and checked, the passes over the frames, and how it ends. */
#include "run/run.h"

#include "run/options.h"
#include "run/pipeline.h"
#include "run/provenance.h"
#include "run/resume.h"
#include "run/shard.h"
#include "run/summary.h"
#include "run/two_cameras.h"
#include "sink/notes_beside.h"
#include "source/mosaic.h"
#include "source/timing.h"

enum { DEPTH_WITHOUT_PLAN = 2 };

static sink_spec *spec_of(run *self) {
    return &self->tables[MAIN_TABLE].spec;
}

static spx_status check_shardable(const run *self) {
    if (self->job.why_no_shards)
        return refuse_shards(self->job.why_no_shards);
    if (self->job.output_kind == OUTPUT_RECORDS && !has_extension(self->params.output, "csv nc"))
        return refuse_shards("only .csv and .nc files can be merged");
    return check_rereadable(&self->params, "each shard");
}

static spx_status check_request(run *self) {
    const run_job *job = &self->job;
    const spx_run_params *params = &self->params;
    TRY(check_run_params(params, !job->reads_table));
    if (job->method->check)
        TRY(job->method->check(job->params));
    if (job->output_kind <= OUTPUT_TABLE)
        TRY(sink_format_of(params->output, job->formats, &self->tables[MAIN_TABLE].format));
    if (params->shard_count)
        TRY(check_shardable(self));
    if (params->input_count != 1 || !is_camera_name(params->inputs[0]))
        return SPX_OK;
    if (job->output_kind != OUTPUT_RECORDS && !job->omits_records)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "this is made from saved frames, and %s is a camera; record them first",
                    params->inputs[0]);
    return params->resume
               ? FAIL(SPX_ERROR_ARGUMENT, "a camera's run cannot be resumed; write to a new file")
               : SPX_OK;
}

static spx_status open_inputs(run *self) {
    spx_run_params *params = &self->params;
    input_list *inputs = &self->resources->inputs;
    if (!self->resources->has_inputs)
        TRY(inputs_declare(inputs, params, self->job.settings));
    self->resources->has_inputs = true;
    if (self->job.reads_table)
        return inputs_declare_tables(inputs, params);
    const spx_camera_params usual = spx_camera_defaults();
    const source_options options = {.camera = params->camera ? params->camera : &usual,
                                    .scene = self->job.method->name};
    if (self->job.channels) {
        TRY(open_two_cameras(self));
    } else {
        TRY(inputs_open_frames(inputs, params, options, &self->source));
        TRY(make_schedule(self->source, self->job.method->frames_per_job, params, &self->schedule));
    }
    if (!self->job.takes_mosaic)
        TRY(check_not_mosaic(self->source));
    params->pairs = self->schedule.pairs;
    TRY(resolve_auto(params, spx_source_pixel_size(self->source),
                     frame_interval(&self->source->files, &self->schedule)));
    if (self->schedule.end != NO_END)
        self->report->total = jobs_before(&self->schedule, self->schedule.end);
    self->checks_frames = is_rereadable(params) && strcmp(params->output, "-") != 0 &&
                          self->job.output_kind != OUTPUT_BARE_FILE;
    return SPX_OK;
}

static spx_status declare_outputs(run *self) {
    const spx_run_params *params = &self->params;
    const sink_format *format = self->tables[MAIN_TABLE].format;
    TRY(outputs_declare(&self->outputs, "output", params->output, format));
    for (int i = 0; i < MOST_SIDE_OUTPUTS; i++) {
        const side_output *side = &self->job.side_outputs[i];
        if (!side->path || !*side->path)
            continue;
        if (side->is_table)
            TRY(sink_format_of(side->path, self->job.formats, &self->tables[1 + i].format));
        TRY(outputs_declare(&self->outputs, side->role, side->path, self->tables[1 + i].format));
    }
    if (params->companion)
        TRY(outputs_declare(&self->outputs, "plot", params->companion, NULL));
    return SPX_OK;
}

/* What exists is looked at only under the claim, since another run may just be finishing. */
static spx_status claim_outputs(run *self) {
    const spx_run_params *params = &self->params;
    const sink_format *format = self->tables[MAIN_TABLE].format;
    TRY(declare_outputs(self));
    if (format && format->is_numbered &&
        (!spec_of(self)->is_single || has_notes_beside(params->output)))
        TRY(outputs_declare_numbered(&self->outputs));
    TRY(outputs_check(&self->outputs, &self->resources->inputs));
    TRY(outputs_claim(&self->outputs));
    self->removes_earlier = params->force;
    return params->force || params->resume ? SPX_OK : outputs_refuse_existing(&self->outputs);
}

static void describe_tables(run *self) {
    const sink_spec spec = {
        .method = self->job.method,
        .units = units_of(&self->params, self->schedule.gap),
        .notes = &self->notes,
        .frame_height = self->job.has_origin ? 1
                        : self->source       ? self->source->files.shape.height
                                             : 0,
        .is_stamped = self->source && self->source->camera,
    };
    for (int i = 0; i < LENGTH(self->tables); i++) {
        self->tables[i].spec = spec;
        self->tables[i].spec.path = i ? self->job.side_outputs[i - 1].path : self->params.output;
        self->tables[i].threads = self->params.threads;
    }
    spec_of(self)->is_single = self->report->total == 1 || self->job.output_kind == OUTPUT_TABLE;
    self->tables[MAIN_TABLE].tally = self->job.has_vectors ? &self->tally : NULL;
}

static spx_status show_first(run *self) {
    feed_spec spec = {self->source, self->schedule};
    if (self->source->camera)
        TRY(run_device(self, &spec.device));
    return show_first_frame(&spec, self->params.on_first_frame, self->params.user);
}

/* After the plan is made, since that may look at the first frame of the whole recording. */
static spx_status begin_shard(run *self) {
    if (spec_of(self)->plan.state_size)
        return refuse_shards("each frame depends on those before it, unless there is --no-follow "
                             "and no --reference");
    TRY(narrow_to_shard(&self->params, &self->schedule));
    self->report->total = jobs_before(&self->schedule, self->schedule.end);
    return SPX_OK;
}

spx_status run_open(run *self, const run_job *job, const spx_run_params *params,
                    run_resources *resources, spx_run_report *report) {
    *self = (run){*job, *params, report, resources, .last_job = -1};
    TRY(start_report(report));
    TRY(check_request(self));
    TRY(open_inputs(self));
    describe_tables(self);
    TRY(claim_outputs(self));
    if (job->method->frames_per_job == 2)
        announce_pairs(self->source, &self->schedule);
    if (params->on_first_frame && self->source)
        TRY(show_first(self));
    if (job->prepare)
        TRY(job->prepare(self));
    if (job->method->create)
        TRY(make_method_plan(self));
    if (params->on_plan && self->plan)
        TRY(params->on_plan(params->user, &spec_of(self)->plan));
    const int64_t first_job = self->schedule.first / MAX(self->schedule.stride, 1);
    if (params->shard_count)
        TRY(begin_shard(self));
    TRY(summary_open(self, first_job));
    TRY(describe_run(self));
    TRY(set_running_notes(self, false, false));
    if (params->resume)
        TRY(resume_run(self));
    if (params->shard_count)
        withdraw_receipt(params->output);
    if (params->shard_count && job->summary && *job->summary->path)
        withdraw_receipt(job->summary->path);
    return SPX_OK;
}

static bool is_prompt(const run *self) {
    return self->source->camera && self->source->camera_params.keep == SPX_KEEP_NEWEST;
}

static int depth_of(run *self) {
    const int depth = spec_of(self)->plan.queue_depth;
    return depth ? depth : DEPTH_WITHOUT_PLAN;
}

/* A second batch is read while the job works on the first. */
static spx_status open_feeds(run *self) {
    const int held = self->batch ? 2 * self->batch : is_prompt(self) ? 2 : depth_of(self) + 1;
    feed_spec spec = {self->source,
                      self->schedule,
                      spec_of(self)->plan.device,
                      &self->resources->pool,
                      held,
                      self->params.threads,
                      self->checks_frames,
                      self->reverses_rows,
                      self->other_source};
    TRY(feed_open(&spec, &self->frames));
    if (!self->second_source)
        return SPX_OK;
    const int64_t length = spx_source_length(self->second_source);
    spec.source = self->second_source;
    spec.other_source = self->other_second_source;
    spec.schedule = (schedule){self->schedule.first / self->schedule.stride,
                               length < 0 ? NO_END : length, .stride = 1};
    spec.wants_checksums = false;
    return feed_open(&spec, &self->partners);
}

static void close_feeds(run *self) {
    feed_close(&self->partners);
    feed_close(&self->frames);
}

spx_status run_start(run *self) {
    if (self->is_finished || self->frames || !self->source)
        return SPX_OK;
    if (self->job.begin)
        TRY(self->job.begin(self));
    char devices[DEVICE_LIST_SIZE];
    if (name_devices(self, devices)) {
        TRY(notes_set(&self->notes, "device", devices));
        if (!self->resources->has_named_devices)
            spx_log(SPX_LOG_INFO, "measuring on %s", devices);
        self->resources->has_named_devices = true;
    }
    return open_feeds(self);
}

static spx_status submit(void *context, const frame_set *set, const frame_set *partner) {
    run *self = context;
    const spx_image frames[] = {set->frames[0].image, set->frames[1].image};
    const spx_method *method = self->job.method;
    if (self->job.submit)
        return self->job.submit(self, set, partner);
    if (!self->plan)
        return SPX_OK;
    return (method->submit_lent ? method->submit_lent : method->submit)(self->plan, frames,
                                                                        (uint64_t)set->number);
}

static spx_status fetch(void *context, spx_record *record) {
    run *self = context;
    return self->job.fetch ? self->job.fetch(self, record)
           : self->plan    ? self->job.method->fetch(self->plan, SPX_FOREVER, record)
                           : SPX_OK;
}

static spx_status deliver(void *context, const frame_set *set, spx_record *record) {
    run *self = context;
    record->frame = &set->frames[0].image;
    record->stamp = self->source->camera ? &set->frames[0].stamp : NULL;
    count_frames(self, set);
    if (set->number < self->first_new_job) {
        self->lost_before++;
        return summary_take(self, record);
    }
    if (self->job.take)
        TRY(self->job.take(self, record));
    if (self->job.output_kind == OUTPUT_RECORDS)
        TRY(run_write(self, MAIN_TABLE, record));
    if (self->job.omits_records)
        show_record(self, record);
    self->report->written += !set->is_lost;
    TRY(summary_take(self, record));
    return save_progress(self, record);
}

static feed_report update_report(run *self) {
    const feed_report so_far = self->frames->report(self->frames);
    self->report->lost = MAX(self->lost_before + so_far.lost_sets, 0);
    self->report->skipped_frames = so_far.skipped_frames;
    self->report->seconds = seconds_now() - self->start;
    return so_far;
}

static void tick(void *context) {
    run *self = context;
    update_report(self);
    if (self->params.on_progress)
        self->params.on_progress(self->params.user, self->report);
}

static spx_status check_pass(const run *self, const feed_report *fed) {
    spx_run_report *report = self->report;
    schedule ended = self->schedule;
    ended.end = fed->end;
    report->total = report->resumed + report->written + report->lost;
    if (self->params.shard_count) /* its share may hold nothing that can be measured */
        return SPX_OK;
    if (report->written + report->resumed == 0 && fed->first_problem && *fed->first_problem)
        return FAIL(SPX_ERROR_INPUT, "no %s can be measured, because of %s",
                    self->job.method->job_name, fed->first_problem);
    if (report->total == 0)
        return FAIL(SPX_ERROR_INPUT,
                    "there are too few frames: the input ends after %lld; give more, or check "
                    "--frames",
                    (long long)MIN(fed->end, self->source->camera ? NO_END : self->source->next));
    if (ended.end > ended.first && ended.gap == 1 && ended.stride == 2 &&
        !is_needed(&ended, ended.end - 1))
        spx_log(SPX_LOG_WARNING, "the last frame, %lld, has no partner", (long long)ended.end - 1);
    return SPX_OK;
}

static spx_status measure_pass(run *self, bool *again) {
    const pipeline_spec spec = {
        .frames = self->frames,
        .partners = self->partners,
        .depth = depth_of(self),
        .is_prompt = is_prompt(self),
        .batch = self->batch,
        .stop = stop_of(&self->params),
        .submit = submit,
        .fetch = fetch,
        .deliver = deliver,
        .tick = tick,
        .user = self,
    };
    self->start = seconds_now();
    self->report->written = 0;
    const spx_status status = run_pipeline(&spec, &self->report->limiter);
    const feed_report fed = update_report(self);
    self->report->limiter = fed.limiter ? fed.limiter : self->report->limiter;
    TRY(status);
    TRY(check_pass(self, &fed));
    *again = false;
    return self->job.end_pass ? self->job.end_pass(self, again) : SPX_OK;
}

spx_status run_measure(run *self) {
    TRY(run_start(self));
    for (bool again = self->frames; again;) {
        TRY(measure_pass(self, &again));
        close_feeds(self);
        if (!again)
            break;
        spx_source *const sources[] = {self->source, self->other_source, self->second_source,
                                       self->other_second_source};
        for (int i = 0; i < LENGTH(sources); i++)
            if (sources[i])
                source_rewind(sources[i]);
        TRY(open_feeds(self));
    }
    return SPX_OK;
}

spx_status run_close(run *self, spx_status status) {
    KEEP_FIRST_FAILURE(status, (close_feeds(self), SPX_OK));
    status = finish_results(self, status);
    if (self->start > 0)
        self->report->seconds = seconds_now() - self->start;
    if (status == SPX_OK && self->params.shard_count && !is_summary_alone(self))
        status = save_receipt(self->params.output, &self->notes, self->report);
    status = summary_close(self, status);
    if (self->plan || self->job.release) /* the buffers are pinned for the plan's device */
        frame_pool_empty(&self->resources->pool);
    if (self->plan)
        self->job.method->destroy(self->plan);
    if (self->job.release)
        self->job.release(self);
    spx_source_close(&self->second_source);
    spx_source_close(&self->other_second_source);
    spx_source_close(&self->other_source);
    spx_source_close(&self->source);
    outputs_free(&self->outputs);
    notes_free(&self->notes);
    notes_free(&self->stored);
    return status;
}

void run_resources_free(run_resources *self) {
    frame_pool_empty(&self->pool);
    for (int i = 0; i < self->device_count; i++)
        spx_device_close(&self->devices[i]);
    inputs_free(&self->inputs);
}

spx_status start_report(spx_run_report *report) {
    REQUIRE(report);
    *report = (spx_run_report){.total = -1};
    return SPX_OK;
}

spx_status run_to_end(const run_job *job, const spx_run_params *params, spx_run_report *report) {
    run_resources resources = {0};
    run self;
    spx_status status = run_open(&self, job, params, &resources, report);
    if (status == SPX_OK)
        status = run_measure(&self);
    status = run_close(&self, status);
    KEEP_FIRST_FAILURE(status, (run_resources_free(&resources), SPX_OK));
    return status;
}
