#include "sink/netcdf_file.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "sink/draft.h"

/* libnetcdf serves one thread at a time, whatever the file. */
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

spx_status netcdf_was_read(int result) {
    return result == NC_NOERR ? SPX_OK : FAIL(SPX_ERROR_INPUT, "%s", nc_strerror(result));
}

spx_status netcdf_wrote(const netcdf_file *file, int result) {
    if (result > 0)
        return cannot_write(file->name, result);
    return result == NC_NOERR
               ? SPX_OK
               : FAIL(SPX_ERROR_OUTPUT, "cannot write %s: %s", file->name, nc_strerror(result));
}

/* libnetcdf would take some relative names for network addresses. */
spx_status netcdf_read(const char *path, netcdf_work *work, void *context) {
    char absolute[PATH_MAX];
    netcdf_file file = {path, -1};
    pthread_mutex_lock(&library_lock);
    spx_status status =
        netcdf_was_read(realpath(path, absolute) ? nc_open(absolute, NC_NOWRITE, &file.id) : errno);
    if (status == SPX_OK) {
        status = work(&file, context);
        nc_close(file.id);
    }
    pthread_mutex_unlock(&library_lock);
    return status;
}

spx_status netcdf_create(const char *path, const char *name, netcdf_work *work, void *context) {
    netcdf_file file = {name, -1};
    pthread_mutex_lock(&library_lock);
    spx_status status =
        netcdf_wrote(&file, nc_create(path, NC_NOCLOBBER | NC_64BIT_OFFSET, &file.id));
    if (status == SPX_OK) {
        status = work(&file, context);
        const int closed = nc_close(file.id);
        status = status == SPX_OK ? netcdf_wrote(&file, closed) : status;
    }
    pthread_mutex_unlock(&library_lock);
    return status;
}

spx_status netcdf_put_text(const netcdf_file *file, int variable, const char *name,
                           const char *text) {
    return netcdf_wrote(file, nc_put_att_text(file->id, variable, name, strlen(text), text));
}

spx_status netcdf_define(const netcdf_file *file, const char *const name_meaning_unit[3],
                         nc_type type, int rank, const int *dimensions, int *variable) {
    TRY(netcdf_wrote(file,
                     nc_def_var(file->id, name_meaning_unit[0], type, rank, dimensions, variable)));
    TRY(netcdf_put_text(file, *variable, "long_name", name_meaning_unit[1]));
    return netcdf_put_text(file, *variable, "units", name_meaning_unit[2]);
}

spx_status netcdf_find(const netcdf_file *file, const char *name, const char *const *dimensions,
                       size_t *lengths, int *variable) {
    int rank = 0, ids[NC_MAX_VAR_DIMS], matched = 0;
    if (nc_inq_varid(file->id, name, variable) != NC_NOERR)
        return FAIL(SPX_ERROR_INPUT, "it has no variable %s", name);
    TRY(netcdf_was_read(nc_inq_var(file->id, *variable, NULL, NULL, &rank, ids, NULL)));
    for (char found[NC_MAX_NAME + 1]; matched < rank && dimensions[matched]; matched++) {
        TRY(netcdf_was_read(nc_inq_dim(file->id, ids[matched], found, &lengths[matched])));
        if (strcmp(found, dimensions[matched]) != 0)
            break;
    }
    if (matched < rank || dimensions[matched])
        return FAIL(SPX_ERROR_INPUT, "its %s has other dimensions than it was written with", name);
    return SPX_OK;
}

/* Running notes are padded with zeros, which readers drop, so that they can change in place. */
static spx_status put_note(const netcdf_file *file, const note *own) {
    if (!is_running_note(own->name))
        return netcdf_put_text(file, NC_GLOBAL, own->name, own->text);
    char padded[RUNNING_NOTE_LENGTH + 1] = "";
    snprintf(padded, sizeof padded, "%s", own->text);
    return netcdf_wrote(
        file, nc_put_att_text(file->id, NC_GLOBAL, own->name, RUNNING_NOTE_LENGTH, padded));
}

spx_status netcdf_put_notes(const netcdf_file *file, const notes *described) {
    for (const note *next = described->entries; next < described->entries + described->count;
         next++)
        TRY(put_note(file, next));
    return SPX_OK;
}

/* The header cannot grow, so a file that was made without room for a note stays without it. */
static spx_status put_running_notes(const netcdf_file *file, const notes *current) {
    for (const note *next = current->entries; next < current->entries + current->count; next++) {
        size_t room = 0;
        nc_inq_attlen(file->id, NC_GLOBAL, next->name, &room);
        if (is_running_note(next->name) && room == RUNNING_NOTE_LENGTH)
            TRY(put_note(file, next));
    }
    return SPX_OK;
}

spx_status netcdf_update_notes(const char *path, const notes *current) {
    char absolute[PATH_MAX];
    netcdf_file file = {path, -1};
    pthread_mutex_lock(&library_lock);
    spx_status status = netcdf_wrote(
        &file, realpath(path, absolute) ? nc_open(absolute, NC_WRITE, &file.id) : errno);
    if (status == SPX_OK) {
        status = put_running_notes(&file, current);
        const int closed = nc_close(file.id);
        status = status == SPX_OK ? netcdf_wrote(&file, closed) : status;
    }
    pthread_mutex_unlock(&library_lock);
    return status;
}

static spx_status get_note(int id, int index, notes *stored) {
    char name[NC_MAX_NAME + 1];
    nc_type type;
    size_t length;
    TRY(netcdf_was_read(nc_inq_attname(id, NC_GLOBAL, index, name)));
    TRY(netcdf_was_read(nc_inq_att(id, NC_GLOBAL, name, &type, &length)));
    if (type != NC_CHAR && (type != NC_STRING || length != 1))
        return SPX_OK;
    /* xarray saves text that is not ASCII as a string, which the library allocates. */
    char *text = type == NC_CHAR ? calloc(1, length + 1) : NULL;
    spx_status status =
        netcdf_was_read(type == NC_STRING ? nc_get_att_string(id, NC_GLOBAL, name, &text)
                        : text            ? nc_get_att_text(id, NC_GLOBAL, name, text)
                                          : NC_ENOMEM);
    if (status == SPX_OK)
        status = notes_add(stored, name, text ? text : "", NOTE_IGNORED);
    free(text);
    return status;
}

spx_status netcdf_get_notes(const netcdf_file *file, void *stored) {
    int count = 0;
    TRY(netcdf_was_read(nc_inq_natts(file->id, &count)));
    for (int i = 0; i < count; i++)
        TRY(get_note(file->id, i, stored));
    return SPX_OK;
}

spx_status netcdf_read_notes(const char *path, notes *stored) {
    return netcdf_read(path, netcdf_get_notes, stored);
}
