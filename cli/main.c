/* The subpix command. */
#include <signal.h>
#include <string.h>

#include "console.h"

static const struct {
    const char *name, *summary;
    int (*run)(int count, char **words);
} commands[] = {
    {"piv", "flow fields from pairs of particle images", piv_command},
    {"plate", "a camera's calibration, from images of a plate of dots", plate_command},
    {"stereo", "three components of a flow, from two calibrated cameras", stereo_command},
    {"zlut", "a table for the height of beads, from a focus stack", zlut_command},
    {"track", "positions of beads in three dimensions", track_command},
    {"force", "forces on tethered beads, from their traces", force_command},
    {"shift", "frames moved by any fraction of a pixel", shift_command},
    {"align", "the drift of a movie, and its sum without that", align_command},
    {"focus", "defocus from single frames under two lamps", focus_command},
    {"calibrate", "a line for the defocus, from a focus stack", calibrate_command},
    {"info", "what would be read from files, and how it would be paired", info_command},
    {"convert", "frames as they are read, as one float32 stack", convert_command},
    {"merge", "the shards of a run, joined", merge_command},
    {"synth", "sample input, with its true answer", synth_command},
    {"devices", "what this machine can measure on", devices_command},
    {"cache", "list or clear the compiled kernels", cache_command},
};

static void print_overview(FILE *stream) {
    fprintf(stream, "subpix measures motion smaller than a pixel.\n\n"
                    "Usage: subpix COMMAND [--help] ...\n"
                    "       subpix --version\n\n");
    for (int i = 0; i < LENGTH(commands); i++)
        fprintf(stream, "  %-11s%s\n", commands[i].name, commands[i].summary);
    fprintf(stream,
            "\nExit status: 0 done, 1 failed, 2 bad usage or input, 3 frames were skipped or "
            "nothing\nis trusted.\n");
}

int run_command(const char *name, int count, char **words) {
    for (int i = 0; i < LENGTH(commands); i++)
        if (strcmp(name, commands[i].name) == 0)
            return commands[i].run(count, words);
    if (strcmp(name, "--version") == 0)
        printf("subpix %s\n", spx_version());
    else if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0)
        print_overview(stdout);
    else
        return usage_error("'%s' is not a command; see subpix --help", name);
    return EXIT_DONE;
}

int subpix_main(int count, char **words) {
    /* A closed pipe or a file at its size limit is then an error that can be reported. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    console_start(false);
    if (count < 2) {
        print_overview(stderr);
        return EXIT_BAD_INPUT;
    }
    const int status = run_command(words[1], count - 2, words + 2);
    if (status == EXIT_DONE && (fflush(stdout) != 0 || ferror(stdout))) {
        spx_set_error("cannot write standard output: %m");
        return exit_status_of(SPX_ERROR_OUTPUT);
    }
    return status;
}

int main(int count, char **words) {
    return subpix_main(count, words);
}
