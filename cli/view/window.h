/* The live window of --show. It has a thread of its own, and a run only leaves it a copy of a
 * record now and then. There is one at a time. */
#ifndef SUBPIX_CLI_VIEW_WINDOW_H
#define SUBPIX_CLI_VIEW_WINDOW_H

#include "view/overlay.h"

/* Puts itself in front of the run's on_record() and should_stop(). */
spx_status window_open(const spx_method *method, const overlay *drawing, spx_run_params *run);

/* Returns whether the user had ended the run from it. */
bool window_close(void);

#endif
