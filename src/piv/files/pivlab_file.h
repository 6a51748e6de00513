/* A flow field as a MATLAB file, with the variables that PIVlab exports for one pair. As there, y
 * runs down and v points down. */
#ifndef SUBPIX_PIV_FILES_PIVLAB_FILE_H
#define SUBPIX_PIV_FILES_PIVLAB_FILE_H

#include "sink/sink.h"

/* The names of the units are in ASCII. */
spx_status write_pivlab_file(const char *path, const sink_spec *spec, const spx_record *record,
                             const char *length_unit, const char *motion_unit);

#endif
