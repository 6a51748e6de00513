/* The header and coordinates of a NetCDF result, in the classic 64-bit format. */
#ifndef SUBPIX_SINK_NETCDF_HEADER_H
#define SUBPIX_SINK_NETCDF_HEADER_H

#include <sys/types.h>

#include "sink/sink.h"

/* Makes a new file without records. The notes are its global attributes. */
spx_status netcdf_write_header(const sink_spec *spec, const char *path);

/* Where the records start. Fails unless each is the method's columns and then the job's number. */
spx_status netcdf_find_records(const sink_spec *spec, const char *path, off_t *start);

#endif
