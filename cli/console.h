/* Everything that goes to standard error, and the signals that end a run. */
#ifndef SUBPIX_CLI_CONSOLE_H
#define SUBPIX_CLI_CONSOLE_H

#include "caller.h"
#include "cli.h"

/* Gives this thread's failures, progress and stopping to a caller, or with NULL takes them back. */
void console_hand_over(subpix_caller *to);

/* Shows the library's log. When `quiet`, only warnings and errors are shown. */
void console_start(bool quiet);

/* Prints the message of a failure, and returns the exit status for it. */
int exit_status_of(spx_status status);

/* The same, for a failure of the command's own. */
int usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Gives the run a progress bar that counts `job_name`s, and lets Ctrl-C end it cleanly. */
void watch_run(spx_run_params *params, const char *job_name);

/* Prints the summary or the failure, and returns the exit status. */
int report_run(spx_status status, const spx_run_params *params, const spx_run_report *report);

#endif
