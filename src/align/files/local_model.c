#include "align/files/local_model.h"

#include <string.h>

#include "dsp/least_squares.h"

/* Our field is at most a cubic in space, which this many points along each axis sample well. */
enum { SIDE = 8, POINTS = SIDE * SIDE };

/* RELION's x and y run from -0.5 to 0.5 over the frame, and its terms are 1, x, xx, y, yy, xy. */
static void space_terms_at(int point, double terms[MODEL_SPACE_TERMS]) {
    const int column = point % SIDE, row = point / SIDE;
    const double x = (column + 0.5) / SIDE - 0.5, y = (row + 0.5) / SIDE - 0.5;
    memcpy(terms, (double[]){1, x, x * x, y, y * y, x * y}, MODEL_SPACE_TERMS * sizeof *terms);
}

/* RELION's time counts its frames from the start frame. One of ours stands at the middle of its
 * group, and its motion is measured from the middle of the first group. */
static void time_terms_at(const local_model *self, int64_t frame, double terms[MODEL_TIME_TERMS]) {
    const double start = (self->group - 1) / 2.0;
    const double time = (double)(frame - self->origin) * self->group + start;
    for (int k = 0; k < MODEL_TIME_TERMS; k++)
        terms[k] = pow(time, k + 1) - pow(start, k + 1);
}

static spx_status add_frame(local_model *self, const spx_align *plan, int index,
                            const double drift[2], const double time[MODEL_TIME_TERMS]) {
    for (int j = 0; j < MODEL_TIME_TERMS; j++)
        for (int k = 0; k < MODEL_TIME_TERMS; k++)
            self->time[j][k] += time[j] * time[k];
    for (int point = 0; point < POINTS; point++) {
        double space[MODEL_SPACE_TERMS], motion[2];
        space_terms_at(point, space);
        TRY(spx_align_motion(plan, index, (space[1] + 0.5) * self->width,
                             (space[3] + 0.5) * self->height, &motion[0], &motion[1]));
        for (int axis = 0; axis < 2; axis++)
            for (int j = 0; j < MODEL_SPACE_TERMS; j++)
                for (int k = 0; k < MODEL_TIME_TERMS; k++)
                    self->sides[axis][j][k] += (drift[axis] - motion[axis]) * space[j] * time[k];
    }
    return SPX_OK;
}

spx_status local_model_add(local_model *self, const spx_align *plan, const spx_align_result *result,
                           int64_t number) {
    self->has_motion |= result->is_local != 0;
    for (int i = 0; i < result->count; i++) {
        if (result->flag[i])
            continue;
        if (self->frames++ == 0)
            self->origin = number + i;
        double time[MODEL_TIME_TERMS];
        time_terms_at(self, number + i, time);
        TRY(add_frame(self, plan, i, (double[]){result->dx[i], result->dy[i]}, time));
    }
    return SPX_OK;
}

/* Returns the highest degree in time that the frames determine. */
static int factor_time(const local_model *self, double *matrix) {
    int degree = (int)MIN(self->frames - 1, MODEL_TIME_TERMS);
    for (; degree > 0; degree--) {
        for (int j = 0; j < degree; j++)
            memcpy(matrix + j * degree, self->time[j], (size_t)degree * sizeof *matrix);
        if (factor_symmetric(matrix, degree))
            break;
    }
    return degree;
}

static bool factor_space(double matrix[MODEL_SPACE_TERMS * MODEL_SPACE_TERMS]) {
    for (int point = 0; point < POINTS; point++) {
        double terms[MODEL_SPACE_TERMS];
        space_terms_at(point, terms);
        for (int j = 0; j < MODEL_SPACE_TERMS; j++)
            for (int k = 0; k < MODEL_SPACE_TERMS; k++)
                matrix[j * MODEL_SPACE_TERMS + k] += terms[j] * terms[k];
    }
    return factor_symmetric(matrix, MODEL_SPACE_TERMS);
}

bool local_model_solve(const local_model *self,
                       double factors[2][MODEL_SPACE_TERMS][MODEL_TIME_TERMS]) {
    double time[MODEL_TIME_TERMS * MODEL_TIME_TERMS];
    double space[MODEL_SPACE_TERMS * MODEL_SPACE_TERMS] = {0};
    const int degree = factor_time(self, time);
    if (!self->has_motion || degree < 1 || !factor_space(space))
        return false;
    for (int axis = 0; axis < 2; axis++) {
        for (int k = 0; k < MODEL_TIME_TERMS; k++) {
            double column[MODEL_SPACE_TERMS];
            for (int j = 0; j < MODEL_SPACE_TERMS; j++)
                column[j] = k < degree ? self->sides[axis][j][k] : 0;
            solve_factored(space, MODEL_SPACE_TERMS, column);
            for (int j = 0; j < MODEL_SPACE_TERMS; j++)
                factors[axis][j][k] = column[j];
        }
        for (int j = 0; j < MODEL_SPACE_TERMS; j++)
            solve_factored(time, degree, factors[axis][j]);
    }
    return true;
}
