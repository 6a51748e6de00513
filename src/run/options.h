/* What follows from a run's options alone. */
#ifndef SUBPIX_RUN_OPTIONS_H
#define SUBPIX_RUN_OPTIONS_H

#include "sink/notes.h"
#include "subpix/run.h"

/* Unless the run `scales_results`, a unit may be given without its scale, to name an input's. */
spx_status check_run_params(const spx_run_params *params, bool scales_results);

/* Replaces a scale or dt of SPX_AUTO with what the input states, which is NaN if it does not. */
spx_status resolve_auto(spx_run_params *params, double angstrom, double seconds);

/* `gap` is the frames from a job's first to its last, or 0 if it has one. */
spx_units units_of(const spx_run_params *params, int gap);

/* In angstrom: the run's scale, if that has no unit or a known one, and else `stored`. */
double pixel_size_of(const spx_run_params *params, double stored);

/* Sets one of the run's options as a file's notes record it, if they do. */
spx_status read_run_setting(const notes *stored, const char *name, spx_run_params *values);

#endif
