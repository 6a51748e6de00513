#include "run/results.h"

#include "formats/checksum.h"
#include "run/checkpoint.h"
#include "run/provenance.h"
#include "run/summary.h"
#include "sink/notes_beside.h"

static const double SAVE_SECONDS = 1;

static bool is_file(const table_writer *table) {
    return strcmp(table->spec.path, "-") != 0;
}

void remove_earlier_files(run *self, bool keeps_output) {
    if (self->removes_earlier)
        outputs_remove_earlier(&self->outputs, keeps_output);
    self->removes_earlier = false;
}

spx_status run_write(run *self, int table, const spx_record *record) {
    table_writer *writer = &self->tables[table];
    if (is_file(writer))
        remove_earlier_files(self, table == MAIN_TABLE && !writer->format->is_numbered);
    self->owns_tables = true;
    TRY(table_write(writer, record));
    if (table == MAIN_TABLE && self->params.on_record)
        self->params.on_record(self->params.user, &writer->spec.plan, &writer->spec.units, record);
    return SPX_OK;
}

void show_record(run *self, const spx_record *record) {
    const sink_spec *spec = &self->tables[MAIN_TABLE].spec;
    if (self->job.has_vectors)
        add_tally(&self->tally,
                  tally_record(record, flag_column(spec->method), record_points(&spec->plan)));
    if (self->params.on_record)
        self->params.on_record(self->params.user, &spec->plan, &spec->units, record);
}

/* A later pass, or a resumed run that goes back, meets sets that are counted already. */
void count_frames(run *self, const frame_set *set) {
    if (set->number <= self->last_job)
        return;
    self->frames_checksum += checksum_of_set(set);
    self->last_job = set->number;
}

spx_status set_running_notes(run *self, bool is_over, bool is_complete) {
    const spx_run_report *report = self->report;
    notes *target = &self->notes;
    char checksum[CHECKSUM_TEXT_SIZE] = UNKNOWN_NOTE;
    if (self->checks_frames)
        checksum_text(self->frames_checksum, checksum);
    if (self->job.has_vectors)
        TRY(note_tally(is_over ? &self->tally : NULL, target));
    if (self->source) {
        TRY(notes_set_number(target, LAST_JOB_NOTE, self->last_job));
        TRY(notes_set(target, FRAMES_CHECKSUM_NOTE, checksum));
    }
    return note_counts(is_complete ? report : NULL, target);
}

spx_status save_running_notes(run *self) {
    for (table_writer *table = self->tables; table < self->tables + LENGTH(self->tables); table++) {
        TRY(table_flush(table));
        if (table->sink && is_file(table))
            TRY(table->format->update_notes(table->spec.path, &self->notes));
    }
    return SPX_OK;
}

static bool keeps_checkpoints(const run *self) {
    const table_writer *output = &self->tables[MAIN_TABLE];
    return self->job.output_kind == OUTPUT_RECORDS && output->spec.plan.state_size &&
           !self->source->camera && is_file(output);
}

/* The notes go first, so that a checkpoint is never ahead of the frames that they cover. */
spx_status save_progress(run *self, const spx_record *record) {
    if (self->source->camera || seconds_now() < self->next_save)
        return SPX_OK;
    const bool is_first = self->next_save == 0;
    self->next_save = seconds_now() + SAVE_SECONDS;
    if (is_first)
        return SPX_OK;
    TRY(set_running_notes(self, false, false));
    TRY(save_running_notes(self));
    return keeps_checkpoints(self) ? checkpoint_save(&self->tables[MAIN_TABLE].spec, record)
                                   : SPX_OK;
}

/* Notes that lie beside a file go ahead of it, as unfinished, so that it is never without them. */
static spx_status finish_job(run *self, bool is_complete) {
    const bool has_notes_beside = self->job.output_kind == OUTPUT_FILE;
    if (self->job.output_kind >= OUTPUT_FILE)
        remove_earlier_files(self, true);
    TRY(set_running_notes(self, false, is_complete && !has_notes_beside));
    if (has_notes_beside)
        TRY(save_notes_beside(self->params.output, &self->notes));
    return self->job.finish ? self->job.finish(self) : SPX_OK;
}

static spx_status close_tables(run *self, spx_status status) {
    table_writer *output = &self->tables[MAIN_TABLE];
    for (int i = 0; i < LENGTH(self->tables); i++)
        KEEP_FIRST_FAILURE(status, table_flush(&self->tables[i]));
    if (self->job.output_kind == OUTPUT_RECORDS)
        self->report->written = output->written;
    if (self->owns_tables || status == SPX_OK)
        KEEP_FIRST_FAILURE(status, set_running_notes(self, true, status == SPX_OK));
    for (table_writer *table = output; table < output + LENGTH(self->tables); table++) {
        const bool has_notes = self->owns_tables && (table->written || self->report->resumed) &&
                               table->sink && is_file(table);
        KEEP_FIRST_FAILURE(status, table_close(table));
        if (has_notes)
            KEEP_FIRST_FAILURE(status, table->format->update_notes(table->spec.path, &self->notes));
    }
    return status;
}

spx_status finish_results(run *self, spx_status status) {
    const run_job *job = &self->job;
    const bool has_records = self->report->written > 0 || job->reads_table;
    if (!self->is_finished && has_records && (status == SPX_OK || job->keeps_partial)) {
        const bool is_complete = status == SPX_OK;
        KEEP_FIRST_FAILURE(status, finish_job(self, is_complete));
    }
    const bool has_all = status == SPX_OK;
    KEEP_FIRST_FAILURE(status, summary_finish(self, has_all));
    status = close_tables(self, status);
    if (status == SPX_OK && job->output_kind == OUTPUT_FILE && has_records)
        status = save_notes_beside(self->params.output, &self->notes);
    if (status == SPX_OK && keeps_checkpoints(self))
        checkpoint_remove(&self->tables[MAIN_TABLE].spec);
    if (status != SPX_OK && job->output_kind != OUTPUT_RECORDS && !job->keeps_partial)
        self->report->written = 0;
    if (job->has_vectors)
        report_tally(&self->tally, self->report);
    return status;
}
