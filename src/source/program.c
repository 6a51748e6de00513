#include "source/program.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_MILLISECONDS = 100 };

/* The program has a process group of its own, or Ctrl-C would look like a damaged video. */
static int spawn(const char *const *arguments, int output, int log, pid_t *process) {
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, log, STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    const int error =
        posix_spawnp(process, arguments[0], &files, &attributes, (char *const *)arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return error;
}

spx_status program_start(const char *const *arguments, program *self, int *output) {
    int ends[2] = {-1, -1};
    self->log = memfd_create("log", MFD_CLOEXEC);
    const int error = self->log < 0 || pipe2(ends, O_CLOEXEC) != 0
                          ? errno
                          : spawn(arguments, ends[1], self->log, &self->process);
    close(ends[1]);
    *output = ends[0];
    if (!error)
        return SPX_OK;
    close(self->log);
    self->process = 0;
    return FAIL(SPX_ERROR_INPUT, "it is a video, and %s does not start (%s); install ffmpeg",
                arguments[0], strerror(error));
}

bool program_wait(program *self) {
    int outcome = 0;
    while (waitpid(self->process, &outcome, 0) < 0 && errno == EINTR) {
    }
    self->process = 0;
    return outcome == 0;
}

void program_stop(program *self) {
    if (!self->process)
        return;
    kill(self->process, SIGKILL);
    program_wait(self);
    close(self->log);
}

size_t read_patiently(int file, void *target, size_t bytes, const stop_check *stop, bool *stopped) {
    while (!(*stopped = *stopped || stop_wanted(stop))) {
        struct pollfd readable = {.fd = file, .events = POLLIN};
        if (poll(&readable, 1, POLL_MILLISECONDS) < 1)
            continue;
        const ssize_t count = read(file, target, bytes);
        if (count >= 0 || (errno != EINTR && errno != EAGAIN))
            return (size_t)MAX(count, 0);
    }
    return 0;
}
