/* The notes that go with a result, and whether a run may continue a file that has others. */
#ifndef SUBPIX_RUN_PROVENANCE_H
#define SUBPIX_RUN_PROVENANCE_H

#include "io/catalogue.h"
#include "io/sink.h"

/* `params` has its pairing resolved. The spec's own notes are not read. */
spx_status describe_run(const sink_spec *spec, const void *method_params,
                        const spx_run_params *params, const catalogue *files, notes *target);

/* Fails with the first difference that matters. */
spx_status check_resumable(const notes *current, const notes *stored);

#endif
