#include "peers.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

extern const char bench_peers_source[];

bool run_python(const char *const *arguments, const void *input, size_t bytes, int output) {
    const int file = memfd_create("images", 0);
    setenv("OMP_NUM_THREADS", "1", 1);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, file, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    pid_t process;
    int outcome;
    const bool succeeded =
        pwrite(file, input, bytes, 0) == (ssize_t)bytes &&
        posix_spawnp(&process, *arguments, &files, NULL, (char *const *)arguments, environ) == 0 &&
        waitpid(process, &outcome, 0) >= 0 && outcome == 0;
    posix_spawn_file_actions_destroy(&files);
    close(file);
    return succeeded;
}

void report_peers(const bench_options *options, const char *workload, const rotation *device_of,
                  spx_image shape, int count, const double *truths, int truth_count) {
    if (!*options->peers)
        return;
    char numbers[2 + MOST_TRUTHS][32];
    const char *arguments[8 + MOST_TRUTHS] = {options->peers, "-c", bench_peers_source, workload,
                                              needs_uploads(device_of) ? "gpu" : "cpu"};
    for (int i = 0; i < 2 + truth_count; i++) {
        snprintf(numbers[i], sizeof *numbers, "%.9g",
                 i == 0   ? shape.width
                 : i == 1 ? shape.height
                          : truths[i - 2]);
        arguments[5 + i] = numbers[i];
    }
    fflush(stdout);
    const size_t bytes = (size_t)count * (size_t)shape.width * (size_t)shape.height * shape.type;
    if (!run_python(arguments, shape.data, bytes, STDOUT_FILENO)) {
        spx_set_error("cannot time the peers with %s", options->peers);
        must(SPX_ERROR_ARGUMENT);
    }
}
