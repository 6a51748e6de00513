#include "run/merge.h"
#include "run/provenance.h"
#include "run/shard.h"
#include "run/summary_file.h"
#include "sink/table_writer.h"

/* The receipts vouch for the tables, so the sums must have the same notes as the table has. */
static spx_status check_fit(const char *path, const summary_kind *kind, const notes *of_sums) {
    const sink_format *format;
    notes of_table = {0};
    TRY(sink_format_of(path, kind->formats, &format));
    spx_status status = format->read_notes(path, &of_table);
    for (int i = 0; i < of_sums->count && status == SPX_OK; i++) {
        const note *own = &of_sums->entries[i];
        const char *other = notes_find(&of_table, own->name);
        if (!(other && strcmp(other, own->text) == 0) && strcmp(own->text, UNKNOWN_NOTE) != 0 &&
            strcmp(own->name, "axis_convention") != 0)
            status = FAIL(SPX_ERROR_INPUT, "%s is not from the run that wrote %s",
                          name_summary_file(path, (char[PATH_MAX]){0}), path);
    }
    notes_free(&of_table);
    return status;
}

/* `first` gets the notes of the first shard's sums. */
static spx_status add_shard(summary *whole, const char *path, stored_spec *spec, notes *first) {
    summary own = {whole->kind, path};
    notes later = {0}, *stored = whole->sums ? &later : first;
    spx_status status = load_summary_file(&own, spec, stored);
    if (status == SPX_OK)
        status = check_fit(path, own.kind, stored);
    if (status == SPX_OK)
        status = own.kind->join(&whole->sums, own.sums);
    if (own.sums)
        own.kind->destroy(own.sums);
    notes_free(&later);
    return status == SPX_EMPTY || status == SPX_ERROR_INPUT
               ? FAIL(SPX_ERROR_INPUT, "%s; run that shard again with --force", spx_last_error())
               : status;
}

static spx_status write_whole(const joining *job, summary *whole, notes *first,
                              table_writer *table) {
    stored_spec stored = {0};
    for (int i = 0; i < job->count; i++) {
        if (stop_wanted(&job->stop))
            return FAIL(SPX_INTERRUPTED, "stopped");
        TRY(add_shard(whole, job->parts[i], &stored, first));
    }
    /* The shards' format may have turned their axes, and the sums have them as they were. */
    const char *convention = notes_find(first, "axis_convention");
    notes described = *job->described; /* it borrows its texts */
    for (note *own = described.entries; own < described.entries + described.count; own++)
        if (convention && strcmp(own->name, "axis_convention") == 0)
            own->text = (char *)convention;
    table->spec = spec_from_stored(&stored);
    table->spec.path = job->path;
    table->spec.notes = &described;
    table->spec.method = &(spx_method){.name = notes_find(first, "method")};
    const spx_record *record;
    spx_status status = whole->kind->conclude(whole->sums, &table->spec, &record);
    if (status == SPX_OK)
        status = table_write(table, record);
    KEEP_FIRST_FAILURE(status, table_close(table));
    return status == SPX_OK && strcmp(job->path, "-") != 0
               ? table->format->update_notes(job->path, &described)
               : status;
}

spx_status join_summaries(const joining *job, const summary_kind *kind, const sink_format *format) {
    summary whole = {kind};
    notes first = {0};
    const spx_status status = write_whole(job, &whole, &first, &(table_writer){.format = format});
    if (whole.sums)
        kind->destroy(whole.sums);
    notes_free(&first);
    return status;
}
