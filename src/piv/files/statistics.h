/* The statistics of a recording's flow, of two components or three. See docs/statistics.md. */
#ifndef SUBPIX_PIV_FILES_STATISTICS_H
#define SUBPIX_PIV_FILES_STATISTICS_H

#include "run/summary.h"

extern const summary_kind flow_statistics;

/* run_to_end() for a job whose records are vectors. It adds what `wanted` asks for beside them, in
 * the job's last two side outputs, and lets the run do without an output for the records. */
spx_status run_flow_job(const run_job *job, const spx_piv_job *wanted, const spx_run_params *params,
                        spx_run_report *report);

#endif
