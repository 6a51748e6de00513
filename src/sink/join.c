#include "sink/join.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "sink/draft.h"
#include "sink/netcdf_file.h"
#include "sink/notes_beside.h"

static spx_status append_file(const joining *job, int index, FILE *target) {
    FILE *source = fopen(job->parts[index], "rbe");
    if (!source)
        return FAIL(SPX_ERROR_INPUT, "cannot read %s: %m", job->parts[index]);
    for (int letter = 0; index > 0 && letter != '\n' && letter != EOF;) /* its header */
        letter = getc(source);
    char block[1 << 16];
    while (!feof(source) && !ferror(source) && !ferror(target) && !stop_wanted(&job->stop))
        fwrite(block, 1, fread(block, 1, sizeof block, source), target);
    const spx_status status = ferror(source)
                                  ? FAIL(SPX_ERROR_INPUT, "cannot read %s: %m", job->parts[index])
                              : ferror(target) ? cannot_write(job->path, errno)
                              : feof(source)   ? SPX_OK
                                               : FAIL(SPX_INTERRUPTED, "stopped");
    fclose(source);
    return status;
}

/* Closes the target. */
static spx_status concatenate(const joining *job, int count, FILE *target) {
    spx_status status = SPX_OK;
    for (int i = 0; i < count && status == SPX_OK; i++)
        status = append_file(job, i, target);
    return fclose(target) != 0 && status == SPX_OK ? cannot_write(job->path, errno) : status;
}

/* Between the two files' renaming, the old notes' checksum shows that they do not belong. */
spx_status join_csv(const joining *job) {
    draft file;
    FILE *stream;
    TRY(draft_open(&file, job->path, &stream));
    TRY(draft_conclude(&file, concatenate(job, job->count, stream)));
    return save_notes_beside(job->path, job->described);
}

typedef struct appending {
    const joining *job;
    const char *draft_path;
    netcdf_file whole;
    void *values;
} appending;

/* Our files have their records along dimension 0, and no value is larger than a double. */
static spx_status append_variable(appending *self, int part, int variable, size_t record,
                                  size_t at) {
    int rank, dimensions[NC_MAX_VAR_DIMS];
    size_t start[NC_MAX_VAR_DIMS] = {record}, lengths[NC_MAX_VAR_DIMS] = {1}, count = 1;
    TRY(netcdf_was_read(nc_inq_var(part, variable, NULL, NULL, &rank, dimensions, NULL)));
    if (rank == 0 || dimensions[0] != 0)
        return SPX_OK;
    for (int axis = 1; axis < rank; count *= lengths[axis++])
        TRY(netcdf_was_read(nc_inq_dimlen(part, dimensions[axis], &lengths[axis])));
    free(self->values);
    self->values = calloc(count, sizeof(double));
    if (!self->values)
        return OUT_OF_MEMORY();
    TRY(netcdf_was_read(nc_get_vara(part, variable, start, lengths, self->values)));
    start[0] = at;
    return netcdf_wrote(&self->whole,
                        nc_put_vara(self->whole.id, variable, start, lengths, self->values));
}

static spx_status append_records(appending *self, int part) {
    size_t held, records;
    int variables;
    TRY(netcdf_wrote(&self->whole, nc_set_fill(self->whole.id, NC_NOFILL, &(int){0})));
    TRY(netcdf_wrote(&self->whole, nc_inq_dimlen(self->whole.id, 0, &held)));
    TRY(netcdf_was_read(nc_inq_dimlen(part, 0, &records)));
    TRY(netcdf_was_read(nc_inq_nvars(part, &variables)));
    for (size_t record = 0; record < records; record++) {
        if (stop_wanted(&self->job->stop))
            return FAIL(SPX_INTERRUPTED, "stopped");
        for (int variable = 0; variable < variables; variable++)
            TRY(append_variable(self, part, variable, record, held + record));
    }
    return SPX_OK;
}

static spx_status replace_notes(const appending *self) {
    TRY(netcdf_wrote(&self->whole, nc_redef(self->whole.id)));
    return netcdf_put_notes(&self->whole, self->job->described);
}

/* The draft starts as a copy of the first part. */
static spx_status take_part(const netcdf_file *part, void *context) {
    appending *self = context;
    TRY(netcdf_wrote(&self->whole, nc_open(self->draft_path, NC_WRITE, &self->whole.id)));
    const spx_status status =
        part->name == self->job->parts[0] ? replace_notes(self) : append_records(self, part->id);
    const int closed = nc_close(self->whole.id);
    return status == SPX_OK ? netcdf_wrote(&self->whole, closed) : status;
}

spx_status join_netcdf(const joining *job) {
    draft file;
    FILE *stream;
    TRY(draft_open(&file, job->path, &stream));
    appending self = {job, file.hidden, {job->path}};
    spx_status status = concatenate(job, 1, stream);
    for (int i = 0; i < job->count && status == SPX_OK; i++)
        status = netcdf_read(job->parts[i], take_part, &self);
    free(self.values);
    return draft_conclude(&file, status);
}
