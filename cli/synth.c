/* subpix synth */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "console.h"
#include "options.h"

enum { PATH_SIZE = SPX_OPTION_TEXT_SIZE + 32, TRUTH_STEP = 16 };
enum { FIRST, SECOND, TRUTH, FILES };

typedef struct synthesis {
    char output[SPX_OPTION_TEXT_SIZE];
    int force;
} synthesis;

static const spx_option options[] = {
    {"output", SPX_OPTION_TEXT, offsetof(synthesis, output), "FOLDER", "made if it is not there",
     .capacity = SPX_OPTION_TEXT_SIZE},
    {"force", SPX_OPTION_SWITCH, offsetof(synthesis, force), NULL, "replace files that exist"},
    {0},
};

static spx_status cannot_write(const char *path) {
    spx_set_error("cannot write %s: %m", path);
    return SPX_ERROR_OUTPUT;
}

static spx_status make_folders(char *path) {
    for (char *end = path + 1;; end++) {
        const char kept = *end;
        if (kept && kept != '/')
            continue;
        *end = '\0';
        if (mkdir(path, 0777) != 0 && errno != EEXIST)
            return cannot_write(path);
        *end = kept;
        if (!kept)
            return SPX_OK;
    }
}

static spx_status write_frame(const char *path, const spx_synth_piv_params *params,
                              const void *pixels) {
    spx_stack *stack;
    const spx_image frame = {pixels, params->width, params->height, 0, SPX_U8};
    spx_status status = spx_stack_create(path, 1, &stack);
    if (status == SPX_OK)
        status = spx_stack_append(stack, &frame);
    const spx_status closed = spx_stack_close(&stack);
    return status == SPX_OK ? closed : status;
}

/* On the grid that `subpix piv` has by default. */
static spx_status write_truth(const char *path, const spx_synth_piv_params *params) {
    FILE *stream = fopen(path, "we");
    if (!stream)
        return cannot_write(path);
    fputs("x,y,u,v\n", stream);
    for (int y = TRUTH_STEP; y + TRUTH_STEP <= params->height; y += TRUTH_STEP) {
        for (int x = TRUTH_STEP; x + TRUTH_STEP <= params->width; x += TRUTH_STEP) {
            double u, v;
            spx_synth_piv_truth(params, x - 0.5, y - 0.5, &u, &v);
            fprintf(stream, "%.1f,%.1f,%.6f,%.6f\n", x - 0.5, y - 0.5, u, v);
        }
    }
    const bool failed = ferror(stream);
    return fclose(stream) != 0 || failed ? cannot_write(path) : SPX_OK;
}

static spx_status write_sample(char *folder, char paths[FILES][PATH_SIZE],
                               const spx_synth_piv_params *params) {
    const size_t bytes = (size_t)params->width * (size_t)params->height;
    char *pixels = calloc(2, bytes);
    if (!pixels) {
        spx_set_error("there is no room for images of that size");
        return SPX_ERROR_MEMORY;
    }
    spx_status status = spx_synth_piv(params, SPX_U8, pixels, pixels + bytes);
    if (status == SPX_OK)
        status = make_folders(folder);
    for (size_t i = FIRST; i <= SECOND && status == SPX_OK; i++)
        status = write_frame(paths[i], params, pixels + i * bytes);
    free(pixels);
    return status == SPX_OK ? write_truth(paths[TRUTH], params) : status;
}

int synth_command(int count, char **words) {
    static const char *const names[FILES] = {"frame_a.tif", "frame_b.tif", "truth.csv"};
    synthesis self = {0};
    spx_synth_piv_params params = spx_synth_piv_defaults();
    command_line line = {
        .usage = "Usage: subpix synth piv -o FOLDER [OPTION]...\n\n"
                 "Writes frame_a.tif and frame_b.tif, and their true motion as truth.csv.",
        .settings = (spx_settings[]){{options, &self}, {spx_synth_piv_options(), &params}, {0}},
    };
    spx_status status = parse_command_line(&line, count, words);
    if (status != SPX_OK || line.showed_help)
        return exit_status_of(status);
    if (line.operand_count != 1 || strcmp(line.operands[0], "piv") != 0 || !*self.output)
        return usage_error("say what to make and where, as in: subpix synth piv -o FOLDER");

    char paths[FILES][PATH_SIZE];
    for (int i = 0; i < FILES; i++) {
        snprintf(paths[i], PATH_SIZE, "%s/%s", self.output, names[i]);
        if (!self.force && access(paths[i], F_OK) == 0)
            return usage_error("%s exists; replace it with --force, or choose another folder",
                               paths[i]);
    }
    status = write_sample(self.output, paths, &params);
    if (status == SPX_OK)
        spx_log(SPX_LOG_INFO, "wrote %s, %s and %s", paths[FIRST], names[SECOND], names[TRUTH]);
    return exit_status_of(status);
}
