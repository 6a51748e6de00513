/* Another program, whose output is read through a pipe. */
#ifndef SUBPIX_SOURCE_PROGRAM_H
#define SUBPIX_SOURCE_PROGRAM_H

#include <sys/types.h>

#include "base/common.h"
#include "base/stop.h"

typedef struct program {
    pid_t process; /* 0 if none runs */
    int log;       /* what it wrote to standard error */
} program;

/* Starts ffmpeg or ffprobe. `output` is a pipe for the caller to read and close. */
spx_status program_start(const char *const *arguments, program *self, int *output);

/* Once that pipe has ended: waits for the program, and says whether it succeeded. The caller then
 * closes the log. */
bool program_wait(program *self);

void program_stop(program *self);

/* As read(), but it gives 0 after an error, and also sets `stopped` if a stop is wanted. */
size_t read_patiently(int file, void *target, size_t bytes, const stop_check *stop, bool *stopped);

#endif
