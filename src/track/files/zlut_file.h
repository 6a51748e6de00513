/* z tables in files. */
#ifndef SUBPIX_TRACK_FILES_ZLUT_FILE_H
#define SUBPIX_TRACK_FILES_ZLUT_FILE_H

#include "sink/notes.h"
#include "subpix/io.h"

/* As spx_zlut_save(), with notes of how it was made. It adds the table's own to them. */
spx_status zlut_save(const spx_zlut *table, notes *described, const char *path);

#endif
