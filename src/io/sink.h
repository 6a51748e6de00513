/* Result files. Each holds whole records after any failure, and can be continued. */
#ifndef SUBPIX_IO_SINK_H
#define SUBPIX_IO_SINK_H

#include "io/notes.h"
#include "subpix/run.h"

/* Raised when a file that an earlier release wrote would be read differently. */
#define FORMAT_VERSION "1"

typedef struct sink_spec {
    const char *path;
    const spx_method *method;
    spx_plan_info plan;
    spx_units units;
    const notes *notes;
} sink_spec;

/* The whole records that a file holds. */
typedef struct sink_contents {
    int64_t records, last_job;
} sink_contents;

/* A sink keeps its spec. The caller closes it even after create() or reopen() has failed. */
typedef struct sink_format {
    /* The ending that makes the name of a second file, or NULL if it writes none. */
    const char *companion_ending;
    /* SPX_EMPTY means that a run had only begun the file, and it may be started again. */
    spx_status (*read_notes)(const char *path, notes *stored);
    spx_status (*create)(const sink_spec *spec, void **sink);
    spx_status (*reopen)(const sink_spec *spec, sink_contents *contents, void **sink);
    spx_status (*write)(void *sink, const spx_record *record);
    spx_status (*close)(void *sink);
} sink_format;

extern const sink_format csv_format, netcdf_format;

spx_status sink_format_of(const char *path, const sink_format **format);

int column_count(const spx_method *method);
size_t record_points(const spx_plan_info *plan);

/* Keeps a second run off the file, until the descriptor is closed. */
spx_status claim_output(int file, const char *path);

static inline double axis_value(const sink_spec *spec, int axis, int index) {
    const spx_axis *own = &spec->plan.axes[axis];
    return (own->start + own->step * index) * spec->units.factors[own->column.quantity];
}

#endif
