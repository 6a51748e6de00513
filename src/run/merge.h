/* Joins the shards of a run. */
#ifndef SUBPIX_RUN_MERGE_H
#define SUBPIX_RUN_MERGE_H

#include "run/summary.h"
#include "sink/join.h"

/* As spx_merge(). The shards may also be summaries of that kind. */
spx_status merge_shards(const spx_run_params *params, const summary_kind *kind,
                        spx_run_report *report);

/* Makes the summary of the whole recording, from the sums beside its shards' tables. */
spx_status join_summaries(const joining *job, const summary_kind *kind, const sink_format *format);

#endif
