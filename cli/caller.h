/* The commands as a library, libsubpix-command, which the Python package calls. This is not a
 * public interface: the two are always built together. The commands share state, so make one call
 * at a time. */
#ifndef SUBPIX_CLI_CALLER_H
#define SUBPIX_CLI_CALLER_H

#include "subpix/run.h"

#define SUBPIX_MESSAGE_SIZE 16384

/* Stands in for the terminal. Start from zeros. */
typedef struct subpix_caller {
    int stop;                /* any thread may set it, to end the run */
    int is_output_temporary; /* so there is no use in saying what a broken run left in it */

    /* Set by the call: */
    const char *job_name;
    int64_t done, total; /* jobs, which any thread may read; a total under 1 is not known */
    spx_status status;   /* of the first failure */
    char message[SUBPIX_MESSAGE_SIZE];
} subpix_caller;

typedef void subpix_settings_viewer(const char *usage, const spx_settings *settings,
                                    int takes_config);

/* The whole program, as main() runs it. */
SPX_API int subpix_main(int count, char **words);

/* Runs the command words[0], and leaves signals, the log and standard error alone. */
SPX_API void subpix_call(subpix_caller *caller, int count, char **words);

/* Only reads the command's options, and shows them to `see`. Any thread may call this at any time.
 */
SPX_API void subpix_read_settings(subpix_caller *caller, subpix_settings_viewer *see, int count,
                                  char **words);

#endif
