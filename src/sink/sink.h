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
    int frame_height; /* y up counts from the last row; 1 if the axes have an origin of their own */
    bool is_single;   /* there is one record, for a format that has a file for each */
    bool is_stamped;  /* each record has a stamp, which follows its columns */
} sink_spec;

/* The whole records that a file holds. */
typedef struct sink_contents {
    int64_t records, last_job;
    flow_tally *tally; /* or NULL: their vectors are counted here */
} sink_contents;

/* A sink keeps its spec. The caller closes it even after create() or scan() has failed. */
typedef struct sink_format {
    const char *extensions; /* between spaces */
    /* What is added to the name, for each other file that it writes; the rest are NULL. */
    const char *companion_endings[2];
    bool is_numbered; /* several records go into a file each: out.txt becomes out_000000.txt */

    /* SPX_EMPTY means that a run had only begun the file, and it may be started again. */
    spx_status (*read_notes)(const char *path, notes *stored);
    /* Changes only the running notes. */
    spx_status (*update_notes)(const char *path, const notes *current);

    spx_status (*create)(const sink_spec *spec, void **sink);
    spx_status (*write)(void *sink, const spx_record *record);
    spx_status (*close)(void *sink);

    /* NULL unless a file can be continued. scan() opens it and changes nothing, and cut_back() then
     * takes off what follows the last whole record. */
    spx_status (*scan)(const sink_spec *spec, sink_contents *contents, void **sink);
    spx_status (*cut_back)(void *sink);

    /* NULL unless write() is slow, and can be done in two steps. Any number of threads may encode()
     * at once, each into a text of the size that text_size() gives; it returns the text's end. */
    size_t (*text_size)(const sink_spec *spec);
    char *(*encode)(const void *sink, const spx_record *record, char *text);
    spx_status (*append)(void *sink, const char *text, const char *end);
} sink_format;

extern const sink_format csv_format, netcdf_format;

/* Finds the format by the name. `others` is NULL, or lists a method's own, ended by NULL. */
spx_status sink_format_of(const char *path, const sink_format *const *others,
                          const sink_format **format);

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

static inline const void *column_of(const spx_record *record, int column) {
    return column < SPX_MAX_COLUMNS ? record->columns[column]
                                    : record->more_columns[column - SPX_MAX_COLUMNS];
}

/* A table of vectors starts with their two or three components, which the flag follows. */
static inline int flag_column(const spx_method *method) {
    return method->columns[2].quantity == SPX_FLAGS ? 2 : 3;
}

/* In the file's units, from a column that is not whole. */
static inline double column_value(const sink_spec *spec, const spx_record *record, int column,
                                  size_t point) {
    return ((const float *)column_of(record, column))[point] *
           spec->units.factors[spec->method->columns[column].quantity];
}

/* The same from any column. */
static inline double any_column_value(const sink_spec *spec, const spx_record *record, int column,
                                      size_t point) {
    return is_whole(spec->method->columns[column].quantity)
               ? ((const uint32_t *)column_of(record, column))[point]
               : column_value(spec, record, column, point);
}

#endif
