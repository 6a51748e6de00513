/* Reading traces in QTrk's text and binary formats; docs/files.md has their layouts. */
#ifndef SUBPIX_FORCE_FILES_QTRK_READER_H
#define SUBPIX_FORCE_FILES_QTRK_READER_H

#include <limits.h>

#include "formats/table.h"

/* Whether it is a .bin file, or a .txt file that starts with a line of QTrk's. */
bool is_qtrk_file(const char *path);

/* The file that may hold the flags of traces in text, or an empty name. */
const char *name_qtrk_flags(const char *path, char name[PATH_MAX]);

/* As read_traces(). */
spx_status read_qtrk_traces(const char *path, row_visitor *visit, void *context,
                            double *frame_time);

#endif
