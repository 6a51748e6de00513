/* One run of a method over a recording: what is opened, in what order, and what it amounts to.
 * The output is touched only when its first record is ready, so bad input loses nothing. */
#include "run/run.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "run/checkpoint.h"
#include "run/live.h"
#include "run/options.h"
#include "run/outputs.h"
#include "run/provenance.h"
#include "run/shard.h"

enum { MOST_DEVICES = 16 };
static const double CHECKPOINT_SECONDS = 1;

typedef struct run {
    spx_run_params params;
    const void *method_params;
    spx_run_report *report;
    spx_source *source;
    camera *camera; /* or NULL */
    spx_camera_params camera_params;
    schedule schedule;
    spx_device *devices[MOST_DEVICES];
    int device_count;
    char device_names[MOST_DEVICES * (DEVICE_NAME_SIZE + 2)];
    void *plan;
    spx_method with_columns; /* the method, if its plan adds to them */
    notes notes;
    flow_tally tally;
    sink_spec spec;
    const run_target *target;
    const sink_format *format;
    void *sink;
    int64_t lost_before;   /* by the run that this one resumes */
    int64_t first_new_job; /* the output holds those before it */
    bool keeps_checkpoints;
    double start, checkpoint_time;
} run;

/* Several selectors stand between commas. */
static spx_status open_devices(run *self) {
    char list[sizeof self->params.device], *rest = list;
    snprintf(list, sizeof list, "%s", self->params.device);
    while (rest) {
        if (self->device_count == MOST_DEVICES)
            return FAIL(SPX_ERROR_ARGUMENT, "at most %d devices can share a run", MOST_DEVICES);
        const char *selector = strsep(&rest, self->spec.method->create_shared ? "," : "");
        spx_device **device = &self->devices[self->device_count++];
        TRY(spx_device_open(*selector ? selector : NULL, device));
        TRY(spx_device_set_threads(*device, self->params.threads));
    }
    return SPX_OK;
}

static void name_devices(run *self) {
    char *end = self->device_names;
    for (int i = 0; i < self->device_count; i++) {
        end = stpcpy(end, i ? ", " : "");
        name_device(i ? self->devices[i] : self->spec.plan.device, end);
        end += strlen(end);
    }
}

static spx_status show_first_frame(run *self) {
    if (self->camera)
        return show_camera_frame(self->camera, self->devices[0], &self->params,
                                 &self->camera_params);
    spx_image frame;
    TRY(source_seek(self->source, self->schedule.first));
    const spx_status status = source_peek(self->source, self->schedule.end, &frame);
    if (status == SPX_EMPTY || status == SPX_ERROR_INPUT)
        return FAIL(SPX_ERROR_INPUT, "there is no frame to start from: %s", spx_last_error());
    TRY(status);
    return self->params.on_first_frame(self->params.user, &frame);
}

static spx_status make_plan(run *self) {
    const spx_method *method = self->spec.method;
    const frame_shape shape = self->source->files.shape;
    TRY(open_devices(self));
    if (self->params.on_first_frame)
        TRY(show_first_frame(self));
    TRY(self->device_count > 1
            ? method->create_shared(self->devices, self->device_count, shape.width, shape.height,
                                    shape.type, self->method_params, &self->plan, &self->spec.plan)
            : method->create(self->devices[0], shape.width, shape.height, shape.type,
                             self->method_params, &self->plan, &self->spec.plan));
    if (self->spec.plan.columns) {
        self->with_columns = *method;
        self->with_columns.columns = self->spec.plan.columns;
        self->spec.method = &self->with_columns;
    }
    name_devices(self);
    if (!self->target->is_repeated)
        spx_log(SPX_LOG_INFO, "measuring on %s", self->device_names);
    return SPX_OK;
}

/* Winds the schedule back to where the plan's memory is known. Jobs that the output holds are then
 * measured again, and count as lost until they are. */
static void go_back_to_checkpoint(run *self, int64_t first_job, int64_t last_job) {
    schedule *plan = &self->schedule;
    if (!self->spec.plan.state_size || jobs_before(plan, plan->end) == 0)
        return;
    const int64_t known = checkpoint_restore(&self->spec, last_job, self->plan);
    const int64_t repeated = last_job - MAX(known, first_job - 1);
    plan->first -= repeated * plan->stride;
    self->lost_before -= repeated;
    self->first_new_job = last_job + 1;
}

/* Opens the output, and moves the schedule past what it holds. */
static spx_status continue_output(run *self, notes *stored) {
    const spx_status status = self->format->read_notes(self->spec.path, stored);
    if (status != SPX_OK)
        return status == SPX_EMPTY ? SPX_OK : status;
    TRY(check_resumable(&self->notes, stored));
    sink_contents contents = {0};
    if (self->format->reopen)
        TRY(self->format->reopen(&self->spec, &contents, &self->sink));
    if (contents.records == 0)
        return SPX_OK;
    schedule *plan = &self->schedule;
    const int64_t first_job = plan->first / plan->stride;
    const int64_t passed = contents.last_job + 1 - first_job;
    plan->first += MAX(passed, 0) * plan->stride;
    self->report->resumed = contents.records;
    self->lost_before = passed - contents.records;
    spx_log(SPX_LOG_INFO, "resuming after %s %lld", self->spec.method->job_name,
            (long long)contents.last_job);
    if (self->lost_before > 0)
        spx_log(SPX_LOG_WARNING, "%s lacks %lld earlier %ss, whose frames were skipped",
                self->spec.path, (long long)self->lost_before, self->spec.method->job_name);
    if (passed > 0)
        go_back_to_checkpoint(self, first_job, contents.last_job);
    return SPX_OK;
}

static spx_status resume(run *self) {
    notes stored = {0};
    const spx_status status = continue_output(self, &stored);
    notes_free(&stored);
    return status == SPX_OK ? status : cannot_resume(status, self->spec.path);
}

static spx_status deliver(void *context, const spx_record *record) {
    run *self = context;
    if ((int64_t)record->tag < self->first_new_job) {
        self->lost_before++;
        return SPX_OK;
    }
    if (!self->sink && self->format->write)
        TRY(self->format->create(&self->spec, &self->sink));
    if (self->format->write)
        TRY(self->format->write(self->sink, record));
    self->report->written++;
    if (self->spec.tally)
        tally_record(self->spec.tally, record, record_points(&self->spec.plan));
    if (self->keeps_checkpoints && seconds_now() > self->checkpoint_time) {
        TRY(checkpoint_save(&self->spec, record));
        self->checkpoint_time = seconds_now() + CHECKPOINT_SECONDS;
    }
    if (self->params.on_record)
        self->params.on_record(self->params.user, &self->spec.plan, &self->spec.units, record);
    return SPX_OK;
}

static void update_report(run *self, int64_t lost_jobs, int64_t skipped_frames) {
    self->report->lost = MAX(self->lost_before + lost_jobs, 0);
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
    if (self->params.shard_count) /* its share may hold nothing that can be measured */
        return SPX_OK;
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
    self->checkpoint_time = self->start + CHECKPOINT_SECONDS;
    TRY(source_seek(self->source, self->camera ? 0 : self->schedule.first));
    if (!self->camera && self->source->next < self->schedule.first)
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
    const spx_status status = self->camera
                                  ? run_live(&spec, self->camera, &self->camera_params, &outcome)
                                  : run_pipeline(&spec, &outcome);
    update_report(self, outcome.lost_jobs, outcome.skipped_frames);
    self->report->limiter = outcome.limiter;
    if (status == SPX_OK && self->keeps_checkpoints)
        checkpoint_remove(&self->spec);
    return status == SPX_OK ? conclude(self, &outcome) : status;
}

static spx_status open_input(run *self) {
    const spx_run_params *params = &self->params;
    const stop_check stop = {params->should_stop, params->user};
    if (params->input_count != 1 || !is_camera_name(params->inputs[0]))
        return source_open(params->inputs, params->input_count, stop, &self->source);
    if (self->target->format)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "this is made from saved frames, and %s is a camera; record them first",
                    params->inputs[0]);
    if (params->resume)
        return FAIL(SPX_ERROR_ARGUMENT, "a camera's run cannot be resumed; write to a new file");
    self->camera_params = params->camera ? *params->camera : spx_camera_defaults();
    TRY(spx_options_check(spx_camera_options(), &self->camera_params));
    TRY(camera_open(params->inputs[0], &self->camera_params, self->spec.method->name,
                    &self->camera));
    spx_log(SPX_LOG_INFO, "taking frames from %s", camera_description(self->camera));
    self->spec.is_stamped = true;
    self->source = calloc(1, sizeof *self->source);
    if (!self->source)
        return OUT_OF_MEMORY();
    self->source->stop = stop;
    return catalogue_of_camera(&self->source->files, params->inputs[0], camera_shape(self->camera));
}

static spx_status check_shardable(const run *self) {
    if (self->target->format && !self->target->takes_shards)
        return refuse_shards("this is made from all the frames together");
    if (!self->target->format && !has_extension(self->params.output, "csv nc"))
        return refuse_shards("only .csv and .nc files can be merged");
    return check_rereadable(&self->params, "each shard");
}

/* After the plan is made, since that may look at the first frame of the whole recording. */
static spx_status begin_shard(run *self) {
    if (self->spec.plan.state_size)
        return refuse_shards("each frame depends on those before it, unless there is --no-follow "
                             "and no --reference");
    TRY(narrow_to_shard(&self->params, &self->schedule));
    self->report->total = jobs_before(&self->schedule, self->schedule.end);
    return SPX_OK;
}

static spx_status finish(const run *self, spx_status measured) {
    const run_target *target = self->target;
    const bool was_stopped = measured == SPX_INTERRUPTED && self->report->written > 0;
    if (target->finish && (measured == SPX_OK || (was_stopped && target->finishes_when_stopped)))
        TRY(target->finish(&self->spec));
    return was_stopped ? FAIL(measured, "stopped") : measured;
}

/* With a mask for each frame, alternate pairs would each get the wrong one. */
static void warn_of_spare_masks(const run *self) {
    schedule whole = self->schedule;
    whole.first = 0;
    const int64_t pairs = jobs_before(&whole, spx_source_length(self->source));
    if (pairs > 0 && self->target->masks > pairs + 1)
        spx_log(SPX_LOG_WARNING,
                "there are %lld masks for %lld pairs, and pair N takes mask N; give one for each "
                "pair, not each frame",
                (long long)self->target->masks, (long long)pairs);
}

static spx_status open_and_measure(run *self) {
    spx_run_params *params = &self->params;
    const spx_method *method = self->spec.method;
    TRY(method->check(self->method_params));
    if (!self->format)
        TRY(sink_format_of(params->output, method, &self->format));
    if (params->shard_count)
        TRY(check_shardable(self));
    TRY(open_input(self));
    TRY(check_outputs(params, self->format, &self->source->files,
                      params->force || (params->resume && self->format->read_notes)));
    TRY(make_schedule(self->source, method->frames_per_job, params, &self->schedule));
    params->pairs = self->schedule.pairs;
    if (method->frames_per_job == 2 && !self->target->is_repeated) {
        announce_pairs(self->source, &self->schedule);
        warn_of_spare_masks(self);
    }
    if (self->schedule.end != NO_END)
        self->report->total = jobs_before(&self->schedule, self->schedule.end);
    if (self->target->survey && !self->target->is_repeated)
        TRY(self->target->survey(self->target->owner, self->source, &self->schedule));
    TRY(make_plan(self));
    if (params->shard_count)
        TRY(begin_shard(self));
    self->spec.frame_height = self->source->files.shape.height;
    self->spec.is_single = self->report->total == 1;
    self->spec.stored_pixel_size = spx_source_pixel_size(self->source);
    self->spec.units = units_of(params, self->schedule.gap);
    if (self->spec.plan.height_unit)
        snprintf(self->spec.units.names[SPX_HEIGHT], sizeof *self->spec.units.names, "%s",
                 self->spec.plan.height_unit);
    self->keeps_checkpoints = self->spec.plan.state_size && !self->target->format &&
                              !self->camera && strcmp(params->output, "-") != 0;
    TRY(describe_run(&self->spec, self->method_params, params, self->device_names,
                     &self->source->files, &self->notes));
    TRY(note_shard(params, &self->notes));
    if (self->camera) {
        TRY(notes_add(&self->notes, "camera", camera_description(self->camera), NOTE_IGNORED));
        TRY(note_options(spx_camera_options(), &self->camera_params, &self->notes));
    }
    if (params->resume && self->format->read_notes && access(params->output, F_OK) == 0)
        TRY(resume(self));
    if (params->shard_count)
        withdraw_receipt(params->output);
    return finish(self, measure(self));
}

spx_status run_into(const run_target *target, const spx_method *method, const void *method_params,
                    const spx_run_params *params, spx_run_report *report) {
    REQUIRE(method && method_params && report);
    *report = (spx_run_report){.total = -1};
    TRY(check_run_params(params));
    run self = {.params = *params,
                .method_params = method_params,
                .report = report,
                .format = target->format,
                .target = target};
    self.spec = (sink_spec){.path = params->output,
                            .method = method,
                            .notes = &self.notes,
                            .tally = target->tallies ? &self.tally : NULL,
                            .owner = target->owner,
                            .may_replace = params->force};
    spx_status status = open_and_measure(&self);
    report_tally(&self.tally, report);

    char message[2 * PATH_MAX];
    snprintf(message, sizeof message, "%s", spx_last_error());
    spx_status closed = self.sink && self.format->close ? self.format->close(self.sink) : SPX_OK;
    if (status == SPX_OK && closed == SPX_OK && params->shard_count)
        closed = save_receipt(params->output, &self.notes, report);
    if (status == SPX_OK)
        snprintf(message, sizeof message, "%s", spx_last_error());
    status = status == SPX_OK ? closed : status;
    if (self.plan)
        method->destroy(self.plan);
    for (int i = 0; i < self.device_count; i++)
        spx_device_close(&self.devices[i]);
    camera_close(self.camera);
    spx_source_close(&self.source);
    notes_free(&self.notes);
    return status == SPX_OK ? status : FAIL(status, "%s", message);
}

spx_status spx_run(const spx_method *method, const void *method_params,
                   const spx_run_params *params, spx_run_report *report) {
    if (method == spx_piv_method() && method_params)
        return spx_run_piv(method_params, &(spx_piv_job){0}, params, report);
    return run_into(&(run_target){0}, method, method_params, params, report);
}
