/* Bead traces in QTrk's text and binary formats; docs/files.md has their layouts. Text has no place
 * for flags, so they go into its second file, of frame information. */
#ifndef SUBPIX_TRACK_FILES_QTRK_TRACES_H
#define SUBPIX_TRACK_FILES_QTRK_TRACES_H

#include "sink/sink.h"

extern const sink_format qtrk_text_format, qtrk_binary_format;

#endif
