/* What the numbers in a file of traces are in metres and seconds, from its notes and the options.
 */
#ifndef SUBPIX_TRACK_FILES_TRACE_UNITS_H
#define SUBPIX_TRACK_FILES_TRACE_UNITS_H

#include "sink/notes.h"
#include "subpix/run.h"

typedef struct trace_units {
    const char *name; /* of the traces' unit of length; it points into the notes or the params */
    double metres;    /* in that unit */
    double scale;     /* from x and y as stored to that unit */
    double z_scale;   /* likewise, or NaN if z is not needed */
    double interval;  /* seconds a frame, or NaN */
} trace_units;

/* Refuses to guess a unit of length. */
spx_status find_trace_units(const notes *stored, const spx_run_params *params, bool needs_z,
                            const char *z_unit, trace_units *units);

#endif
