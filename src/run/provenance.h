/* The notes that go with a result, and whether a run may continue a file that has others. */
#ifndef SUBPIX_RUN_PROVENANCE_H
#define SUBPIX_RUN_PROVENANCE_H

#include "sink/sink.h"
#include "source/catalogue.h"

enum { DEVICE_NAME_SIZE = 320 };
void name_device(const spx_device *device, char name[DEVICE_NAME_SIZE]);

/* `params` has its pairing resolved. The spec's own notes are not read. `devices` may be NULL. */
spx_status describe_run(const sink_spec *spec, const void *method_params,
                        const spx_run_params *params, const char *devices, const catalogue *files,
                        notes *target);

/* The same for a result that is worked out from another. Its own options are left to the caller. */
spx_status describe_derivation(const char *method, const spx_run_params *params, notes *target);
spx_status note_options(const spx_option *option, const void *values, notes *target);

/* Fails with the first difference that matters. */
spx_status check_resumable(const notes *current, const notes *stored);

/* Puts the file's name and the remedy around the last error. */
spx_status cannot_resume(spx_status status, const char *path);

#endif
