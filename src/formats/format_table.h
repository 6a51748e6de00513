/* The table of formats. A new one is a file that defines an image_format, and an entry here. */
#ifndef SUBPIX_FORMATS_FORMAT_TABLE_H
#define SUBPIX_FORMATS_FORMAT_TABLE_H

#include "formats/format.h"

/* Finds the open file's format, by its contents where they tell, and probes it. */
spx_status probe_file(decoder *input, const spx_reading *reading, file_layout *layout);

/* The format whose names end as this one does, or NULL. */
const image_format *format_of_name(const char *path);

static inline bool is_image_name(const char *path) {
    return format_of_name(path) != NULL;
}

/* "TIFF, PNG, ... or PGM", for messages. */
enum { FORMAT_NAMES_SIZE = 512 };
const char *name_formats(char names[FORMAT_NAMES_SIZE]);

#endif
