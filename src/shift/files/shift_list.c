#include "shift/files/shift_list.h"

#include <math.h>
#include <stdlib.h>

#include "formats/format.h"
#include "formats/table.h"
#include "run/options.h"
#include "sink/notes_beside.h"

static int by_frame(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static spx_status check_noted_scale(const char *path, const notes *stored, double scale) {
    const char *text = notes_find(stored, "scale");
    spx_run_params then = spx_run_defaults();
    const bool is_known = read_run_setting(stored, "scale", &then) == SPX_OK;
    if (!text || (is_known && isnan(then.scale) && isnan(scale)))
        return SPX_OK;
    if (fit_of_notes(path, stored) >= NOTES_UNPROVEN)
        return FAIL(
            SPX_ERROR_INPUT,
            "%s has changed since its notes, which say scale %s, were written; delete %s%s, "
            "and give the scale that it has now",
            path, text, path, NOTES_ENDING);
    return is_known && fabs(then.scale - scale) <= 1e-9 * scale
               ? SPX_OK
               : FAIL(SPX_ERROR_ARGUMENT, "%s was written with scale %s; give the same here", path,
                      text);
}

/* Drift that was written with a scale looks just like pixels. */
static spx_status check_scale(const char *path, double scale) {
    notes stored = {0};
    const spx_status status = read_notes_beside(path, &stored) == SPX_OK
                                  ? check_noted_scale(path, &stored, scale)
                                  : SPX_OK;
    notes_free(&stored);
    return status;
}

spx_status shift_list_load(shift_list *self, const spx_shift_job *job, double scale) {
    *self = (shift_list){job, (job->undo ? -1 : 1) / (isnan(scale) ? 1 : scale)};
    if (isnan(job->by[0]) == !*job->shifts)
        return FAIL(SPX_ERROR_ARGUMENT, "give either --by DX,DY or --shifts FILE");
    if (!*job->shifts)
        return SPX_OK;
    if (has_extension(job->shifts, "nc star"))
        return FAIL(SPX_ERROR_ARGUMENT, "%s is not a table of text; write the drift as .csv",
                    job->shifts);
    TRY(load_table(job->shifts, (const char *[]){"frame", "dx", "dy", NULL}, FIRST_COUNTS_ROWS,
                   (double **)&self->rows, &self->count));
    qsort(self->rows, (size_t)self->count, sizeof *self->rows, by_frame);
    for (int64_t i = 0; i < self->count; i++) {
        const double frame = self->rows[i][0];
        if (frame < 0 || frame != floor(frame) || (i && frame == self->rows[i - 1][0]))
            return FAIL(SPX_ERROR_INPUT,
                        "%s has a row too many for frame %g; number the frames from 0, once each",
                        job->shifts, frame);
    }
    return check_scale(job->shifts, scale);
}

static const double *row_of(const shift_list *self, int64_t frame) {
    return bsearch(&(double){(double)frame}, self->rows, (size_t)self->count, sizeof *self->rows,
                   by_frame);
}

spx_status shift_list_check(const shift_list *self, int64_t first, int64_t end, bool is_all) {
    if (self->rows && is_all && self->count != end)
        return FAIL(SPX_ERROR_INPUT,
                    "%s has %lld rows, but there are %lld frames; give one for each",
                    self->job->shifts, (long long)self->count, (long long)end);
    for (int64_t frame = first; frame < end && self->rows; frame++)
        TRY(shift_of_frame(self, frame, (double[2]){0}));
    return SPX_OK;
}

spx_status shift_of_frame(const shift_list *self, int64_t frame, double shift[2]) {
    const double *row = self->rows ? row_of(self, frame) : NULL;
    if (self->rows && !row)
        return FAIL(SPX_ERROR_INPUT,
                    "%s has %lld rows, and none for frame %lld; give one for each, counted from 0",
                    self->job->shifts, (long long)self->count, (long long)frame);
    for (int axis = 0; axis < 2; axis++)
        shift[axis] = self->factor * (row ? row[1 + axis] : self->job->by[axis]);
    return SPX_OK;
}
