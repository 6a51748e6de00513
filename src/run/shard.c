#include "run/shard.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/checksum.h"
#include "formats/yaml_text.h"
#include "sink/sink.h"

enum { COUNTS = 5 };
static const char *const COUNT_NAMES[COUNTS] = {"bytes", "jobs", "lost_jobs", "skipped_frames",
                                                "checksum"};

spx_status spx_shard_path(const char *path, int shard, char named[SPX_OPTION_TEXT_SIZE]) {
    REQUIRE(path && named && shard >= 0);
    const char *ending = strrchr(basename(path), '.');
    if (!ending)
        return FAIL(SPX_ERROR_ARGUMENT, "shards are named after a file with an extension, not '%s'",
                    path);
    char copy[SPX_OPTION_TEXT_SIZE];
    if (snprintf(copy, sizeof copy, "%.*s.%d%s", (int)(ending - path), path, shard, ending) >=
        (int)sizeof copy)
        return FAIL(SPX_ERROR_ARGUMENT, "the name %.60s... is too long", path);
    memcpy(named, copy, sizeof copy);
    return SPX_OK;
}

spx_status refuse_shards(const char *reason) {
    return FAIL(SPX_ERROR_ARGUMENT, "--shard cannot split this run: %s", reason);
}

spx_status narrow_to_shard(const spx_run_params *params, schedule *plan) {
    if (plan->end == NO_END)
        return refuse_shards("a video does not say how long it is; give that as --frames :END");
    const int64_t jobs = jobs_before(plan, plan->end);
    const int64_t first = share_start(params, params->shard, jobs);
    const int64_t count = share_start(params, params->shard + 1, jobs) - first;
    plan->first += first * plan->stride;
    plan->end = count ? plan->first + (count - 1) * plan->stride + plan->gap + 1 : plan->first;
    spx_log(SPX_LOG_INFO, "shard %d/%d takes %lld of %lld, from frame %lld on", params->shard,
            params->shard_count, (long long)count, (long long)jobs, (long long)plan->first);
    return SPX_OK;
}

spx_status note_shard(const spx_run_params *params, notes *target) {
    char text[32];
    snprintf(text, sizeof text, "%d/%d", params->shard, params->shard_count);
    return notes_add(target, SHARD_NOTE, params->shard_count ? text : "none", NOTE_BINDING);
}

static const char *name_receipt(const char *output, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s%s", output, RECEIPT_ENDING);
    return path;
}

void withdraw_receipt(const char *output) {
    unlink(name_receipt(output, (char[PATH_MAX]){0}));
}

static spx_status fill_receipt(const notes *described, const int64_t counts[COUNTS],
                               notes *filled) {
    for (int i = 0; i < COUNTS; i++)
        TRY(notes_set_number(filled, COUNT_NAMES[i], counts[i]));
    for (const note *next = described->entries; next < described->entries + described->count;
         next++)
        if (next->weight >= NOTE_BINDING)
            TRY(notes_add(filled, next->name, next->text, next->weight));
    return SPX_OK;
}

spx_status save_receipt(const char *output, const notes *described, const spx_run_report *report) {
    struct stat file = {0};
    const int64_t jobs = report->written + report->resumed;
    uint32_t checksum = 0;
    if (jobs && stat(output, &file) == 0)
        TRY(checksum_of_file(output, 0, INT64_MAX, &checksum));
    notes filled = {0};
    spx_status status = fill_receipt(
        described, (int64_t[]){file.st_size, jobs, report->lost, report->skipped_frames, checksum},
        &filled);
    if (status == SPX_OK)
        status = notes_save(&filled, name_receipt(output, (char[PATH_MAX]){0}));
    notes_free(&filled);
    return status;
}

static spx_status read_entry(void *context, const char *name, const char *value) {
    receipt *self = context;
    int64_t *const counts[COUNTS] = {&self->bytes, &self->jobs, &self->lost_jobs,
                                     &self->skipped_frames, &self->checksum};
    value = value ? value : "";
    char *end;
    const long long number = strtoll(value, &end, 10);
    for (int i = 0; i < COUNTS; i++) {
        if (strcmp(name, COUNT_NAMES[i]) == 0) {
            *counts[i] = end > value && !*end && number < NO_END / SPX_MAX_SHARDS ? number : -1;
            return SPX_OK;
        }
    }
    if (strcmp(name, SHARD_NOTE) != 0)
        return notes_add(&self->run, name, value, NOTE_BINDING);
    const long long count = *end == '/' ? strtoll(end + 1, NULL, 10) : 0;
    if (number >= 0 && number < count && count <= SPX_MAX_SHARDS) {
        self->shard = (int)number;
        self->shard_count = (int)count;
    }
    return SPX_OK;
}

spx_status load_receipt(const char *output, receipt *found) {
    char path[PATH_MAX];
    *found =
        (receipt){.bytes = -1, .jobs = -1, .lost_jobs = -1, .skipped_frames = -1, .checksum = -1};
    if (access(name_receipt(output, path), F_OK) != 0)
        return SPX_EMPTY;
    TRY(yaml_read_flat(path, read_entry, found));
    if (!found->shard_count ||
        (found->bytes | found->jobs | found->lost_jobs | found->skipped_frames) < 0)
        return FAIL(SPX_ERROR_INPUT, "%s is damaged; run that shard again with --resume", path);
    return check_format_version(&found->run);
}

bool matches_receipt(const char *output, const receipt *given) {
    uint32_t checksum;
    return given->checksum < 0 || (checksum_of_file(output, 0, INT64_MAX, &checksum) == SPX_OK &&
                                   checksum == given->checksum);
}

spx_status check_undamaged(const char *output) {
    receipt found;
    struct stat file;
    const bool is_damaged = load_receipt(output, &found) == SPX_OK && stat(output, &file) == 0 &&
                            file.st_size == found.bytes && !matches_receipt(output, &found);
    notes_free(&found.run);
    return is_damaged ? FAIL(SPX_ERROR_INPUT, "it has changed since it was finished") : SPX_OK;
}
