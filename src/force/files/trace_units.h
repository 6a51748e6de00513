/* What the numbers in a file of traces are in metres and seconds, from its notes and the options.
 */
#ifndef SUBPIX_FORCE_FILES_TRACE_UNITS_H
#define SUBPIX_FORCE_FILES_TRACE_UNITS_H

#include "sink/notes.h"
#include "subpix/run.h"

typedef struct trace_units {
    const char *name; /* of the traces' unit of length; it points into the notes or the params */
    double metres;    /* in that unit */
    double scale;     /* from x and y as stored to that unit */
    double z_scale;   /* likewise, or NaN if z is not needed */
    double interval;  /* seconds a frame, or NaN */
    double seconds;   /* in the unit of time, or NaN if none is named */
} trace_units;

/* Refuses to guess a unit of length. */
spx_status find_trace_units(const notes *stored, const spx_run_params *params, bool needs_z,
                            const char *z_unit, trace_units *units);

/* Takes the interval from the file's own times, which may be NaN, if nothing else has given it. */
void take_frame_time(double frame_time, trace_units *units);

/* Takes the exposure that the camera was set to, if none is given. */
spx_status take_exposure(const notes *stored, double *exposure);

#endif
