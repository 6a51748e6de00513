/* A mask that is found from the recording: the parts in which no particles are seen. */
#ifndef SUBPIX_PIV_FILES_FOUND_MASK_H
#define SUBPIX_PIV_FILES_FOUND_MASK_H

#include "source/schedule.h"

/* Sets those pixels of the mask to 1, and leaves the others. It reads the source afresh. */
spx_status add_found_mask(const spx_source *source, const schedule *plan, uint8_t *mask);

#endif
