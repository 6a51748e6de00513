/* Whether a run may write a file, found out before any work is done. */
#ifndef SUBPIX_RUN_OUTPUTS_H
#define SUBPIX_RUN_OUTPUTS_H

#include "sink/sink.h"
#include "source/catalogue.h"

/* Refuses an input, a folder, a place that cannot be written, and unless `may_exist`, any file. */
spx_status check_output(const char *path, const catalogue *inputs, bool may_exist);

/* Checks the output, the caller's companion, and the other files that the format writes. */
spx_status check_outputs(const spx_run_params *params, const sink_format *format,
                         const catalogue *inputs, bool may_exist);

#endif
