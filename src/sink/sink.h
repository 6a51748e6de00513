/* Result files. Each holds whole records after any failure, and most can be continued. */
#ifndef SUBPIX_SINK_SINK_H
#define SUBPIX_SINK_SINK_H

#include "sink/tally.h"

/* Raised when a file that an earlier release wrote would be read differently. */
#define FORMAT_VERSION "1"

/* Enough for a float to be read back as it was. */
enum { POSITION_DIGITS = 9 };

typedef struct sink_spec {
    const char *path;
    const spx_method *method;
    spx_plan_info plan;
    spx_units units;
    const notes *notes;
    int frame_height;
    bool is_single, may_replace; /* for a format that has a file for each record */
    bool is_stamped;             /* each record has a stamp, which follows its columns */
    void *owner;                 /* for a format that is its caller's own */
    double stored_pixel_size;    /* as spx_source_pixel_size() */
    /* Or NULL. A sink adds what a reopened file holds, and notes the whole when it is closed. */
    flow_tally *tally;
} sink_spec;

/* The whole records that a file holds. */
typedef struct sink_contents {
    int64_t records, last_job;
} sink_contents;

/* A sink keeps its spec. The caller closes it even after create() or reopen() has failed. A format
 * that is written whole or not at all lacks reopen(), and may lack close(). */
typedef struct sink_format {
    /* What is added to the name, for each other file that it writes; the rest are NULL. */
    const char *companion_endings[2];
    /* SPX_EMPTY means that a run had only begun the file, and it may be started again. */
    spx_status (*read_notes)(const char *path, notes *stored);
    spx_status (*create)(const sink_spec *spec, void **sink);
    spx_status (*reopen)(const sink_spec *spec, sink_contents *contents, void **sink);
    spx_status (*write)(void *sink, const spx_record *record);
    spx_status (*close)(void *sink);
} sink_format;

extern const sink_format csv_format, netcdf_format, qtrk_text_format, qtrk_binary_format,
    field_file_format;

/* With a NULL method, only the formats that suit any. */
spx_status sink_format_of(const char *path, const spx_method *method, const sink_format **format);

/* A whole file, in the format of the spec's path. */
spx_status write_one_record(const sink_spec *spec, const spx_record *record);

/* Refuses a file from a later release. One that does not say passes. */
spx_status check_format_version(const notes *stored);

int column_count(const spx_method *method);
size_t record_points(const spx_plan_info *plan);

static inline double axis_value(const sink_spec *spec, int axis, int index) {
    const spx_axis *own = &spec->plan.axes[axis];
    return (own->start + own->step * index) * spec->units.factors[own->column.quantity];
}

static inline bool is_whole(spx_quantity quantity) {
    return quantity == SPX_FLAGS || quantity == SPX_INDEX;
}

/* In the file's units, from a column that is not whole. */
static inline double column_value(const sink_spec *spec, const spx_record *record, int column,
                                  size_t point) {
    return ((const float *)record->columns[column])[point] *
           spec->units.factors[spec->method->columns[column].quantity];
}

#endif
