/* Finds a run's shards, checks by their receipts that all are there and done, and joins them. */
#include "run/merge.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/checksum.h"
#include "formats/format.h"
#include "run/convert.h"
#include "run/options.h"
#include "run/outputs.h"
#include "run/provenance.h"
#include "run/shard.h"
#include "sink/notes_beside.h"

enum { MOST_NAMED = 8, LONGEST_GAP = 1000 /* among the first shards, that is looked past */ };

typedef struct merger {
    const spx_run_params *params;
    spx_run_report *report;
    const summary_kind *kind;
    char base[SPX_OPTION_TEXT_SIZE]; /* that the shards were named after, if it is known */
    receipt first, next;
    char **paths; /* by shard: NULL until it is seen, and empty if it has no output */
    notes described, stored;
    input_list inputs;
    output_list outputs;
} merger;

static spx_status check_same_run(const merger *self, const char *path) {
    const notes *first = &self->first.run;
    if (!notes_find(first, SUMMARY_NOTE) != !notes_find(&self->next.run, SUMMARY_NOTE))
        return FAIL(SPX_ERROR_INPUT,
                    "%s and the other shards are not all %s; merge each kind apart", path,
                    self->kind->name);
    if (self->next.shard_count != self->first.shard_count)
        return FAIL(SPX_ERROR_INPUT, "%s is one of %d shards, and others are of %d; run it again",
                    path, self->next.shard_count, self->first.shard_count);
    for (const note *own = first->entries; own < first->entries + first->count; own++) {
        const char *other = notes_find(&self->next.run, own->name);
        if (!other || strcmp(other, own->text) != 0)
            return FAIL(SPX_ERROR_INPUT, "%s is of another run: its %s is '%s', not '%s'", path,
                        own->name, other ? other : "", own->text);
    }
    return SPX_OK;
}

/* SPX_EMPTY if it has no receipt. With `must_be_empty`, also if it has an output. `expected` is the
 * shard that its name says, or -1. */
static spx_status add_shard(merger *self, const char *path, int expected, bool must_be_empty) {
    notes_free(&self->next.run);
    TRY(load_receipt(path, &self->next));
    if (must_be_empty && self->next.jobs)
        return SPX_EMPTY;
    TRY(check_same_run(self, path));
    struct stat file = {0};
    if (self->next.jobs && (stat(path, &file) != 0 || file.st_size != self->next.bytes))
        return FAIL(SPX_ERROR_INPUT,
                    "%s is missing, cut short or changed: it has %lld bytes, not %lld; run shard "
                    "%d/%d again with --resume",
                    path, (long long)file.st_size, (long long)self->next.bytes, self->next.shard,
                    self->next.shard_count);
    if (self->next.jobs && !matches_receipt(path, &self->next))
        return FAIL(SPX_ERROR_INPUT,
                    "%s is damaged, or is not the file that its receipt was written for; run shard "
                    "%d/%d again with --force",
                    path, self->next.shard, self->next.shard_count);
    if (expected >= 0 && self->next.shard != expected)
        return FAIL(SPX_ERROR_INPUT, "%s is a copy of shard %d; run shard %d/%d again with --force",
                    path, self->next.shard, expected, self->next.shard_count);
    char **own = &self->paths[self->next.shard];
    if (*own)
        return FAIL(SPX_ERROR_ARGUMENT, "%s is shard %d a second time", path, self->next.shard);
    *own = strdup(self->next.jobs ? path : "");
    self->report->total += self->next.jobs + self->next.lost_jobs;
    self->report->lost += self->next.lost_jobs;
    self->report->skipped_frames += self->next.skipped_frames;
    return *own ? SPX_OK : OUT_OF_MEMORY();
}

/* Undoes spx_shard_path(). */
static void find_base(merger *self, const char *path) {
    const char *ending = strrchr(path, '.');
    const char *number = ending ? memrchr(path, '.', (size_t)(ending - path)) : NULL;
    snprintf(self->base, sizeof self->base, "%.*s%s", number ? (int)(number - path) : INT_MAX, path,
             number ? ending : "");
}

/* Any finished shard says how many there are. Returns whether the inputs list them. */
static spx_status find_first(merger *self, bool *are_listed) {
    const spx_run_params *params = self->params;
    spx_status status = SPX_EMPTY;
    for (int i = 0; i < params->input_count && status == SPX_EMPTY; i++) {
        status = load_receipt(params->inputs[i], &self->first);
        find_base(self, params->inputs[i]);
    }
    *are_listed = status != SPX_EMPTY;
    for (int i = 0; params->input_count == 1 && i < LONGEST_GAP && status == SPX_EMPTY; i++) {
        char path[SPX_OPTION_TEXT_SIZE];
        snprintf(self->base, sizeof self->base, "%s", params->inputs[0]);
        TRY(spx_shard_path(self->base, i, path));
        status = load_receipt(path, &self->first);
    }
    return status == SPX_EMPTY ? FAIL(SPX_ERROR_INPUT,
                                      "%s has no finished shard: each leaves a %s file beside its "
                                      "output when it ends",
                                      params->inputs[0], RECEIPT_ENDING)
                               : status;
}

static spx_status gather(merger *self, bool are_listed) {
    for (int i = 0; are_listed && i < self->params->input_count; i++) {
        const spx_status status = add_shard(self, self->params->inputs[i], -1, false);
        if (status == SPX_EMPTY)
            return FAIL(SPX_ERROR_INPUT, "%s is %s", self->params->inputs[i],
                        access(self->params->inputs[i], F_OK) == 0
                            ? "an unfinished shard, or none; run it again with --resume"
                            : "missing");
        TRY(status);
    }
    char lacking[2048] = "";
    int count = 0;
    for (int shard = 0; shard < self->first.shard_count; shard++) {
        char path[SPX_OPTION_TEXT_SIZE];
        TRY(spx_shard_path(self->base, shard, path));
        const spx_status status =
            self->paths[shard] ? SPX_OK : add_shard(self, path, shard, are_listed);
        if (status != SPX_EMPTY)
            TRY(status);
        else if (count++ < MOST_NAMED)
            snprintf(lacking + strlen(lacking), sizeof lacking - strlen(lacking),
                     "; shard %d (%.200s) is %s", shard, path,
                     !are_listed && access(path, F_OK) == 0 ? "unfinished" : "missing");
    }
    return count ? FAIL(SPX_ERROR_INPUT,
                        "%d of %d shards cannot be merged%s; run those with --resume", count,
                        self->first.shard_count, lacking)
                 : SPX_OK;
}

/* What the shards' notes add up to. */
typedef struct totals {
    char devices[2048];
    flow_tally tally;
    uint64_t checksum;
    int tallied, checked; /* how many shards have those two */
    int64_t last_job;
} totals;

static const char *version_of(const notes *stored) {
    const char *version = notes_find(stored, VERSION_NOTE);
    return version ? version : "unknown";
}

static spx_status add_notes(merger *self, const sink_format *format, int index, totals *sum) {
    const char *path = self->paths[index];
    notes *own = index ? &self->stored : &self->described;
    notes_free(own);
    if ((format ? format->read_notes : read_notes_beside)(path, own) != SPX_OK)
        return FAIL(SPX_ERROR_INPUT, "%s: %s", path, spx_last_error());
    if (strcmp(version_of(own), version_of(&self->described)) != 0)
        return FAIL(SPX_ERROR_INPUT,
                    "%s is from subpix %s and %s from %s, whose results may differ; run the older "
                    "again with --force",
                    path, version_of(own), self->paths[0], version_of(&self->described));
    uint64_t checksum;
    sum->checked += read_frames_checksum(own, &checksum);
    sum->checksum += checksum;
    sum->tallied += add_noted_tally(&sum->tally, own);
    sum->last_job = notes_number(own, LAST_JOB_NOTE);
    const char *device = notes_find(own, "device");
    const size_t length = strlen(sum->devices);
    if (device && !strstr(sum->devices, device))
        snprintf(sum->devices + length, sizeof sum->devices - length, "%s%s", length ? ", " : "",
                 device);
    return SPX_OK;
}

/* The first shard's notes, but naming every device, and with the running notes of all. */
static spx_status describe(merger *self, const sink_format *format, int count) {
    notes *whole = &self->described;
    totals sum = {0};
    for (int i = 0; i < count; i++)
        TRY(add_notes(self, format, i, &sum));
    if (sum.tallied)
        TRY(note_tally(sum.tallied == count ? &sum.tally : NULL, whole));
    if (sum.tallied == count)
        report_tally(&sum.tally, self->report);
    if (sum.checked == count) {
        TRY(notes_set(whole, FRAMES_CHECKSUM_NOTE,
                      checksum_text(sum.checksum, (char[CHECKSUM_TEXT_SIZE]){0})));
        TRY(notes_set_number(whole, LAST_JOB_NOTE, sum.last_job));
    }
    spx_run_report counts = *self->report;
    counts.written = counts.total - counts.lost;
    if (notes_find(whole, JOBS_NOTE))
        TRY(note_counts(&counts, whole));
    TRY(notes_set(whole, "device", sum.devices));
    return notes_set(whole, SHARD_NOTE, "none");
}

/* Shards from before stacks had notes give a stack without any. */
static spx_status join_stacks(merger *self, const spx_run_params *params) {
    const bool has_notes = has_notes_beside(self->paths[0]);
    if (has_notes)
        TRY(describe(self, NULL, params->input_count));
    TRY(convert_frames(params, true, &(spx_run_report){0}));
    return has_notes ? save_notes_beside(params->output, &self->described) : SPX_OK;
}

static spx_status claim_table(merger *self, const spx_run_params *params,
                              const sink_format *format) {
    TRY(inputs_declare_tables(&self->inputs, params));
    TRY(outputs_declare(&self->outputs, "output", params->output, format));
    TRY(outputs_check(&self->outputs, &self->inputs));
    TRY(outputs_claim(&self->outputs));
    return params->force ? SPX_OK : outputs_refuse_existing(&self->outputs);
}

static spx_status join_tables(merger *self, const spx_run_params *params,
                              const sink_format *format) {
    if (!has_extension(params->output, format->extensions))
        return FAIL(SPX_ERROR_ARGUMENT, "the shards are .%s files, and so must %s be",
                    format->extensions, params->output);
    TRY(claim_table(self, params, format));
    TRY(describe(self, format, params->input_count));
    const joining job = {params->inputs, params->input_count, &self->described, params->output,
                         stop_of(params)};
    return format == &csv_format ? join_csv(&job) : join_netcdf(&job);
}

/* The whole is made from the sums, and so may have another format than the shards. */
static spx_status join_sums(merger *self, const spx_run_params *params) {
    const sink_format *of_shards, *of_whole;
    TRY(sink_format_of(self->paths[0], self->kind->formats, &of_shards));
    TRY(sink_format_of(params->output, self->kind->formats, &of_whole));
    TRY(claim_table(self, params, of_whole));
    TRY(describe(self, of_shards, params->input_count));
    const joining job = {params->inputs, params->input_count, &self->described, params->output,
                         stop_of(params)};
    return join_summaries(&job, self->kind, of_whole);
}

static spx_status join(merger *self, int count) {
    spx_run_params params = *self->params;
    params.inputs = (const char *const *)self->paths;
    params.input_count = count;
    if (notes_find(&self->first.run, SUMMARY_NOTE))
        return join_sums(self, &params);
    const sink_format *format;
    return sink_format_of(self->paths[0], NULL, &format) == SPX_OK
               ? join_tables(self, &params, format)
               : join_stacks(self, &params);
}

static spx_status merge(merger *self) {
    bool are_listed;
    TRY(check_run_params(self->params, true));
    if (self->params->input_count < 1)
        return FAIL(SPX_ERROR_ARGUMENT, "name the shards, or the output that they were given");
    TRY(find_first(self, &are_listed));
    self->paths = calloc((size_t)self->first.shard_count, sizeof *self->paths);
    if (!self->paths)
        return OUT_OF_MEMORY();
    TRY(gather(self, are_listed));
    int count = 0;
    for (int shard = 0; shard < self->first.shard_count;
         shard++) { /* those with an output go first */
        char *path = self->paths[shard];
        self->paths[shard] = self->paths[count];
        self->paths[count] = path;
        count += *path != '\0';
    }
    if (count == 0)
        return FAIL(SPX_ERROR_INPUT, "no shard could measure anything");
    TRY(join(self, count));
    self->report->written = self->report->total - self->report->lost;
    return SPX_OK;
}

spx_status merge_shards(const spx_run_params *params, const summary_kind *kind,
                        spx_run_report *report) {
    REQUIRE(report);
    *report = (spx_run_report){0};
    merger self = {params, report, kind};
    const spx_status status = merge(&self);
    for (int shard = 0; self.paths && shard < self.first.shard_count; shard++)
        free(self.paths[shard]);
    free(self.paths);
    notes_free(&self.first.run);
    notes_free(&self.next.run);
    notes_free(&self.described);
    notes_free(&self.stored);
    outputs_free(&self.outputs);
    inputs_free(&self.inputs);
    return status;
}
