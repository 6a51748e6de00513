/* What every use of libnetcdf needs: its lock, its errors as ours, and notes as attributes. */
#ifndef SUBPIX_SINK_NETCDF_FILE_H
#define SUBPIX_SINK_NETCDF_FILE_H

#include <netcdf.h>

#include "sink/notes.h"

typedef struct netcdf_file {
    const char *name; /* for messages */
    int id;
} netcdf_file;

typedef spx_status netcdf_work(const netcdf_file *file, void *context);

/* Each opens a file, does the work and closes it, with the library to itself. The second makes a
 * new file at `path`, in the classic 64-bit format, and calls it `name` in messages. */
spx_status netcdf_read(const char *path, netcdf_work *work, void *context);
spx_status netcdf_create(const char *path, const char *name, netcdf_work *work, void *context);

/* The library's results. A failure to read gives the cause alone. */
spx_status netcdf_was_read(int result);
spx_status netcdf_wrote(const netcdf_file *file, int result);

spx_status netcdf_put_text(const netcdf_file *file, int variable, const char *name,
                           const char *text);

/* Defines a variable with its long_name and units. */
spx_status netcdf_define(const netcdf_file *file, const char *const name_meaning_unit[3],
                         nc_type type, int rank, const int *dimensions, int *variable);

/* Finds a variable that lies over these dimensions, ended by NULL, and gives their lengths. */
spx_status netcdf_find(const netcdf_file *file, const char *name, const char *const *dimensions,
                       size_t *lengths, int *variable);

/* Notes are the global attributes that hold text. */
spx_status netcdf_put_notes(const netcdf_file *file, const notes *described);
spx_status netcdf_get_notes(const netcdf_file *file, void *stored);
spx_status netcdf_read_notes(const char *path, notes *stored);
spx_status netcdf_update_notes(const char *path, const notes *current);

#endif
