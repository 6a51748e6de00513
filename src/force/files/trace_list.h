/* The traces of a file, in memory and in physical units. */
#ifndef SUBPIX_FORCE_FILES_TRACE_LIST_H
#define SUBPIX_FORCE_FILES_TRACE_LIST_H

#include "force/files/trace_units.h"

/* Start from zeros. */
typedef struct trace_list {
    notes stored;
    trace_units units;
    spx_force_trace *traces; /* a bead that the file lacks has no samples */
    int beads;
} trace_list;

/* Reads the run's frames of its one input. x and y count from each bead's first position. */
spx_status load_traces(const spx_run_params *params, bool needs_z, const char *z_unit,
                       trace_list *self);
void trace_list_free(trace_list *self);

#endif
