/* A colour camera's raw frame looks like a grey one. Its pattern of filters stands still, though,
 * and pulls every displacement to an even number of pixels. */
#ifndef SUBPIX_SOURCE_MOSAIC_H
#define SUBPIX_SOURCE_MOSAIC_H

#include "source/source.h"

/* Looks at the first frame that can be read, of a source that has not moved on yet. */
spx_status check_not_mosaic(spx_source *source);

/* The same for a frame that has been read already. */
spx_status check_frame_not_mosaic(const spx_source *source, const spx_image *frame);

#endif
