#include "sink/netcdf_header.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "formats/samples.h"
#include "sink/netcdf_file.h"

static spx_status define_column(const netcdf_file *file, const sink_spec *spec,
                                const spx_column *column, nc_type type, int rank,
                                const int *dimensions, int *variable) {
    static const int masks[] = {SPX_FLAG_REPLACED, SPX_FLAG_MASKED,       SPX_FLAG_NO_SIGNAL,
                                SPX_FLAG_AT_EDGE,  SPX_FLAG_OUT_OF_RANGE, SPX_FLAG_NOT_CONVERGED,
                                SPX_FLAG_OUTLIER,  SPX_FLAG_NO_REFERENCE};
    const char *unit = column->unit ? column->unit : spec->units.names[column->quantity];
    TRY(netcdf_define(file, (const char *[]){column->name, column->meaning, unit},
                      is_whole(column->quantity) ? NC_INT : type, rank, dimensions, variable));
    if (column->quantity != SPX_FLAGS)
        return SPX_OK;
    TRY(netcdf_wrote(
        file, nc_put_att_int(file->id, *variable, "flag_masks", NC_INT, LENGTH(masks), masks)));
    return netcdf_put_text(
        file, *variable, "flag_meanings",
        "replaced masked no_signal at_edge out_of_range not_converged outlier no_reference");
}

static spx_status define_file(const netcdf_file *file, void *context) {
    const sink_spec *spec = context;
    const int rank = 1 + spec->plan.axis_count;
    int dimensions[1 + SPX_MAX_AXES], axes[SPX_MAX_AXES] = {0}, variable;
    TRY(netcdf_wrote(file, nc_def_dim(file->id, spec->method->job_name, NC_UNLIMITED, dimensions)));
    for (int axis = spec->plan.axis_count - 1; axis >= 0; axis--) {
        const spx_axis *own = &spec->plan.axes[axis];
        int *dimension = &dimensions[rank - 1 - axis];
        TRY(netcdf_wrote(file,
                         nc_def_dim(file->id, own->column.name, (size_t)own->length, dimension)));
        TRY(define_column(file, spec, &own->column, NC_DOUBLE, 1, dimension, &axes[axis]));
    }
    for (const spx_column *column = spec->method->columns; column->name; column++)
        TRY(define_column(file, spec, column, NC_FLOAT, rank, dimensions, &variable));
    const spx_column job = {spec->method->job_name, "counted from 0", SPX_INDEX};
    TRY(define_column(file, spec, &job, NC_INT, 1, dimensions, &variable));
    static const char *const stamps[][3] = {
        {"camera_frame", "the camera's own number for the job's first frame", "1"},
        {"timestamp", "of that frame, by the camera's clock", "s"}};
    for (int i = 0; i < LENGTH(stamps) && spec->is_stamped; i++)
        TRY(netcdf_define(file, stamps[i], NC_DOUBLE, 1, dimensions, &variable));
    TRY(netcdf_put_notes(file, spec->notes));
    TRY(netcdf_wrote(file, nc_enddef(file->id)));

    for (int axis = 0; axis < spec->plan.axis_count; axis++) {
        for (size_t i = 0; i < (size_t)spec->plan.axes[axis].length; i++) {
            const double value = axis_value(spec, axis, (int)i);
            TRY(netcdf_wrote(file, nc_put_var1_double(file->id, axes[axis], &i, &value)));
        }
    }
    return SPX_OK;
}

spx_status netcdf_write_header(const sink_spec *spec, const char *path) {
    return netcdf_create(path, spec->path, define_file, (void *)spec);
}

/* libnetcdf does not say where a variable lies, so the header is walked as the format's
 * specification gives it: big-endian words, with names and values padded to whole ones. */
static uint64_t next_word(FILE *stream) {
    uint8_t bytes[4];
    return fread(bytes, sizeof bytes, 1, stream) ? read_number(bytes, sizeof bytes, true) : 0;
}

static void skip_padded(FILE *stream, uint64_t bytes) {
    fseeko(stream, (off_t)ROUND_UP(bytes, 4), SEEK_CUR);
}

static uint64_t list_length(FILE *stream) {
    next_word(stream); /* what it is a list of */
    return next_word(stream);
}

static void skip_attributes(FILE *stream) {
    for (uint64_t left = list_length(stream); left > 0 && !feof(stream); left--) {
        skip_padded(stream, next_word(stream));
        const uint64_t type = next_word(stream);
        const uint64_t size = type == NC_DOUBLE ? 8 : type >= NC_INT ? 4 : type == NC_SHORT ? 2 : 1;
        skip_padded(stream, size * next_word(stream));
    }
}

typedef struct stored_variable {
    char name[NC_MAX_NAME + 4];
    bool in_records;
    uint64_t type, start;
} stored_variable;

static stored_variable next_variable(FILE *stream) {
    stored_variable found = {0};
    const uint64_t length = next_word(stream);
    if (length > NC_MAX_NAME || !fread(found.name, ROUND_UP(length, 4), 1, stream))
        return (stored_variable){.in_records = true};
    const uint64_t rank = next_word(stream);
    found.in_records = rank > 0 && next_word(stream) == 0;
    skip_padded(stream, rank > 0 ? 4 * (rank - 1) : 0);
    skip_attributes(stream);
    found.type = next_word(stream);
    next_word(stream); /* its size */
    found.start = next_word(stream) << 32;
    found.start |= next_word(stream);
    return found;
}

static bool walk_header(const sink_spec *spec, FILE *stream, off_t *start) {
    if (next_word(stream) != read_number((const uint8_t *)"CDF\2", 4, true))
        return false;
    next_word(stream); /* the number of records */
    for (uint64_t left = list_length(stream); left > 0 && !feof(stream); left--)
        skip_padded(stream, next_word(stream) + 4); /* a dimension's name and length */
    skip_attributes(stream);

    const int columns = column_count(spec->method);
    const uint64_t column_bytes = sizeof(float) * record_points(&spec->plan);
    int index = 0;
    for (uint64_t left = list_length(stream); left > 0; left--) {
        const stored_variable found = next_variable(stream);
        if (!found.in_records || (spec->is_stamped && index > columns))
            continue;
        const spx_column wanted = index < columns
                                      ? spec->method->columns[index]
                                      : (spx_column){spec->method->job_name, "", SPX_INDEX};
        if (index == 0)
            *start = (off_t)found.start;
        if (strcmp(found.name, wanted.name) != 0 ||
            found.type != (is_whole(wanted.quantity) ? NC_INT : NC_FLOAT) ||
            found.start != (uint64_t)*start + (uint64_t)index++ * column_bytes)
            return false;
    }
    return index == columns + 1 && *start > 0;
}

spx_status netcdf_find_records(const sink_spec *spec, const char *path, off_t *start) {
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return netcdf_was_read(errno);
    const bool ours = walk_header(spec, stream, start);
    fclose(stream);
    return ours ? SPX_OK : FAIL(SPX_ERROR_INPUT, "its variables are not as they were written");
}
