#include "run/provenance.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/checksum.h"
#include "run/devices.h"
#include "run/shard.h"

static const char METHOD[] = "method";

/* Like the fingerprints, it has a line for each input. */
static const char INPUTS[] = "inputs";

enum { MIDDLE_BYTES = 2048 };

/* The note `method` is the command, so an option of that name has it in front: track_method. */
static spx_status note_options(const spx_option *option, const void *values, notes *target) {
    for (; option->name; option++) {
        char name[128], text[SPX_OPTION_TEXT_SIZE];
        const bool is_method = strcmp(option->name, METHOD) == 0;
        snprintf(name, sizeof name, "%s%s%s", is_method ? notes_find(target, METHOD) : "",
                 is_method ? "_" : "", option->name);
        spx_option_format(option, values, text);
        if (!(option->traits & SPX_OPTION_UNSAVED) && !notes_find(target, name))
            TRY(notes_add(target, name, text,
                          option->traits & SPX_OPTION_INCIDENTAL  ? NOTE_IGNORED
                          : option->traits & SPX_OPTION_DEPENDENT ? NOTE_DEPENDENT
                                                                  : NOTE_BINDING));
    }
    return SPX_OK;
}

static void print_names(FILE *stream, const spx_run_params *params) {
    for (int i = 0; i < params->input_count; i++) {
        fputs(i ? "\n" : "", stream);
        for (const char *letter = params->inputs[i]; *letter; letter++)
            fputc(*letter == '\n' ? '?' : *letter, stream);
    }
}

/* Neither paths nor dates go into a fingerprint, so that a recording may be moved or copied. */
static void print_fingerprints(FILE *stream, const catalogue *files) {
    for (int first = 0, end = 0; first < files->count; first = end) {
        uint64_t hash = HASH_START;
        for (; end < files->count && files->parts[end].input == files->parts[first].input; end++)
            hash = hash_bytes(hash, &files->parts[end].sample, sizeof(uint64_t));
        fprintf(stream, "%s%d file%s %016llx", first ? "\n" : "", end - first,
                end - first == 1 ? "" : "s", (unsigned long long)hash);
    }
}

static spx_status note_inputs(const run *self, notes *target) {
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return OUT_OF_MEMORY();
    print_names(stream, &self->params);
    fputc('\0', stream);
    print_fingerprints(stream, &self->source->files);
    if (self->other_source && self->params.input_count > 1) {
        fputc('\n', stream);
        print_fingerprints(stream, &self->other_source->files);
    }
    spx_status status =
        fclose(stream) == 0 ? notes_add(target, INPUTS, text, NOTE_IGNORED) : OUT_OF_MEMORY();
    if (status == SPX_OK)
        status = notes_add(target, FINGERPRINTS_NOTE, text + strlen(text) + 1, NOTE_BINDING);
    free(text);
    return status;
}

/* Of the bytes in the middle of the first `size` of the files, taken end to end. A file that is
 * still being written changes at its end, and perhaps in its header, but not there. */
static const char *describe_size(const catalogue *files, int64_t size, char text[64]) {
    const part *file = files->parts;
    int64_t place = size / 2;
    for (; file < files->parts + files->count - 1 && place >= file->bytes; file++)
        place -= file->bytes;
    uint32_t checksum = 0;
    if (file->kind == PART_IMAGES || file->kind == PART_VIDEO)
        checksum_of_file(file->path, place, MIN(size / 4, MIDDLE_BYTES), &checksum);
    snprintf(text, 64, "%lld %08x", (long long)size, checksum);
    return text;
}

static int64_t total_bytes(const catalogue *files) {
    int64_t total = 0;
    for (int i = 0; i < files->count; i++)
        total += files->parts[i].bytes;
    return total;
}

bool has_input_grown(const catalogue *files, const notes *stored) {
    const char *then = notes_find(stored, SIZE_NOTE);
    const int64_t size = then ? strtoll(then, NULL, 10) : 0;
    return size > 0 && size < total_bytes(files) &&
           strcmp(then, describe_size(files, size, (char[64]){0})) == 0;
}

static uint64_t hash_dates(uint64_t hash, const catalogue *files) {
    for (int i = 0; i < files->count; i++) {
        const struct timespec *date = &files->parts[i].modified;
        hash = hash_number(hash_number(hash, date->tv_sec), date->tv_nsec);
    }
    return hash;
}

static spx_status note_dates(const run *self, notes *target) {
    uint64_t hash = hash_dates(HASH_START, &self->source->files);
    hash = self->other_source ? hash_dates(hash, &self->other_source->files) : hash;
    return notes_add(target, DATES_NOTE, checksum_text(hash, (char[CHECKSUM_TEXT_SIZE]){0}),
                     NOTE_IGNORED);
}

uint64_t checksum_of_set(const frame_set *set) {
    uint64_t hash = hash_number(HASH_START, set->number);
    for (int i = 0; i < LENGTH(set->frames); i++)
        hash = hash_number(hash, set->frames[i].checksum);
    for (int i = 0; i < LENGTH(set->other_frames) && set->other_frames[i].file; i++)
        hash = hash_number(hash, set->other_frames[i].checksum);
    return set->is_lost ? 0 : hash;
}

bool read_frames_checksum(const notes *stored, uint64_t *checksum) {
    const char *text = notes_find(stored, FRAMES_CHECKSUM_NOTE);
    char *end;
    *checksum = text ? strtoull(text, &end, 16) : 0;
    return text && end > text && !*end;
}

spx_status note_counts(const spx_run_report *report, notes *target) {
    TRY(notes_set_number(target, JOBS_NOTE, report ? report->written + report->resumed : -1));
    TRY(notes_set_number(target, "lost_jobs", report ? report->lost : -1));
    return notes_set_number(target, "skipped_frames", report ? report->skipped_frames : -1);
}

static spx_status note_frames(const run *self, notes *target) {
    const sink_spec *spec = &self->tables[MAIN_TABLE].spec;
    const catalogue *files = &self->source->files;
    char size[64];
    snprintf(size, sizeof size, "%d x %d", files->shape.width, files->shape.height);
    if (spec->method->frames_per_job == 2)
        TRY(notes_add(target, "motion_units", spec->units.names[SPX_DISPLACEMENT], NOTE_IGNORED));
    if (spec->plan.height_unit)
        TRY(notes_add(target, "height_units", spec->plan.height_unit, NOTE_BINDING));
    TRY(note_inputs(self, target));
    return notes_add(target, "frame_size", size, NOTE_BINDING);
}

static spx_status note_list(const char *const *list, notes *target) {
    for (; list && *list; list += 2)
        TRY(notes_add(target, list[0], list[1], NOTE_DEPENDENT));
    return SPX_OK;
}

static spx_status note_settings(const run *self, notes *target) {
    const spx_method *method = self->job.method;
    const spx_run_params *params = &self->params;
    if (method->options)
        TRY(note_options(method->options, self->job.params, target));
    TRY(note_list(self->tables[MAIN_TABLE].spec.plan.notes, target));
    TRY(note_list(self->job_notes, target));
    if (method->frames_per_job == 2)
        TRY(note_options(spx_pair_options(), params, target));
    for (const spx_settings *table = params->noted; table && table->options; table++)
        TRY(note_options(table->options, table->values, target));
    TRY(note_options(spx_run_options(), params, target));
    if (self->source)
        TRY(note_options(spx_reading_options(), &params->reading, target));
    TRY(note_shard(params, target));
    if (!self->source || !self->source->camera)
        return SPX_OK;
    TRY(notes_set(target, "camera", camera_description(self->source->camera)));
    return note_options(spx_camera_options(), &self->source->camera_params, target);
}

const char *name_path_note(const output_file *file, char name[64]) {
    snprintf(name, 64, "%s_file", file->role);
    return name;
}

static spx_status note_files(const run *self, notes *target) {
    const notes *checksums = &self->resources->inputs.checksums;
    for (const note *own = checksums->entries; own < checksums->entries + checksums->count; own++)
        TRY(notes_add(target, own->name, own->text, own->weight));
    if (self->checks_frames)
        TRY(note_dates(self, target));
    if (self->checks_frames && self->job.redoes_grown_input) {
        const catalogue *files = &self->source->files;
        TRY(notes_add(target, SIZE_NOTE, describe_size(files, total_bytes(files), (char[64]){0}),
                      NOTE_IGNORED));
    }
    for (size_t i = 1; i < self->outputs.count && !self->outputs.files[i].is_numbered; i++) {
        const output_file *file = &self->outputs.files[i];
        TRY(notes_add(target, name_path_note(file, (char[64]){0}),
                      output_relative_path(&self->outputs, file, (char[PATH_MAX]){0}),
                      NOTE_IGNORED));
    }
    return SPX_OK;
}

spx_status describe_run(run *self) {
    const sink_spec *spec = &self->tables[MAIN_TABLE].spec;
    notes *target = &self->notes;
    char devices[DEVICE_LIST_SIZE];
    TRY(notes_add(target, "format_version", FORMAT_VERSION, NOTE_BINDING));
    TRY(notes_add(target, METHOD, spec->method->name, NOTE_BINDING));
    TRY(notes_add(target, VERSION_NOTE, spx_version(), NOTE_WARNED));
    if (name_devices(self, devices))
        TRY(notes_add(target, "device", devices, NOTE_WARNED));
    if (spec->method->convention)
        TRY(notes_add(target, "axis_convention", spec->method->convention, NOTE_IGNORED));
    TRY(notes_add(target, "position_units", spec->units.names[SPX_LENGTH], NOTE_IGNORED));
    TRY(self->source ? note_frames(self, target)
                     : notes_add(target, INPUTS, self->params.inputs[0], NOTE_BINDING));
    TRY(note_settings(self, target));
    return note_files(self, target);
}

static int line_length(const char *line) {
    return (int)strcspn(line, "\n");
}

static const char *next_line(const char *line) {
    return line + line_length(line) + (line[line_length(line)] == '\n');
}

static spx_status name_changed_input(const notes *current, const notes *stored) {
    const char *name = notes_find(current, INPUTS), *print = notes_find(current, FINGERPRINTS_NOTE);
    const char *old_name = notes_find(stored, INPUTS),
               *old_print = notes_find(stored, FINGERPRINTS_NOTE);
    old_name = old_name ? old_name : "";
    while (*print && line_length(print) == line_length(old_print) &&
           strncmp(print, old_print, (size_t)line_length(print)) == 0) {
        name = next_line(name);
        print = next_line(print);
        old_name = next_line(old_name);
        old_print = next_line(old_print);
    }
    if (!*print)
        return FAIL(SPX_ERROR_ARGUMENT, "its inputs included %.*s too", line_length(old_name),
                    old_name);
    if (!*old_print)
        return FAIL(SPX_ERROR_ARGUMENT, "its inputs did not include %.*s", line_length(name), name);
    return FAIL(SPX_ERROR_ARGUMENT, "the input %.*s (%.*s) differs from its input %.*s (%.*s)",
                line_length(name), name, line_length(print), print, line_length(old_name), old_name,
                line_length(old_print), old_print);
}

/* A file from before a setting was added was made without it. */
static bool is_off(const note *setting) {
    return strcmp(setting->text, "none") == 0 || strcmp(setting->text, "false") == 0 ||
           !*setting->text || setting->weight == NOTE_DEPENDENT;
}

static spx_status name_difference(const notes *current, const notes *stored, const note *now) {
    const char *then = notes_find(stored, now->name), *ending = strstr(now->name, CHECKSUM_ENDING);
    if (!then)
        return FAIL(SPX_ERROR_ARGUMENT, "it does not record its %s", now->name);
    if (strcmp(now->name, FINGERPRINTS_NOTE) == 0)
        return name_changed_input(current, stored);
    if (ending)
        return FAIL(SPX_ERROR_ARGUMENT, "it was made with another %.*s file",
                    (int)(ending - now->name), now->name);
    return FAIL(SPX_ERROR_ARGUMENT, "it was made with %s '%s', not '%s'", now->name, then,
                now->text);
}

spx_status check_same_notes(const notes *current, const notes *stored, const char *ignored) {
    for (const note *now = current->entries; now < current->entries + current->count; now++) {
        const char *then = notes_find(stored, now->name);
        if (now->weight >= NOTE_BINDING && !(ignored && strcmp(now->name, ignored) == 0) &&
            !(then ? strcmp(then, now->text) == 0 : is_off(now)))
            return name_difference(current, stored, now);
    }
    return SPX_OK;
}
