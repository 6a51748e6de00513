/* The shift of each frame, from an option or a file. */
#ifndef SUBPIX_SHIFT_FILES_SHIFT_LIST_H
#define SUBPIX_SHIFT_FILES_SHIFT_LIST_H

#include "base/common.h"
#include "subpix/run.h"

typedef struct shift_list {
    const spx_shift_job *job;
    double factor;     /* to pixels, with the sign */
    double (*rows)[3]; /* frame, dx and dy, by frame */
    int64_t count;
} shift_list;

/* The caller frees `rows`, even after a failure. `scale` is NaN for pixels. */
spx_status shift_list_load(shift_list *self, const spx_shift_job *job, double scale);

/* Whether there is a row for each of the frames from `first` to before `end`, and if those are all
 * of the input, no other. */
spx_status shift_list_check(const shift_list *self, int64_t first, int64_t end, bool is_all);

spx_status shift_of_frame(const shift_list *self, int64_t frame, double shift[2]);

#endif
