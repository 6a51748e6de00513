#include "plate/adjust.h"

#include <string.h>

#include "plate/linear_fit.h"

enum { MOST_STEPS = 40 };

trial trial_of(const problem *self, const solution *at) {
    const double *values = at->values;
    trial own = {self->fit->camera};
    spx_camera_model *camera = &own.camera;
    const double *const ranges[] = {camera->x_range, camera->y_range, camera->z_range};
    const double unit = half_diagonal(camera), width = half_width(camera);
    for (int axis = 0; axis < 3; axis++)
        own.level[axis] = values[LEVEL + (axis + 1) % 3] * width;
    for (int i = 2; i >= 0; i--) {
        double *row = camera->projection + 4 * i;
        row[3] = i == 2 ? 1 : values[PROJECTION + 4 * i + 3];
        for (int axis = 0; axis < 3; axis++) {
            row[axis] = values[PROJECTION + 4 * i + axis] / width;
            row[3] -= row[axis] * middle_of(ranges[axis]);
        }
        for (int k = 0; k < 4 && i < 2; k++)
            row[k] = unit * row[k] + (camera->frame_size[i] - 1) / 2.0 * camera->projection[8 + k];
    }
    for (int k = 0; k < 2; k++) {
        camera->radial[k] = values[RADIAL + k];
        camera->sensor_tilt[k] = values[TILT + k];
        camera->distortion_centre[k] =
            (camera->frame_size[k] - 1) / 2.0 + unit * values[CENTRE + k];
    }
    for (int i = 0; i < SPX_CORRECTION_TERMS; i++) {
        camera->column_correction[i] = values[CORRECTION + 2 * i];
        camera->row_correction[i] = values[CORRECTION + 2 * i + 1];
    }
    return own;
}

void find_residual(const trial *own, const spx_plate_dot *dot, double residual[2]) {
    double point[3];
    for (int axis = 0; axis < 3; axis++)
        point[axis] = dot->point[axis] + dot->level * own->level[axis];
    spx_camera_project(&own->camera, point, residual);
    residual[0] = dot->pixel[0] - residual[0];
    residual[1] = dot->pixel[1] - residual[1];
}

/* A dot of the plate has the same flaws in every image, so all its images are in one fold. */
static int fold_of(const spx_plate_dot *dot) {
    const double scrambled = fabs(sin(12.9898 * dot->point[0] + 78.233 * dot->point[1]));
    return (int)fmod(1e4 * scrambled, FOLDS);
}

bool is_fitted(const problem *self, const spx_plate_dot *dot) {
    return dot->is_used && (self->fold == NO_FOLD || fold_of(dot) != self->fold);
}

/* The px that a unit of an unknown costs. These weak pulls towards 0 settle what the dots leave
 * open, such as the centre of a distortion that is not there, or whether a level is deeper or
 * printed a little aside. */
static double pull_on(int unknown) {
    if (unknown > LEVEL && unknown < RADIAL)
        return 100;
    return unknown >= CORRECTION      ? 0.01
           : unknown >= TILT          ? 0.5
           : unknown >= RADIAL_FOURTH ? 0.2
                                      : 0;
}

static double cost_of(const problem *self, const solution *at) {
    const trial own = trial_of(self, at);
    double sum = 0, residual[2];
    for (int i = 0; i < UNKNOWNS; i++)
        sum += pow(pull_on(i) * at->values[i], 2);
    for (int i = 0; i < self->fit->dot_count; i += self->stride) {
        if (is_fitted(self, &self->fit->dots[i])) {
            find_residual(&own, &self->fit->dots[i], residual);
            sum += residual[0] * residual[0] + residual[1] * residual[1];
        }
    }
    return sum;
}

typedef struct normal_equations {
    double matrix[UNKNOWNS * UNKNOWNS], values[UNKNOWNS];
} normal_equations;

static void linearise(const problem *self, const solution *at, normal_equations *equations) {
    const double nudge = 1e-7;
    const int count = self->free_count;
    const trial own = trial_of(self, at);
    trial nudged[UNKNOWNS];
    memset(equations, 0, sizeof *equations);
    for (int k = 0; k < count; k++) {
        solution near = *at;
        near.values[self->free[k]] += nudge;
        nudged[k] = trial_of(self, &near);
        equations->matrix[k * count + k] = pow(pull_on(self->free[k]), 2);
        equations->values[k] = -equations->matrix[k * count + k] * at->values[self->free[k]];
    }
    for (int i = 0; i < self->fit->dot_count; i += self->stride) {
        const spx_plate_dot *dot = &self->fit->dots[i];
        if (!is_fitted(self, dot))
            continue;
        double residual[2], slopes[UNKNOWNS][2];
        find_residual(&own, dot, residual);
        for (int k = 0; k < count; k++) {
            double *slope = slopes[k];
            find_residual(&nudged[k], dot, slope);
            slope[0] = (residual[0] - slope[0]) / nudge;
            slope[1] = (residual[1] - slope[1]) / nudge;
            equations->values[k] += slope[0] * residual[0] + slope[1] * residual[1];
            for (int j = 0; j <= k; j++)
                equations->matrix[k * count + j] +=
                    slope[0] * slopes[j][0] + slope[1] * slopes[j][1];
        }
    }
}

static bool factor_damped(normal_equations *equations, int count, double damping) {
    for (int k = 0; k < count; k++)
        equations->matrix[k * count + k] *= 1 + damping;
    return factor_symmetric(equations->matrix, count);
}

void minimise(const problem *self, solution *at) {
    double cost = cost_of(self, at), damping = 1e-6;
    for (int step = 0; step < MOST_STEPS; step++) {
        const double before = cost;
        normal_equations equations;
        linearise(self, at, &equations);
        for (; cost == before && damping < 1e4; damping *= cost == before ? 10 : 0.1) {
            normal_equations damped = equations;
            solution next = *at;
            if (!factor_damped(&damped, self->free_count, damping))
                continue;
            solve_factored(damped.matrix, self->free_count, damped.values);
            for (int k = 0; k < self->free_count; k++)
                next.values[self->free[k]] += damped.values[k];
            const double next_cost = cost_of(self, &next);
            *at = next_cost < cost ? next : *at;
            cost = next_cost < cost ? next_cost : cost;
        }
        if (!(cost < (1 - 1e-4) * before))
            return;
    }
}

/* The direct linear transformation of Abdel-Aziz and Karara (1971). */
bool start_linearly(const problem *self, solution *at) {
    const spx_camera_model *camera = &self->fit->camera;
    const double *const ranges[] = {camera->x_range, camera->y_range, camera->z_range};
    linear_fit fit = {LEVEL};
    for (int i = 0; i < self->fit->dot_count; i++) {
        const spx_plate_dot *dot = &self->fit->dots[i];
        for (int row = 0; row < 2 && !(dot->level && self->fits_level); row++) {
            const double seen =
                (dot->pixel[row] - (camera->frame_size[row] - 1) / 2.0) / half_diagonal(camera);
            double terms[LEVEL] = {0};
            terms[4 * row + 3] = 1;
            for (int axis = 0; axis < 3; axis++) {
                const double own =
                    (dot->point[axis] - middle_of(ranges[axis])) / half_width(camera) +
                    (axis == 2 ? dot->level * at->values[LEVEL] : 0);
                terms[4 * row + axis] = own;
                terms[8 + axis] = -seen * own;
            }
            add_equation(&fit, terms, seen);
        }
    }
    for (int i = 2; i < LEVEL && self->depths == 1; i += 4)
        fit.matrix[i * LEVEL + i] = 1;
    const bool is_solved = solve_linear_fit(&fit);
    memcpy(at->values, fit.values, LEVEL * sizeof(double));
    return is_solved;
}

double standard_error(const problem *self, const solution *at,
                      double (*function)(const solution *at)) {
    const int count = self->free_count;
    normal_equations equations;
    double slopes[UNKNOWNS], variance = 0;
    linearise(self, at, &equations);
    for (int k = 0; k < count; k++) {
        solution near = *at;
        near.values[self->free[k]]++;
        equations.values[k] = slopes[k] = function(&near) - function(at);
    }
    if (!factor_damped(&equations, count, 1e-8))
        return INFINITY;
    solve_factored(equations.matrix, count, equations.values);
    for (int k = 0; k < count; k++)
        variance += slopes[k] * equations.values[k];
    return sqrt(variance * cost_of(self, at) / MAX(2 * self->fit->dot_count - count, 1));
}
