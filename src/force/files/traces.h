/* Reading back the traces of beads, from a table, NetCDF or QTrk's files. */
#ifndef SUBPIX_FORCE_FILES_TRACES_H
#define SUBPIX_FORCE_FILES_TRACES_H

#include "formats/table.h"
#include "sink/notes.h"

/* The values of a row. */
enum { TRACE_FRAME, TRACE_BEAD, TRACE_X, TRACE_Y, TRACE_Z, TRACE_FLAG, TRACE_VALUES };

/* A CSV file gives no notes if it has none beside it, or those of another file. */
spx_status read_trace_notes(const char *path, notes *stored);

/* A table needs only x, and its other values may be ABSENT. `frame_time` becomes the time from one
 * frame to the next if the file has times, and else NaN. */
spx_status read_traces(const char *path, row_visitor *visit, void *context, double *frame_time);

#endif
