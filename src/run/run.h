/* The driver, which runs any job. */
#ifndef SUBPIX_RUN_RUN_H
#define SUBPIX_RUN_RUN_H

#include "run/devices.h"
#include "run/results.h"

/* As spx_run(). `params` may not be NULL. */
spx_status run_to_end(const run_job *job, const spx_run_params *params, spx_run_report *report);

/* The same in steps, for a caller that reads one run's frames while it finishes another. The run
 * may not be moved. run_start() may be left out, and run_close() follows even a failure, whose
 * status and message it passes on. */
spx_status run_open(run *self, const run_job *job, const spx_run_params *params,
                    run_resources *resources, spx_run_report *report);
spx_status run_start(run *self);
spx_status run_measure(run *self);
spx_status run_close(run *self, spx_status status);

void run_resources_free(run_resources *self);

/* Empties the report, as every public function that runs something does first. */
spx_status start_report(spx_run_report *report);

#endif
