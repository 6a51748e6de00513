#include "io/netcdf_header.h"

#include <errno.h>
#include <netcdf.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "io/draft.h"
#include "io/samples.h"

typedef struct new_file {
    const sink_spec *spec;
    int id;
} new_file;

/* libnetcdf serves one thread at a time, whatever the file. */
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

static spx_status unlocked(spx_status status) {
    pthread_mutex_unlock(&library_lock);
    return status;
}
#define LOCKED(call) (pthread_mutex_lock(&library_lock), unlocked(call))

static spx_status wrote(const new_file *self, int result) {
    if (result > 0)
        return cannot_write(self->spec->path, result);
    return result == NC_NOERR ? SPX_OK
                              : FAIL(SPX_ERROR_OUTPUT, "cannot write %s: %s", self->spec->path,
                                     nc_strerror(result));
}

static spx_status was_read(int result) {
    return result == NC_NOERR ? SPX_OK : FAIL(SPX_ERROR_INPUT, "%s", nc_strerror(result));
}

/* libnetcdf would take some relative names for network addresses. */
static spx_status open_file(const char *path, int *id) {
    char absolute[PATH_MAX];
    return was_read(realpath(path, absolute) ? nc_open(absolute, NC_NOWRITE, id) : errno);
}

static spx_status read_attribute(int id, int index, notes *stored) {
    char name[NC_MAX_NAME + 1];
    nc_type type;
    size_t length;
    TRY(was_read(nc_inq_attname(id, NC_GLOBAL, index, name)));
    TRY(was_read(nc_inq_att(id, NC_GLOBAL, name, &type, &length)));
    if (type != NC_CHAR)
        return SPX_OK;
    char *text = calloc(1, length + 1);
    spx_status status =
        text ? was_read(nc_get_att_text(id, NC_GLOBAL, name, text)) : OUT_OF_MEMORY();
    if (status == SPX_OK)
        status = notes_add(stored, name, text, NOTE_IGNORED);
    free(text);
    return status;
}

static spx_status read_attributes(const char *path, notes *stored) {
    int id = -1, count = 0;
    TRY(open_file(path, &id));
    spx_status status = was_read(nc_inq_natts(id, &count));
    for (int i = 0; i < count && status == SPX_OK; i++)
        status = read_attribute(id, i, stored);
    nc_close(id);
    return status;
}

spx_status netcdf_read_notes(const char *path, notes *stored) {
    return LOCKED(read_attributes(path, stored));
}

static spx_status put_text(const new_file *self, int variable, const char *name, const char *text) {
    return wrote(self, nc_put_att_text(self->id, variable, name, strlen(text), text));
}

static spx_status define_column(const new_file *self, const spx_column *column, nc_type type,
                                int rank, const int *dimensions, int *variable) {
    static const int masks[] = {SPX_FLAG_REPLACED, SPX_FLAG_MASKED,       SPX_FLAG_NO_SIGNAL,
                                SPX_FLAG_AT_EDGE,  SPX_FLAG_OUT_OF_RANGE, SPX_FLAG_NOT_CONVERGED,
                                SPX_FLAG_OUTLIER};
    const bool is_flags = column->quantity == SPX_FLAGS;
    TRY(wrote(self, nc_def_var(self->id, column->name, is_flags ? NC_INT : type, rank, dimensions,
                               variable)));
    TRY(put_text(self, *variable, "long_name", column->meaning));
    TRY(put_text(self, *variable, "units", self->spec->units.names[column->quantity]));
    if (!is_flags)
        return SPX_OK;
    TRY(wrote(self,
              nc_put_att_int(self->id, *variable, "flag_masks", NC_INT, LENGTH(masks), masks)));
    return put_text(self, *variable, "flag_meanings",
                    "replaced masked no_signal at_edge out_of_range not_converged outlier");
}

static spx_status define_file(const new_file *self) {
    const sink_spec *spec = self->spec;
    const int rank = 1 + spec->plan.axis_count;
    int dimensions[1 + SPX_MAX_AXES], axes[SPX_MAX_AXES] = {0}, variable;
    TRY(wrote(self, nc_def_dim(self->id, spec->method->job_name, NC_UNLIMITED, dimensions)));
    for (int axis = spec->plan.axis_count - 1; axis >= 0; axis--) {
        const spx_axis *own = &spec->plan.axes[axis];
        int *dimension = &dimensions[rank - 1 - axis];
        TRY(wrote(self, nc_def_dim(self->id, own->column.name, (size_t)own->length, dimension)));
        TRY(define_column(self, &own->column, NC_DOUBLE, 1, dimension, &axes[axis]));
    }
    for (int i = 0; spec->method->columns[i].name; i++)
        TRY(define_column(self, &spec->method->columns[i], NC_FLOAT, rank, dimensions, &variable));
    const spx_column job = {spec->method->job_name, "counted from 0", SPX_NUMBER};
    TRY(define_column(self, &job, NC_INT, 1, dimensions, &variable));
    for (int i = 0; i < spec->notes->count; i++)
        TRY(put_text(self, NC_GLOBAL, spec->notes->entries[i].name, spec->notes->entries[i].text));
    TRY(wrote(self, nc_enddef(self->id)));

    for (int axis = 0; axis < spec->plan.axis_count; axis++) {
        for (size_t i = 0; i < (size_t)spec->plan.axes[axis].length; i++) {
            const double value = axis_value(spec, axis, (int)i);
            TRY(wrote(self, nc_put_var1_double(self->id, axes[axis], &i, &value)));
        }
    }
    return SPX_OK;
}

static spx_status write_header(const sink_spec *spec, const char *path) {
    new_file self = {spec, -1};
    TRY(wrote(&self, nc_create(path, NC_NOCLOBBER | NC_64BIT_OFFSET, &self.id)));
    const spx_status status = define_file(&self);
    const int closed = nc_close(self.id);
    return status == SPX_OK ? wrote(&self, closed) : status;
}

spx_status netcdf_write_header(const sink_spec *spec, const char *path) {
    return LOCKED(write_header(spec, path));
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
        if (!found.in_records)
            continue;
        const spx_column wanted = index < columns
                                      ? spec->method->columns[index]
                                      : (spx_column){spec->method->job_name, "", SPX_FLAGS};
        if (index == 0)
            *start = (off_t)found.start;
        if (strcmp(found.name, wanted.name) != 0 ||
            found.type != (wanted.quantity == SPX_FLAGS ? NC_INT : NC_FLOAT) ||
            found.start != (uint64_t)*start + (uint64_t)index++ * column_bytes)
            return false;
    }
    return index == columns + 1 && *start > 0;
}

spx_status netcdf_find_records(const sink_spec *spec, const char *path, off_t *start) {
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return was_read(errno);
    const bool ours = walk_header(spec, stream, start);
    fclose(stream);
    return ours ? SPX_OK : FAIL(SPX_ERROR_INPUT, "its variables are not as they were written");
}
