/* The .cih or .cihx file that lies beside a Photron .mraw file and says what it holds. */
#ifndef SUBPIX_FORMATS_PHOTRON_HEADER_H
#define SUBPIX_FORMATS_PHOTRON_HEADER_H

#include <limits.h>

#include "formats/format.h"

typedef struct photron_header {
    int64_t width, height, frames, bits;
    int64_t step; /* one frame in this many was saved */
    double rate;  /* frames a second as recorded, or 0 */
} photron_header;

/* Reads the header of that .mraw file. If there is one of each kind, they must agree. */
spx_status read_photron_header(const char *frames_path, photron_header *header);

/* For the contents of a .cihx file, or else of a .cih file. */
spx_status parse_photron_header(const char *text, size_t size, bool is_xml, photron_header *header);

/* Returns the name of the .mraw file if `path` names its header and it is there, or else `path`. */
const char *photron_frames_name(const char *path, char name[PATH_MAX]);

#endif
