#include "run/summary.h"

#include <unistd.h>

#include "run/results.h"
#include "run/shard.h"
#include "run/summary_file.h"

/* Large sums are saved less often, so that it takes a hundredth of the run's time. */
static const double LEAST_SAVE_SECONDS = 1, SAVE_SHARE = 0.01;

static bool has_file(const summary *own) {
    return *own->path && strcmp(own->path, "-") != 0;
}

static bool can_be_resumed(const run *self) {
    return has_file(self->job.summary) && !self->source->camera;
}

bool is_summary_alone(const run *self) {
    return self->job.summary && *self->job.summary->path && self->job.summary->table == MAIN_TABLE;
}

spx_status summary_open(run *self, int64_t origin) {
    summary *own = self->job.summary;
    if (!own)
        return SPX_OK;
    own->origin = origin;
    own->first = self->schedule.first / self->schedule.stride;
    own->last_job = -1;
    char name[PATH_MAX];
    if (has_file(own) && !self->params.force && !self->params.resume &&
        access(name_summary_file(own->path, name), F_OK) == 0)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "%s holds the work of an earlier run; go on with --resume, or start again "
                    "with --force",
                    name);
    return SPX_OK;
}

/* The tables' notes go first, so that the sums are never ahead of the frames that they cover. */
static spx_status save_sums(run *self) {
    summary *own = self->job.summary;
    const double start = seconds_now();
    remove_earlier_files(self, false);
    TRY(set_running_notes(self, false, false));
    TRY(save_running_notes(self));
    TRY(set_running_notes(self, true, false));
    TRY(save_summary_file(own, &self->tables[MAIN_TABLE].spec));
    own->next_save = seconds_now() + MAX(LEAST_SAVE_SECONDS, (seconds_now() - start) / SAVE_SHARE);
    return set_running_notes(self, false, false);
}

spx_status summary_take(run *self, const spx_record *record) {
    summary *own = self->job.summary;
    if (!own || own->is_complete || (int64_t)record->tag <= own->last_job)
        return SPX_OK;
    if (!own->sums)
        TRY(own->kind->create(own->settings, &self->tables[MAIN_TABLE].spec, own->origin,
                              own->first, &own->sums));
    own->kind->add(own->sums, record);
    own->jobs++;
    own->last_job = (int64_t)record->tag;
    if (own->next_save == 0)
        own->next_save = seconds_now() + LEAST_SAVE_SECONDS;
    return can_be_resumed(self) && seconds_now() > own->next_save ? save_sums(self) : SPX_OK;
}

void summary_forget(run *self) {
    summary *own = self->job.summary;
    if (own->sums)
        own->kind->destroy(own->sums);
    own->sums = NULL;
    own->jobs = 0;
    own->last_job = -1;
}

spx_status summary_recall(run *self, notes *stored) {
    summary *own = self->job.summary;
    stored_spec spec;
    const spx_status status = has_file(own) ? load_summary_file(own, &spec, stored) : SPX_EMPTY;
    if (status == SPX_OK)
        return SPX_OK;
    if (status == SPX_ERROR_INPUT)
        spx_log(SPX_LOG_WARNING, "%s, so the %s start again", spx_last_error(), own->kind->name);
    summary_forget(self);
    return status == SPX_ERROR_INPUT ? SPX_EMPTY : status;
}

spx_status summary_finish(run *self, bool is_complete) {
    summary *own = self->job.summary;
    const bool has_started = self->start > 0; /* or else the sums may have been refused */
    if (!own || own->jobs == 0 || !has_started)
        return SPX_OK;
    if (can_be_resumed(self) && (!is_complete || self->params.shard_count))
        TRY(save_sums(self));
    sink_spec spec = self->tables[MAIN_TABLE].spec;
    const spx_record *record;
    TRY(own->kind->conclude(own->sums, &spec, &record));
    if (own->on_record)
        own->on_record(self->params.user, &spec.plan, &spec.units, record);
    if (!*own->path)
        return SPX_OK;
    table_writer *table = &self->tables[own->table];
    spec.path = own->path;
    table->spec = spec;
    table->tally = NULL;
    if (has_file(own))
        remove_earlier_files(self, false);
    self->owns_tables = true;
    TRY(set_running_notes(self, false, false));
    return table_write(table, record);
}

static spx_status leave_receipt(const run *self) {
    const summary *own = self->job.summary;
    notes described = self->notes; /* it borrows its texts */
    if (described.count == MOST_NOTES)
        return FAIL(SPX_ERROR_INPUT, "there are over %d settings", MOST_NOTES);
    described.entries[described.count++] =
        (note){(char *)SUMMARY_NOTE, (char *)own->kind->name, NOTE_BINDING};
    return save_receipt(own->path, &described, self->report);
}

spx_status summary_close(run *self, spx_status status) {
    const summary *own = self->job.summary;
    if (!own)
        return status;
    summary_forget(self);
    if (status != SPX_OK || !has_file(own))
        return status;
    if (self->params.shard_count)
        return leave_receipt(self);
    unlink(name_summary_file(own->path, (char[PATH_MAX]){0}));
    return SPX_OK;
}
