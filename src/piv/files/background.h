/* The backgrounds of a PIV recording: one for the first frames of its pairs, and one for the
 * second, since the two pulses of a laser differ. */
#ifndef SUBPIX_PIV_FILES_BACKGROUND_H
#define SUBPIX_PIV_FILES_BACKGROUND_H

#include "source/schedule.h"

typedef enum background_kind {
    BACKGROUND_FOUND, /* a median of a few pairs, only where still things lie over a flow */
    BACKGROUND_MINIMUM,
    BACKGROUND_MEAN,
} background_kind;

/* Reads the recording again, and leaves `source` as it is. The caller frees the images' pixels even
 * after a failure. They stay NULL if a background was to be found and none is needed. */
spx_status make_backgrounds(const spx_source *source, const schedule *plan, background_kind kind,
                            spx_image *backgrounds);

#endif
