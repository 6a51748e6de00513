/* The records that follow the pixels of a LaVision .im7 file. Only they say which camera took each
 * frame, when, and at what scale. */
#ifndef SUBPIX_FORMATS_IM7_RECORDS_H
#define SUBPIX_FORMATS_IM7_RECORDS_H

#include "formats/format.h"

/* Reads them from `place` on, and sets the layout's channels, steps, times and pixel size. Its
 * planes and its count of images are set already. If the records are cut short, it sets only
 * `is_cut`. */
spx_status read_im7_records(const decoder *input, uint64_t place, file_layout *layout,
                            bool *is_cut);

#endif
