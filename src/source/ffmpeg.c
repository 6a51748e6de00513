#include "source/ffmpeg.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "formats/format.h"

bool is_video_name(const char *path) {
    return has_extension(path, "avi mp4 m4v mov mkv webm mpg mpeg mts m2ts ts wmv flv ogv y4m nut "
                               "mxf gif mjpg mjpeg h264 h265");
}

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

spx_status ffmpeg_start(const char *path, ffmpeg *self, int *frames) {
    char *url; /* so that no name is taken for an option or a network address */
    if (asprintf(&url, "file:%s", path) < 0)
        return OUT_OF_MEMORY();
    /* Every frame once, at its own size, and none after one that is damaged. */
    const char *const arguments[] = {
        "ffmpeg",      "-nostdin", "-v",         "error", "-xerror", "-protocol_whitelist",
        "file",        "-i",       url,          "-map",  "0:v:0",   "-fps_mode",
        "passthrough", "-f",       "image2pipe", "-c:v",  "pgm",     "-noautoscale",
        "-",           NULL};
    int ends[2] = {-1, -1};
    self->log = memfd_create("ffmpeg log", MFD_CLOEXEC);
    const int error = self->log < 0 || pipe2(ends, O_CLOEXEC) != 0
                          ? errno
                          : spawn(arguments, ends[1], self->log, &self->process);
    free(url);
    close(ends[1]);
    *frames = ends[0];
    if (!error)
        return SPX_OK;
    close(self->log);
    self->process = 0;
    return FAIL(SPX_ERROR_INPUT, "it is a video, and ffmpeg does not start (%s); install ffmpeg",
                strerror(error));
}

static int reap(ffmpeg *self) {
    int outcome = 0;
    while (waitpid(self->process, &outcome, 0) < 0 && errno == EINTR) {
    }
    self->process = 0;
    return outcome;
}

spx_status ffmpeg_outcome(ffmpeg *self) {
    char log[256] = "";
    const int outcome = reap(self);
    const ssize_t length = pread(self->log, log, sizeof log - 1, 0);
    close(self->log);
    if (outcome == 0 && length <= 0)
        return SPX_OK;
    return FAIL(SPX_ERROR_INPUT, "ffmpeg cannot decode it from here on (%.*s); copy it again",
                (int)strcspn(log, "\n"), log);
}

void ffmpeg_stop(ffmpeg *self) {
    if (!self->process)
        return;
    kill(self->process, SIGKILL);
    reap(self);
    close(self->log);
}
