#include "run/resume.h"

#include "run/checkpoint.h"
#include "run/provenance.h"
#include "run/results.h"
#include "run/shard.h"
#include "run/summary.h"
#include "sink/netcdf_file.h"
#include "sink/notes_beside.h"

static size_t count_numbered(const output_list *outputs) {
    size_t count = 0;
    for (size_t i = 0; i < outputs->count; i++)
        count += outputs->files[i].is_numbered;
    return count;
}

static spx_status read_stored_notes(run *self) {
    const sink_format *format = self->tables[MAIN_TABLE].format;
    return (format ? format->read_notes
            : self->job.output_kind == OUTPUT_NETCDF_FILE
                ? netcdf_read_notes
                : read_notes_beside)(self->params.output, &self->stored);
}

static bool have_same_note(const run *self, const char *name) {
    const char *now = notes_find(&self->notes, name), *then = notes_find(&self->stored, name);
    return now && then && strcmp(now, then) == 0;
}

static void warn_of_differences(const run *self) {
    for (const note *now = self->notes.entries; now < self->notes.entries + self->notes.count;
         now++) {
        const char *then = notes_find(&self->stored, now->name);
        if (now->weight == NOTE_WARNED && !have_same_note(self, now->name))
            spx_log(SPX_LOG_WARNING,
                    "resuming with %s %s, not %s, so results may differ from an unbroken run's",
                    now->name, now->text, then ? then : "unknown");
    }
}

static spx_status add_up_frames(const run *self, const feed_spec *spec, uint64_t *checksum) {
    const stop_check stop = stop_of(&self->params);
    feed *frames = NULL;
    frame_set set;
    spx_status status = feed_open(spec, &frames);
    while (status == SPX_OK && (status = frames->next(frames, &set)) == SPX_OK) {
        *checksum += checksum_of_set(&set);
        frames->release(frames, &set);
        if (stop_wanted(&stop))
            status = FAIL(SPX_INTERRUPTED, "stopped");
    }
    KEEP_FIRST_FAILURE(status, (feed_close(&frames), SPX_OK));
    return status == SPX_EMPTY ? SPX_OK : status;
}

/* Files that have their old dates are taken to be the same. Others may only have been copied, so
 * the frames that the output covers are read again. */
static spx_status check_frames(const run *self) {
    const int64_t last_job = notes_number(&self->stored, LAST_JOB_NOTE);
    uint64_t then, now = 0;
    if (!self->checks_frames || have_same_note(self, DATES_NOTE) || last_job < 0 ||
        !read_frames_checksum(&self->stored, &then))
        return SPX_OK;
    spx_log(SPX_LOG_INFO, "%s has a new date, so its frames are compared with what was measured",
            self->params.inputs[0]);
    frame_pool pool = {0};
    feed_spec spec = {NULL, self->schedule, NULL, &pool, 1, self->params.threads, true};
    schedule *plan = &spec.schedule;
    const int64_t jobs = last_job + 1 - plan->first / plan->stride;
    plan->end = MIN(plan->end, plan->first + (jobs - 1) * plan->stride + plan->gap + 1);
    spx_status status = source_open_again(self->source, &spec.source);
    if (status == SPX_OK && self->other_source)
        status = source_open_again(self->other_source, &spec.other_source);
    if (status == SPX_OK)
        status = add_up_frames(self, &spec, &now);
    spx_source_close(&spec.other_source);
    spx_source_close(&spec.source);
    frame_pool_empty(&pool);
    TRY(status);
    return now == then ? SPX_OK
                       : FAIL(SPX_ERROR_ARGUMENT, "frames of %s%s have changed since it was made",
                              self->params.inputs[0],
                              self->params.input_count > 1 ? " or a later input" : "");
}

static spx_status start_again(run *self, const char *reason) {
    spx_log(SPX_LOG_WARNING, "starting %s again, because %s", self->params.output, reason);
    self->removes_earlier = true;
    self->tally = (flow_tally){0};
    return table_close(&self->tables[MAIN_TABLE]);
}

static bool has_earlier_defaults(const run *self) {
    const char *version = notes_find(&self->stored, VERSION_NOTE);
    return self->job.results_since &&
           (!version || strverscmp(version, self->job.results_since) < 0);
}

/* Notes from before there were counts were written only at a run's end. */
static bool say_complete(const char *path, const notes *stored) {
    return (!notes_find(stored, JOBS_NOTE) || notes_number(stored, JOBS_NOTE) >= 0) &&
           fit_of_notes(path, stored) == NOTES_FIT;
}

typedef enum side_state { SIDE_MISSING, SIDE_FOREIGN, SIDE_UNFINISHED, SIDE_COMPLETE } side_state;

/* A table has notes of its own. The output's notes name the other files that were written with it,
 * unless they are from before they did so. */
static side_state state_of_side_output(const run *self, const output_file *file) {
    if (!output_exists(file))
        return SIDE_MISSING;
    if (!file->format) {
        char name[64];
        const bool is_unrecorded = self->stored.count && !notes_find(&self->stored, JOBS_NOTE);
        const bool is_plot_of_records = self->job.output_kind == OUTPUT_RECORDS;
        return have_same_note(self, name_path_note(file, name)) ? SIDE_COMPLETE
               : is_unrecorded && is_plot_of_records            ? SIDE_COMPLETE
                                                                : SIDE_FOREIGN;
    }
    notes own = {0};
    const spx_status status = file->format->read_notes(file->path, &own);
    const bool is_grown =
        self->job.redoes_grown_input && has_input_grown(&self->source->files, &own);
    const side_state state =
        status == SPX_EMPTY ? SIDE_UNFINISHED
        : status != SPX_OK || fit_of_notes(file->path, &own) == NOTES_OF_ANOTHER ||
                check_same_notes(&self->notes, &own, is_grown ? FINGERPRINTS_NOTE : NULL) != SPX_OK
            ? SIDE_FOREIGN
        : say_complete(file->path, &own) && !is_grown ? SIDE_COMPLETE
                                                      : SIDE_UNFINISHED;
    notes_free(&own);
    return state;
}

static bool is_side_complete(const run *self, const char *path) {
    for (size_t i = 1; i < self->outputs.count; i++)
        if (strcmp(self->outputs.files[i].path, path) == 0)
            return state_of_side_output(self, &self->outputs.files[i]) == SIDE_COMPLETE;
    return false;
}

/* Winds the schedule back to where both the frames' checksum and the plan's memory are known. Jobs
 * that the output holds are then measured again, and count as lost until they are. */
static void go_back(run *self, int64_t first_job, int64_t last_job) {
    const sink_spec *spec = &self->tables[MAIN_TABLE].spec;
    schedule *plan = &self->schedule;
    int64_t known = self->checks_frames ? MIN(self->last_job, last_job) : last_job;
    if (spec->plan.state_size && (known < last_job || jobs_before(plan, plan->end) > 0))
        known = checkpoint_restore(spec, known, self->plan);
    if (self->job.summary && !self->job.summary->is_complete)
        known = MIN(known, self->job.summary->last_job);
    const int64_t repeated = last_job - MAX(known, first_job - 1);
    plan->first -= repeated * plan->stride;
    self->lost_before -= repeated;
    self->first_new_job = last_job + 1;
}

static void pass_over(run *self, const sink_contents *contents) {
    const char *job_name = self->job.method->job_name;
    schedule *plan = &self->schedule;
    const int64_t first_job = plan->first / plan->stride;
    const int64_t passed = contents->last_job + 1 - first_job;
    plan->first += MAX(passed, 0) * plan->stride;
    self->report->resumed = contents->records;
    self->lost_before = passed - contents->records;
    self->checks_frames =
        read_frames_checksum(&self->stored, &self->frames_checksum) && self->checks_frames;
    self->last_job = notes_number(&self->stored, LAST_JOB_NOTE);
    self->removes_earlier = false;
    self->owns_tables = true;
    warn_of_differences(self);
    spx_log(SPX_LOG_INFO, "resuming after %s %lld", job_name, (long long)contents->last_job);
    if (self->lost_before > 0)
        spx_log(SPX_LOG_WARNING, "%s lacks %lld earlier %ss, whose frames were skipped",
                self->params.output, (long long)self->lost_before, job_name);
    if (passed > 0)
        go_back(self, first_job, contents->last_job);
}

static bool is_same_note(const notes *first, const notes *second, const char *name) {
    const char *one = notes_find(first, name), *other = notes_find(second, name);
    return one && other ? strcmp(one, other) == 0 : one == other;
}

/* The sums must be of frames that have their old dates, or that the output has vouched for. Without
 * them, the records that the output holds are measured again. */
static spx_status recall_side_summary(run *self) {
    const summary *own = self->job.summary;
    if (!own || own->is_complete)
        return SPX_OK;
    notes of_sums = {0};
    const spx_status status = summary_recall(self, &of_sums);
    const bool has_same_frames = is_same_note(&self->notes, &of_sums, DATES_NOTE) ||
                                 (is_same_note(&self->stored, &of_sums, DATES_NOTE) &&
                                  own->last_job <= notes_number(&self->stored, LAST_JOB_NOTE));
    if (!has_same_frames || check_same_notes(&self->notes, &of_sums, NULL) != SPX_OK)
        summary_forget(self);
    notes_free(&of_sums);
    if (!own->sums)
        spx_log(SPX_LOG_INFO, "the %s have no saved sums, so every %s is measured again for them",
                own->kind->name, self->job.method->job_name);
    return status == SPX_EMPTY ? SPX_OK : status;
}

/* The notes of the sums stand in for those of a table that may not have been written. */
static spx_status continue_summary(run *self) {
    const summary *own = self->job.summary;
    notes_free(&self->stored);
    const spx_status status = summary_recall(self, &self->stored);
    if (status != SPX_OK)
        return status == SPX_EMPTY ? SPX_OK : status;
    TRY(check_same_notes(&self->notes, &self->stored, NULL));
    TRY(check_frames(self));
    add_noted_tally(&self->tally, &self->stored);
    pass_over(self, &(sink_contents){own->jobs, own->last_job});
    return SPX_OK;
}

static spx_status go_on_after(run *self, const sink_contents *contents) {
    table_writer *output = &self->tables[MAIN_TABLE];
    if (self->job.summary)
        self->job.summary->is_complete = is_side_complete(self, self->job.summary->path);
    TRY(recall_side_summary(self));
    pass_over(self, contents);
    TRY(output->format->cut_back(output->sink));
    TRY(set_running_notes(self, false, false));
    return save_running_notes(self);
}

static spx_status refuse_stale_notes(const run *self) {
    return FAIL(SPX_ERROR_ARGUMENT, "it is not the file that %s%s was written for",
                self->params.output, NOTES_ENDING);
}

static spx_status continue_records(run *self) {
    table_writer *output = &self->tables[MAIN_TABLE];
    const schedule *plan = &self->schedule;
    sink_contents contents = {.tally = output->tally};
    TRY(output->format->scan(&output->spec, &contents, &output->sink));
    const notes_fit fit = fit_of_notes(output->spec.path, &self->stored);
    if (fit == NOTES_OF_ANOTHER)
        return refuse_stale_notes(self);
    if (contents.records == 0)
        return table_close(output);
    if (fit == NOTES_UNPROVEN)
        return start_again(self, "too little of it is left to know it by");
    const bool has_more =
        contents.last_job + 1 - plan->first / plan->stride < jobs_before(plan, plan->end);
    if (has_more && has_earlier_defaults(self))
        return plan->end == NO_END
                   ? FAIL(
                         SPX_ERROR_ARGUMENT,
                         "it is from a version before %s, whose results differ, and the input does "
                         "not say whether it is complete",
                         self->job.results_since)
                   : start_again(self, "it is unfinished, and from a version whose results differ");
    if (self->checks_frames && !have_same_note(self, DATES_NOTE) &&
        read_frames_checksum(&self->stored, &(uint64_t){0}) &&
        contents.last_job > notes_number(&self->stored, LAST_JOB_NOTE))
        return start_again(self,
                           "the input has a new date, and its last frames cannot be compared");
    return go_on_after(self, &contents);
}

/* Old notes do not name the side outputs. There it is enough that they exist, since nothing is then
 * written. */
static bool are_sides_complete(const run *self) {
    const bool names_them = notes_find(&self->stored, JOBS_NOTE);
    for (size_t i = 1; i < self->outputs.count && !self->outputs.files[i].is_numbered; i++) {
        const output_file *file = &self->outputs.files[i];
        const side_state state = state_of_side_output(self, file);
        if (state != SIDE_COMPLETE && (names_them || file->format || state == SIDE_MISSING))
            return false;
    }
    return true;
}

static spx_status refuse_foreign_sides(const run *self) {
    for (size_t i = 1; i < self->outputs.count && !self->outputs.files[i].is_numbered; i++)
        if (state_of_side_output(self, &self->outputs.files[i]) == SIDE_FOREIGN)
            return FAIL(SPX_ERROR_ARGUMENT,
                        "%s exists, and is not from an earlier try of this run; replace it with "
                        "--force, or choose another name",
                        self->outputs.files[i].path);
    return SPX_OK;
}

/* For an output that cannot be continued: it is complete, or it is made again. */
static spx_status accept_whole(run *self) {
    const notes *stored = &self->stored;
    const int64_t jobs = notes_number(stored, JOBS_NOTE);
    if (jobs >= 0 && fit_of_notes(self->params.output, stored) == NOTES_OF_ANOTHER)
        return refuse_stale_notes(self);
    const bool is_there =
        output_exists(self->outputs.files) || (int64_t)count_numbered(&self->outputs) == jobs;
    self->is_finished = is_there && !self->job.is_always_redone &&
                        say_complete(self->params.output, stored) && are_sides_complete(self);
    if (!self->is_finished)
        return SPX_OK;
    spx_run_report *report = self->report;
    report->resumed = jobs < 0 ? MAX(report->total, 1) : jobs;
    report->lost = MAX(notes_number(stored, "lost_jobs"), 0);
    report->skipped_frames = MAX(notes_number(stored, "skipped_frames"), 0);
    report->total = report->resumed + report->lost;
    add_noted_tally(&self->tally, stored);
    return SPX_OK;
}

/* Leaves `stored` empty unless it is of this run. Notes without their output still name the side
 * outputs of a run that did not get as far. */
static spx_status check_origin(run *self, bool exists, bool *is_grown) {
    spx_status status = read_stored_notes(self);
    *is_grown = status == SPX_OK && self->job.redoes_grown_input &&
                has_input_grown(&self->source->files, &self->stored);
    if (status == SPX_OK)
        status =
            check_same_notes(&self->notes, &self->stored, *is_grown ? FINGERPRINTS_NOTE : NULL);
    if (status != SPX_OK)
        notes_free(&self->stored);
    if (!exists || status == SPX_EMPTY)
        return SPX_OK;
    TRY(status);
    if (self->params.shard_count)
        TRY(check_undamaged(self->params.output));
    return *is_grown ? SPX_OK : check_frames(self);
}

static spx_status cannot_resume(const run *self, spx_status status) {
    return status == SPX_OK || status == SPX_INTERRUPTED
               ? status
               : FAIL(status == SPX_ERROR_INPUT ? SPX_ERROR_ARGUMENT : status,
                      "cannot resume %s: %s; to start again, use --force without --resume",
                      self->params.output, spx_last_error());
}

spx_status resume_run(run *self) {
    const sink_format *format = self->tables[MAIN_TABLE].format;
    const bool can_continue = self->job.output_kind == OUTPUT_RECORDS && format->scan;
    const bool exists = output_exists(self->outputs.files) || count_numbered(&self->outputs);
    bool is_grown;
    TRY(cannot_resume(self, check_origin(self, exists, &is_grown)));
    const bool has_earlier = exists && self->stored.count;
    if (has_earlier && is_grown)
        TRY(start_again(self, "its input has grown"));
    else if (has_earlier && !can_continue)
        TRY(cannot_resume(self, accept_whole(self)));
    if (!self->is_finished && !self->params.force)
        TRY(refuse_foreign_sides(self));
    if (!self->is_finished && is_summary_alone(self))
        return cannot_resume(self, continue_summary(self));
    return has_earlier && can_continue ? cannot_resume(self, continue_records(self)) : SPX_OK;
}
