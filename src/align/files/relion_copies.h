/* The gain and the defects as RELION must apply them. It takes the files that a STAR file names as
 * they are, so it gets copies beside the STAR file where the user's would not do.
 *
 * A copy is named by the checksum of its contents. A later run into the same folder therefore never
 * changes a file that earlier STAR files name. */
#ifndef SUBPIX_ALIGN_FILES_RELION_COPIES_H
#define SUBPIX_ALIGN_FILES_RELION_COPIES_H

#include "align/files/calibration.h"
#include "run/inputs.h"

/* Sets the names that STAR files give, and checks the copies as outputs. */
spx_status declare_relion_copies(calibration *self, const char *star, const input_list *inputs);

/* Writes those that are not there yet. */
spx_status save_relion_copies(calibration *self);

#endif
