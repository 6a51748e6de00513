/* subpix synth */
#include "commands/synth.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "console.h"
#include "option_table.h"
#include "options.h"

typedef struct synthesis {
    char output[SPX_OPTION_TEXT_SIZE];
    int force, quiet;
} synthesis;

#define OPTIONS_OF synthesis

static const spx_option options[] = {
    {TEXT(output, "FOLDER"), .help = "made if it is not there"},
    {FIELD(force), .type = SPX_OPTION_SWITCH, .help = "replace files that exist"},
    {FIELD(quiet), .type = SPX_OPTION_SWITCH, .help = "show only warnings and errors"},
    {0},
};

static spx_status cannot_write(const char *path) {
    spx_set_error("cannot write %s: %m", path);
    return SPX_ERROR_OUTPUT;
}

spx_status write_frames(const char *path, spx_image blank, int count, frame_painter *paint,
                        const void *context) {
    spx_stack *stack;
    TRY(spx_stack_create(path, count, &stack));
    spx_stack_keep_type(stack);
    blank.data = calloc((size_t)blank.width * (size_t)blank.height, blank.type);
    spx_status status = blank.data ? SPX_OK : out_of_memory();
    for (int number = 0; number < count && status == SPX_OK; number++) {
        status = paint(context, number, &blank);
        if (status == SPX_OK)
            status = spx_stack_append(stack, &blank);
    }
    free((void *)blank.data);
    const spx_status closed = spx_stack_close(&stack);
    return status == SPX_OK ? closed : status;
}

spx_status write_text(const char *path, void (*print)(const void *context, FILE *stream),
                      const void *context) {
    FILE *stream = fopen(path, "we");
    if (!stream)
        return cannot_write(path);
    print(context, stream);
    const bool failed = ferror(stream);
    return fclose(stream) != 0 || failed ? cannot_write(path) : SPX_OK;
}

int make_sample(const sample_kind *kind, int count, char **words) {
    synthesis self = {0};
    command_line line = {.usage = kind->usage,
                         .settings = (spx_settings[]){{options, &self}, kind->settings, {0}}};
    spx_status status = parse_command_line(&line, count, words);
    if (status != SPX_OK || line.showed_help)
        return exit_status_of(status);
    if (line.operand_count != 0 || !*self.output)
        return usage_error("say what to make and where, as in: subpix synth piv -o FOLDER");

    console_start(self.quiet);
    sample_path paths[MOST_SAMPLE_FILES];
    for (int i = 0; i < MOST_SAMPLE_FILES && kind->names[i]; i++) {
        snprintf(paths[i], sizeof *paths, "%s/%s", self.output, kind->names[i]);
        if (!self.force && access(paths[i], F_OK) == 0)
            return usage_error("%s exists; replace it with --force, or choose another folder",
                               paths[i]);
    }
    status = make_folders(self.output);
    if (status == SPX_OK)
        status = kind->write(kind->settings.values, paths);
    for (int i = 0; status == SPX_OK && i < MOST_SAMPLE_FILES && kind->names[i]; i++)
        spx_log(SPX_LOG_INFO, "wrote %s", paths[i]);
    return exit_status_of(status);
}

int synth_command(int count, char **words) {
    static const struct {
        const char *name;
        int (*make)(int count, char **words);
    } kinds[] = {{"piv", synth_piv},
                 {"stereo", synth_stereo},
                 {"beads", synth_beads},
                 {"movie", synth_movie},
                 {"focus", synth_focus}};
    for (int i = 0; count > 0 && i < LENGTH(kinds); i++)
        if (strcmp(words[0], kinds[i].name) == 0)
            return kinds[i].make(count - 1, words + 1);
    if (count == 0 || (strcmp(words[0], "--help") != 0 && strcmp(words[0], "-h") != 0))
        return usage_error("say what to make and where, as in: subpix synth piv -o FOLDER");
    printf("Usage: subpix synth KIND -o FOLDER [--help] [OPTION]...\n\n"
           "Writes sample input, with its true answer. KIND is one of:");
    for (int i = 0; i < LENGTH(kinds); i++)
        printf(" %s", kinds[i].name);
    printf("\n");
    return EXIT_DONE;
}
