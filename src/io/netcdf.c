/* Results as NetCDF in the classic 64-bit format, which appends a record and only then counts it.
 * The notes are global attributes. */
#include <errno.h>
#include <fcntl.h>
#include <netcdf.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/draft.h"
#include "io/sink.h"

enum { BLOCK_BYTES = 1 << 16 };

typedef struct netcdf_sink {
    const sink_spec *spec;
    int id;   /* -1 if not open */
    int file; /* our own descriptor, for the lock and for reserving space */
    int job_variable, variables[SPX_MAX_COLUMNS];
    size_t records;
    off_t size;
    double *values;
} netcdf_sink;

/* libnetcdf serves one thread at a time, whatever the file. */
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

static spx_status unlocked(spx_status status) {
    pthread_mutex_unlock(&library_lock);
    return status;
}
#define LOCKED(call) (pthread_mutex_lock(&library_lock), unlocked(call))

static spx_status wrote(const netcdf_sink *self, int result) {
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
static spx_status open_file(const char *path, int mode, int *id) {
    char absolute[PATH_MAX];
    size_t block = BLOCK_BYTES;
    return was_read(realpath(path, absolute) ? nc__open(absolute, mode, &block, id) : errno);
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
    TRY(open_file(path, NC_NOWRITE, &id));
    spx_status status = was_read(nc_inq_natts(id, &count));
    for (int i = 0; i < count && status == SPX_OK; i++)
        status = read_attribute(id, i, stored);
    nc_close(id);
    return status;
}

static spx_status read_notes(const char *path, notes *stored) {
    return LOCKED(read_attributes(path, stored));
}

static spx_status put_text(const netcdf_sink *self, int variable, const char *name,
                           const char *text) {
    return wrote(self, nc_put_att_text(self->id, variable, name, strlen(text), text));
}

static spx_status define_column(const netcdf_sink *self, const spx_column *column, nc_type type,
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

/* The job's number ends each record, so one that is cut short shows. */
static spx_status define_file(netcdf_sink *self) {
    const sink_spec *spec = self->spec;
    const int rank = 1 + spec->plan.axis_count;
    int dimensions[1 + SPX_MAX_AXES], axes[SPX_MAX_AXES] = {0};
    TRY(wrote(self, nc_def_dim(self->id, spec->method->job_name, NC_UNLIMITED, dimensions)));
    for (int axis = spec->plan.axis_count - 1; axis >= 0; axis--) {
        const spx_axis *own = &spec->plan.axes[axis];
        int *dimension = &dimensions[rank - 1 - axis];
        TRY(wrote(self, nc_def_dim(self->id, own->column.name, (size_t)own->length, dimension)));
        TRY(define_column(self, &own->column, NC_DOUBLE, 1, dimension, &axes[axis]));
    }
    for (int i = 0; spec->method->columns[i].name; i++)
        TRY(define_column(self, &spec->method->columns[i], NC_FLOAT, rank, dimensions,
                          &self->variables[i]));
    const spx_column job = {spec->method->job_name, "counted from 0", SPX_NUMBER};
    TRY(define_column(self, &job, NC_INT, 1, dimensions, &self->job_variable));
    for (int i = 0; i < spec->notes->count; i++)
        TRY(put_text(self, NC_GLOBAL, spec->notes->entries[i].name, spec->notes->entries[i].text));
    TRY(wrote(self, nc_enddef(self->id)));

    for (int axis = 0; axis < spec->plan.axis_count; axis++) {
        for (int i = 0; i < spec->plan.axes[axis].length; i++)
            self->values[i] = axis_value(spec, axis, i);
        TRY(wrote(self, nc_put_var_double(self->id, axes[axis], self->values)));
    }
    return wrote(self, nc_sync(self->id));
}

static spx_status blank_sink(const sink_spec *spec, void **sink) {
    netcdf_sink *self = *sink = malloc(sizeof *self);
    if (!self)
        return OUT_OF_MEMORY();
    *self = (netcdf_sink){.spec = spec, .id = -1, .file = -1};
    self->values = calloc(record_points(&spec->plan), sizeof *self->values);
    return self->values ? SPX_OK : OUT_OF_MEMORY();
}

static spx_status hold_file(netcdf_sink *self, const char *path) {
    if (self->file >= 0)
        close(self->file);
    self->file = open(path, O_RDWR | O_CLOEXEC);
    if (self->file < 0)
        return cannot_write(self->spec->path, errno);
    self->size = lseek(self->file, 0, SEEK_END);
    return claim_output(self->file, self->spec->path);
}

static spx_status write_header(netcdf_sink *self, const char *path) {
    size_t block = BLOCK_BYTES;
    int id, old_mode;
    TRY(wrote(self, nc__create(path, NC_NOCLOBBER | NC_64BIT_OFFSET, 0, &block, &id)));
    self->id = id;
    TRY(wrote(self, nc_set_fill(self->id, NC_NOFILL, &old_mode)));
    TRY(define_file(self));
    return hold_file(self, path);
}

static spx_status create(const sink_spec *spec, void **sink) {
    draft file;
    TRY(blank_sink(spec, sink));
    if (access(spec->path, F_OK) == 0)
        TRY(hold_file(*sink, spec->path));
    TRY(draft_begin(&file, spec->path));
    const spx_status status = LOCKED(write_header(*sink, file.hidden));
    if (status == SPX_OK)
        return draft_publish(&file);
    draft_discard(&file);
    return status;
}

static spx_status find_end(netcdf_sink *self, sink_contents *contents) {
    const spx_method *method = self->spec->method;
    int id = -1, old_mode, dimension;
    size_t counted;
    TRY(open_file(self->spec->path, NC_WRITE, &id));
    self->id = id;
    TRY(was_read(nc_set_fill(id, NC_NOFILL, &old_mode)));
    for (int i = 0; method->columns[i].name; i++)
        TRY(was_read(nc_inq_varid(id, method->columns[i].name, &self->variables[i])));
    TRY(was_read(nc_inq_varid(id, method->job_name, &self->job_variable)));
    TRY(was_read(nc_inq_dimid(id, method->job_name, &dimension)));
    TRY(was_read(nc_inq_dimlen(id, dimension, &counted)));
    /* What lies past the end of a file that was cut short reads as zeros, and is written again. */
    for (; self->records < counted; self->records++) {
        int job;
        TRY(was_read(nc_get_var1_int(id, self->job_variable, &self->records, &job)));
        if (self->records > 0 && job <= contents->last_job)
            break;
        *contents = (sink_contents){contents->records + 1, job};
    }
    if (self->records == 1 && counted > 1)
        *contents = (sink_contents){0};
    self->records = (size_t)contents->records;
    return SPX_OK;
}

static spx_status reopen(const sink_spec *spec, sink_contents *contents, void **sink) {
    TRY(blank_sink(spec, sink));
    TRY(hold_file(*sink, spec->path));
    return LOCKED(find_end(*sink, contents));
}

static int put_column(netcdf_sink *self, int index, const void *column) {
    const sink_spec *spec = self->spec;
    const spx_quantity quantity = spec->method->columns[index].quantity;
    size_t start[1 + SPX_MAX_AXES] = {self->records}, count[1 + SPX_MAX_AXES] = {1};
    for (int axis = 0; axis < spec->plan.axis_count; axis++)
        count[spec->plan.axis_count - axis] = (size_t)spec->plan.axes[axis].length;
    const double factor = spec->units.factors[quantity];
    if (quantity != SPX_FLAGS && factor != 1) {
        float *scaled = (float *)self->values;
        for (size_t i = 0, points = record_points(&spec->plan); i < points; i++)
            scaled[i] = (float)(((const float *)column)[i] * factor);
        column = scaled;
    }
    return nc_put_vara(self->id, self->variables[index], start, count, column);
}

static spx_status append(netcdf_sink *self, const spx_record *record) {
    const int job = (int)record->tag;
    for (int i = 0; self->spec->method->columns[i].name; i++)
        TRY(wrote(self, put_column(self, i, record->columns[i])));
    TRY(wrote(self, nc_put_var1_int(self->id, self->job_variable, &self->records, &job)));
    self->records++;
    return wrote(self, nc_sync(self->id));
}

/* Space is reserved first, because libnetcdf would count a record that it failed to write. */
static spx_status write_record(void *sink, const spx_record *record) {
    netcdf_sink *self = sink;
    const size_t values =
        record_points(&self->spec->plan) * (size_t)column_count(self->spec->method);
    const off_t bytes = (off_t)((values + 1) * sizeof(float));
    if (record->tag > INT32_MAX)
        return FAIL(SPX_ERROR_OUTPUT, "%s can number no more records; start another file",
                    self->spec->path);
    const int error = posix_fallocate(self->file, self->size, bytes);
    if (error)
        return cannot_write(self->spec->path, error);
    self->size += bytes;
    return LOCKED(append(self, record));
}

static spx_status close_sink(void *sink) {
    netcdf_sink *self = sink;
    const spx_status status = self->id < 0 ? SPX_OK : LOCKED(wrote(self, nc_close(self->id)));
    if (self->file >= 0)
        close(self->file);
    free(self->values);
    free(self);
    return status;
}

const sink_format netcdf_format = {NULL, read_notes, create, reopen, write_record, close_sink};
