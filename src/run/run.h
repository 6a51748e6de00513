/* A run whose records go to its caller, and not to a result file. */
#ifndef SUBPIX_RUN_RUN_H
#define SUBPIX_RUN_RUN_H

#include "io/sink.h"

/* As spx_run(). The format finds `owner` in its spec. A NULL format is the output's own. */
spx_status run_into(const sink_format *format, void *owner, const spx_method *method,
                    const void *method_params, const spx_run_params *params,
                    spx_run_report *report);

#endif
