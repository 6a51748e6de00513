#include "run/provenance.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Both have a line for each input. */
static const char INPUTS[] = "inputs", FINGERPRINTS[] = "input_fingerprints";

static spx_status note_options(const spx_option *option, const void *values, notes *target) {
    for (; option->name; option++) {
        char text[SPX_OPTION_TEXT_SIZE];
        spx_option_format(option, values, text);
        if (!(option->traits & SPX_OPTION_UNSAVED) && !notes_find(target, option->name))
            TRY(notes_add(target, option->name, text,
                          option->traits & SPX_OPTION_INCIDENTAL ? NOTE_IGNORED : NOTE_BINDING));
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

spx_status describe_run(const sink_spec *spec, const void *method_params,
                        const spx_run_params *params, const catalogue *files, notes *target) {
    const spx_device_info *info = spx_device_describe(spec->plan.device);
    char device[sizeof *info], size[64];
    snprintf(device, sizeof device, "%s (%s; %s)", info->selector, info->name, info->driver);
    snprintf(size, sizeof size, "%d x %d", files->shape.width, files->shape.height);
    TRY(notes_add(target, "format_version", FORMAT_VERSION, NOTE_BINDING));
    TRY(notes_add(target, "method", spec->method->name, NOTE_BINDING));
    TRY(notes_add(target, "subpix_version", spx_version(), NOTE_WARNED));
    TRY(notes_add(target, "device", device, NOTE_WARNED));
    TRY(notes_add(target, "axis_convention", spec->method->convention, NOTE_IGNORED));
    TRY(notes_add(target, "position_units", spec->units.names[SPX_LENGTH], NOTE_IGNORED));
    TRY(notes_add(target, "motion_units", spec->units.names[SPX_DISPLACEMENT], NOTE_IGNORED));
    TRY(note_inputs(params, files, target));
    TRY(notes_add(target, "frame_size", size, NOTE_BINDING));
    TRY(note_options(spec->method->options, method_params, target));
    if (spec->method->frames_per_job == 2)
        TRY(note_options(spx_pair_options(), params, target));
    return note_options(spx_run_options(), params, target);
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

spx_status check_resumable(const notes *current, const notes *stored) {
    for (int weight = NOTE_BINDING; weight >= NOTE_WARNED; weight--) {
        for (const note *now = current->entries; now < current->entries + current->count; now++) {
            const char *then = notes_find(stored, now->name);
            if ((int)now->weight != weight || (then && strcmp(then, now->text) == 0))
                continue;
            if (weight == NOTE_WARNED)
                spx_log(SPX_LOG_WARNING,
                        "resuming with %s %s, not %s; the last digits may differ from an unbroken "
                        "run's",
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
