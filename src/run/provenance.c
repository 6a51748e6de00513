#include "run/provenance.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char METHOD[] = "method";

/* Both have a line for each input. */
static const char INPUTS[] = "inputs", FINGERPRINTS[] = "input_fingerprints";

/* The note `method` is the command, so an option of that name has it in front: track_method. */
spx_status note_options(const spx_option *option, const void *values, notes *target) {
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

static spx_status note_inputs(const spx_run_params *params, const catalogue *files, notes *target) {
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return OUT_OF_MEMORY();
    print_names(stream, params);
    fputc('\0', stream);
    print_fingerprints(stream, files);
    spx_status status =
        fclose(stream) == 0 ? notes_add(target, INPUTS, text, NOTE_IGNORED) : OUT_OF_MEMORY();
    if (status == SPX_OK)
        status = notes_add(target, FINGERPRINTS, text + strlen(text) + 1, NOTE_BINDING);
    free(text);
    return status;
}

static spx_status note_program(const char *method, notes *target) {
    TRY(notes_add(target, "format_version", FORMAT_VERSION, NOTE_BINDING));
    TRY(notes_add(target, METHOD, method, NOTE_BINDING));
    return notes_add(target, "subpix_version", spx_version(), NOTE_WARNED);
}

static spx_status note_common_options(const spx_run_params *params, notes *target) {
    for (const spx_settings *table = params->noted; table && table->options; table++)
        TRY(note_options(table->options, table->values, target));
    return note_options(spx_run_options(), params, target);
}

void name_device(const spx_device *device, char name[DEVICE_NAME_SIZE]) {
    const spx_device_info *info = spx_device_describe(device);
    snprintf(name, DEVICE_NAME_SIZE, "%s (%s; %s)", info->selector, info->name, info->driver);
}

spx_status describe_run(const sink_spec *spec, const void *method_params,
                        const spx_run_params *params, const char *devices, const catalogue *files,
                        notes *target) {
    const bool pairs_frames = spec->method->frames_per_job == 2;
    char size[64];
    snprintf(size, sizeof size, "%d x %d", files->shape.width, files->shape.height);
    TRY(note_program(spec->method->name, target));
    if (devices)
        TRY(notes_add(target, "device", devices, NOTE_WARNED));
    TRY(notes_add(target, "axis_convention", spec->method->convention, NOTE_IGNORED));
    TRY(notes_add(target, "position_units", spec->units.names[SPX_LENGTH], NOTE_IGNORED));
    if (pairs_frames)
        TRY(notes_add(target, "motion_units", spec->units.names[SPX_DISPLACEMENT], NOTE_IGNORED));
    if (spec->plan.height_unit)
        TRY(notes_add(target, "height_units", spec->plan.height_unit, NOTE_BINDING));
    TRY(note_inputs(params, files, target));
    TRY(notes_add(target, "frame_size", size, NOTE_BINDING));
    TRY(note_options(spec->method->options, method_params, target));
    for (const char *const *next = spec->plan.notes; next && *next; next += 2)
        TRY(notes_add(target, next[0], next[1], NOTE_DEPENDENT));
    if (pairs_frames)
        TRY(note_options(spx_pair_options(), params, target));
    return note_common_options(params, target);
}

spx_status describe_derivation(const char *method, const spx_run_params *params, notes *target) {
    TRY(note_program(method, target));
    TRY(notes_add(target, INPUTS, params->inputs[0], NOTE_BINDING));
    return note_common_options(params, target);
}

static int line_length(const char *line) {
    return (int)strcspn(line, "\n");
}

static const char *next_line(const char *line) {
    return line + line_length(line) + (line[line_length(line)] == '\n');
}

static spx_status name_changed_input(const notes *current, const notes *stored) {
    const char *name = notes_find(current, INPUTS), *print = notes_find(current, FINGERPRINTS);
    const char *old_name = notes_find(stored, INPUTS),
               *old_print = notes_find(stored, FINGERPRINTS);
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
           setting->weight == NOTE_DEPENDENT;
}

spx_status check_resumable(const notes *current, const notes *stored) {
    for (int weight = NOTE_BINDING; weight >= NOTE_WARNED; weight--) {
        for (const note *now = current->entries; now < current->entries + current->count; now++) {
            const char *then = notes_find(stored, now->name);
            if (MIN((int)now->weight, NOTE_BINDING) != weight ||
                (then ? strcmp(then, now->text) == 0 : is_off(now)))
                continue;
            if (weight == NOTE_WARNED)
                spx_log(SPX_LOG_WARNING,
                        "resuming with %s %s, not %s, so results may differ from an unbroken run's",
                        now->name, now->text, then ? then : "unknown");
            else if (!then)
                return FAIL(SPX_ERROR_ARGUMENT, "it does not record its %s", now->name);
            else if (strcmp(now->name, FINGERPRINTS) == 0)
                return name_changed_input(current, stored);
            else
                return FAIL(SPX_ERROR_ARGUMENT, "it was made with %s '%s', not '%s'", now->name,
                            then, now->text);
        }
    }
    return SPX_OK;
}

spx_status cannot_resume(spx_status status, const char *path) {
    return FAIL(status, "cannot resume %s: %s; to start again, use --force without --resume", path,
                spx_last_error());
}
