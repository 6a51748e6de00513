/* Flow fields in the forms of other programs, a file for each pair. In all but PIVlab's, y runs up
 * from the centre of the last row of pixels, and v points up. */
#ifndef SUBPIX_PIV_FILES_FIELD_FILES_H
#define SUBPIX_PIV_FILES_FIELD_FILES_H

#include "sink/sink.h"

extern const sink_format field_file_format;

#endif
