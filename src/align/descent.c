/* Minimises the misfit of the two layers over the frames' drifts. */
#include "align/layers.h"

enum { GRADIENT_SUMS = 5, MOST_DESCENTS = 30, MOST_TRIALS = 6 };

/* A step that lowers the misfit by less is not progress. A fall of 1/2 is one standard error. */
static const double NEGLIGIBLE_GAIN = 0.25;
static const double SETTLED_STEP = 0.002, LONGEST_STEP = 8; /* px */

/* Chooses a direction by conjugate gradients (Polak and Ribiere 1969), preconditioned with the
 * steps that Newton's method would take if the layers were known. Those steps alone converge
 * slowly, since a longer drift of a fainter layer fits almost as well. `longest` gets the most px
 * by which the direction moves any frame. */
static spx_status choose_direction(layers *self, bool starts_afresh, double *longest) {
    registration *search = self->search;
    const workspace *work = search->movie->work;
    const int frames = search->frame_slots;
    TRY(SUM_STAGE(work->stages, misfit_gradient, band_box(search, frames), self->setup,
                  search->totals, 0, self->member_table, search->bands, self->planes));
    TRY(workspace_download(work, search->totals, (size_t)frames * GRADIENT_SUMS * sizeof(float),
                           search->sums));
    const double xx = search->sums[2], xy = search->sums[3], yy = search->sums[4];
    const double determinant = 2 * M_PI * (xx * yy - xy * xy);
    double turned = 0, former = 0;
    for (int i = 0; i < frames; i++) {
        layer_step *step = &self->steps[i];
        const bool moves = self->members[i].scale > 0 && determinant > 0;
        const float *slope = search->sums + i * GRADIENT_SUMS;
        const double newton[2] = {moves ? (xy * slope[1] - yy * slope[0]) / determinant : 0,
                                  moves ? (xy * slope[0] - xx * slope[1]) / determinant : 0};
        for (int axis = 0; axis < 2; axis++) {
            turned += newton[axis] * (slope[axis] - step->slope[axis]);
            former += step->newton[axis] * step->slope[axis];
            step->slope[axis] = slope[axis];
            step->newton[axis] = newton[axis];
        }
    }
    const double memory = starts_afresh || former == 0 ? 0 : MAX(turned / former, 0);
    *longest = 0;
    for (int i = 0; i < frames; i++) {
        layer_step *step = &self->steps[i];
        for (int axis = 0; axis < 2; axis++) {
            step->start[axis] = search->fits[i].drift[axis];
            step->direction[axis] =
                step->newton[axis] + (memory > 0 ? memory * step->direction[axis] : 0);
            *longest = MAX(*longest, fabs(step->direction[axis]));
        }
    }
    return SPX_OK;
}

static spx_status try_length(layers *self, double length, double *misfit) {
    for (int i = 0; i < self->search->frame_slots; i++)
        for (int axis = 0; axis < 2; axis++)
            self->search->fits[i].drift[axis] =
                self->steps[i].start[axis] + length * self->steps[i].direction[axis];
    return layers_solve(self, misfit);
}

/* Triples the step while the misfit falls, and ends at the lowest point of a parabola through the
 * last three. `length` is 0 if nothing was gained. */
static spx_status search_line(layers *self, double most, double *length, double *misfit) {
    double at[3] = {0, 0, MIN(1, most)}, value[3] = {*misfit, *misfit};
    TRY(try_length(self, at[2], &value[2]));
    for (int trial = 0; trial < MOST_TRIALS && value[2] < value[1] && at[2] < most; trial++) {
        for (int k = 0; k < 2; k++) {
            at[k] = at[k + 1];
            value[k] = value[k + 1];
        }
        TRY(try_length(self, at[2] = MIN(3 * at[1], most), &value[2]));
    }
    if (value[2] < value[1]) {
        *length = at[2];
        *misfit = value[2];
        return SPX_OK;
    }
    const double before = (at[1] - at[0]) * (value[2] - value[1]);
    const double after = (at[2] - at[1]) * (value[0] - value[1]);
    *length = before + after > 0 ? at[1] + ((at[2] - at[1]) * after - (at[1] - at[0]) * before) /
                                               (2 * (before + after))
                                 : at[2] / 3;
    TRY(try_length(self, *length, misfit));
    return *misfit < value[1] ? SPX_OK : try_length(self, *length = at[1], misfit);
}

spx_status layers_descend(layers *self, double *misfit) {
    TRY(layers_solve(self, misfit));
    for (int descents = 0, idle = 0; descents < MOST_DESCENTS && idle < 2; descents++) {
        const double before = *misfit;
        double longest, length;
        TRY(choose_direction(self, descents == 0 || idle, &longest));
        if (!isnormal(longest))
            break;
        TRY(search_line(self, LONGEST_STEP / longest, &length, misfit));
        const bool gained = before - *misfit > NEGLIGIBLE_GAIN && length * longest > SETTLED_STEP;
        idle = gained ? 0 : idle + 1;
    }
    return SPX_OK;
}
