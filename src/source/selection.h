/* Which of a file's stored images make its frames: one channel and plane, perhaps summed in groups.
 */
#ifndef SUBPIX_SOURCE_SELECTION_H
#define SUBPIX_SOURCE_SELECTION_H

#include "formats/format.h"

/* Frame n is the sum of `group` images, which are `step` apart and start at first + n * group *
 * step. */
typedef struct selection {
    int first, step, group, frames;
} selection;

/* Refuses options that do not suit the file, and a file that needs one. If `is_lenient`, a channel
 * or plane that is not chosen is the first. A layout without a format is that of a video or a pipe.
 */
spx_status select_frames(const char *name, const spx_reading *reading, bool is_lenient,
                         const file_layout *layout, selection *chosen);

static inline int image_of_frame(const selection *self, int64_t frame) {
    return self->first + (int)frame * self->group * self->step;
}

/* As a format's decode(), of a frame. A sum must be wanted as floats. */
spx_status decode_selected(decoder *input, const file_layout *layout, const selection *chosen,
                           int64_t frame, frame_shape wanted, void *pixels);

#endif
