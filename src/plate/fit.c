/* A pinhole with a tilted sensor is a general projection, which a linear fit starts and
 * Levenberg-Marquardt refines. Distortion and a polynomial are added only as far as they bring dots
 * that were left out of the fit closer to the model. */
#include "plate/fit.h"

#include <string.h>

#include "dsp/median.h"
#include "plate/linear_fit.h"
#include "plate/model.h"

/* The unknowns. The projection is from the world about the dots' middle, in units of half their
 * width, to px about the frame's middle, in units of half its diagonal. Its last entry is 1. */
enum {
    PROJECTION = 0,
    LEVEL = 11, /* the second level's depth, and then its offset along x and y */
    RADIAL = LEVEL + 3,
    RADIAL_FOURTH,
    CENTRE,
    TILT = CENTRE + 2,
    CORRECTION = TILT + 2,
    UNKNOWNS = CORRECTION + 2 * SPX_CORRECTION_TERMS
};

enum { FOLDS = 4, NO_FOLD = -1, MOST_TRIAL_DOTS = 800, MOST_STEPS = 40 };

/* Each model has the unknowns before its `end`. */
static const struct {
    int end, least_dots;
    const char *name;
} MODELS[] = {
    {RADIAL, 0, "a pinhole"},
    {RADIAL_FOURTH, 12, "a pinhole with radial distortion"},
    {CORRECTION, 30, "a pinhole with radial distortion and a tilted sensor"},
    {UNKNOWNS, 80, "a pinhole with distortion and a polynomial correction"},
};
enum { LAST_PHYSICAL_MODEL = 2 };

typedef struct problem {
    spx_plate_fit *fit;
    bool fits_level, fits_level_offset;
    int depths; /* how many different z the dots have, up to 3 */
    int free[UNKNOWNS], free_count;
    int fold;   /* the share of the dots that is left out, or NO_FOLD */
    int stride; /* only every so many dots count */
} problem;

typedef struct solution {
    double values[UNKNOWNS];
} solution;

typedef struct trial {
    spx_camera_model camera;
    double level[3]; /* how far the second level lies from its sites */
} trial;

static double half_width(const spx_camera_model *camera) {
    return MAX(camera->x_range[1] - camera->x_range[0], camera->y_range[1] - camera->y_range[0]) /
           2;
}

static trial trial_of(const problem *self, const solution *at) {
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

static void find_residual(const trial *own, const spx_plate_dot *dot, double residual[2]) {
    double point[3];
    for (int axis = 0; axis < 3; axis++)
        point[axis] = dot->point[axis] + dot->level * own->level[axis];
    spx_camera_project(&own->camera, point, residual);
    residual[0] = dot->pixel[0] - residual[0];
    residual[1] = dot->pixel[1] - residual[1];
}

/* A dot of the plate has the same flaws in every image, so all its images are in one fold. */
static int fold_of(const spx_plate_dot *dot) {
    const double place[] = {dot->point[0] + 0.0, dot->point[1] + 0.0}; /* without -0 */
    return (int)((hash_bytes(HASH_START, place, sizeof place) * HASH_START >> 40) % FOLDS);
}

static bool is_fitted(const problem *self, const spx_plate_dot *dot) {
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

static void choose_unknowns(problem *self, int model) {
    self->free_count = 0;
    for (int i = 0; i < MODELS[model].end; i++) {
        const int z_power =
            i >= CORRECTION ? CORRECTION_POWERS[(i - CORRECTION) / 2][2] : i < LEVEL && i % 4 == 2;
        const bool is_offset = i > LEVEL && i < RADIAL;
        if (i == LEVEL  ? self->fits_level
            : is_offset ? self->fits_level_offset
                        : z_power < self->depths)
            self->free[self->free_count++] = i;
    }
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

static void minimise(const problem *self, solution *at) {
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
static bool start_linearly(const problem *self, solution *at) {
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

/* The mean distance of dots from a model that was fitted without them. */
static double left_out_error(problem *self, const solution *whole) {
    double sum = 0, residual[2];
    for (self->fold = 0; self->fold < FOLDS; self->fold++) {
        solution part = *whole;
        minimise(self, &part);
        const trial own = trial_of(self, &part);
        for (int i = 0; i < self->fit->dot_count; i += self->stride) {
            const spx_plate_dot *dot = &self->fit->dots[i];
            find_residual(&own, dot, residual);
            sum += dot->is_used && !is_fitted(self, dot) ? hypot(residual[0], residual[1]) : 0;
        }
    }
    self->fold = NO_FOLD;
    return sum;
}

/* Fits each model from the one before, and returns the best. A larger one must gain a tenth. */
static int choose_model(problem *self, const solution *start, solution *fitted) {
    int best = 0;
    double least = INFINITY;
    self->stride = CEIL_DIV(self->fit->dot_count, MOST_TRIAL_DOTS);
    for (int model = 0; model < LENGTH(MODELS) && self->fit->dot_count >= MODELS[model].least_dots;
         model++) {
        fitted[model] = model ? fitted[model - 1] : *start;
        choose_unknowns(self, model);
        minimise(self, &fitted[model]);
        const double error = left_out_error(self, &fitted[model]);
        best = error < 0.9 * least ? model : best;
        least = best == model ? error : least;
    }
    self->stride = 1;
    return best;
}

/* Fits a model to all the dots, and leaves out those over four times the median distance from it,
 * which noise reaches in 1 of 60,000. Returns how many dots that changed. */
static int fit_and_screen(problem *self, int model, solution *at, float *distances) {
    spx_plate_fit *fit = self->fit;
    choose_unknowns(self, model);
    minimise(self, at);
    const trial own = trial_of(self, at);
    for (int i = 0; i < fit->dot_count; i++) {
        find_residual(&own, &fit->dots[i], fit->dots[i].residual);
        distances[i] =
            fminf((float)hypot(fit->dots[i].residual[0], fit->dots[i].residual[1]), 1e9F);
    }
    const double limit = MAX(4 * sorted_median(distances, fit->dot_count), 0.1);
    int changed = 0;
    for (spx_plate_dot *dot = fit->dots; dot != fit->dots + fit->dot_count; dot++) {
        const int is_used = hypot(dot->residual[0], dot->residual[1]) <= limit;
        changed += is_used != dot->is_used;
        dot->is_used = is_used;
    }
    return changed;
}

/* The determinant of the projection, which is positive if it sees a right-handed world. */
static double handedness_of(const solution *at) {
    const double *m = at->values + PROJECTION;
    return m[0] * (m[5] * m[10] - m[6] * m[9]) - m[1] * (m[4] * m[10] - m[6] * m[8]) +
           m[2] * (m[4] * m[9] - m[5] * m[8]);
}

static double level_of(const solution *at) {
    return at->values[LEVEL];
}

/* Of a function that is linear in each unknown. */
static double standard_error(const problem *self, const solution *at,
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

static void survey_dots(problem *self) {
    spx_plate_fit *fit = self->fit;
    double *const ranges[] = {fit->camera.x_range, fit->camera.y_range, fit->camera.z_range};
    const double level = isnan(fit->second_level) ? 0 : fit->second_level;
    for (int axis = 0; axis < 3; axis++) {
        ranges[axis][0] = INFINITY;
        ranges[axis][1] = -INFINITY;
        for (spx_plate_dot *dot = fit->dots; dot != fit->dots + fit->dot_count; dot++) {
            const double own = dot->point[axis] + (axis == 2 ? dot->level * level : 0);
            ranges[axis][0] = MIN(ranges[axis][0], own);
            ranges[axis][1] = MAX(ranges[axis][1], own);
        }
    }
    self->depths = 1 + has_depth(&fit->camera);
    for (spx_plate_dot *dot = fit->dots; dot != fit->dots + fit->dot_count; dot++) {
        dot->is_used = 1;
        self->fits_level |= dot->level && isnan(fit->second_level);
        self->fits_level_offset |= dot->level && dot->point[2] != fit->dots->point[2];
        if (dot->point[2] > ranges[2][0] && dot->point[2] < ranges[2][1])
            self->depths = 3;
    }
}

static double residual_of(const spx_plate_fit *fit) {
    double squares = 0, used = 0;
    for (const spx_plate_dot *dot = fit->dots; dot != fit->dots + fit->dot_count; dot++) {
        squares += dot->is_used ? pow(dot->residual[0], 2) + pow(dot->residual[1], 2) : 0;
        used += dot->is_used;
    }
    return sqrt(squares / used);
}

spx_status fit_camera(spx_plate_fit *fit, fit_report *report) {
    problem self = {fit, .fold = NO_FOLD, .stride = 1};
    survey_dots(&self);
    solution start = {0}, fitted[LENGTH(MODELS)];
    start.values[LEVEL] =
        isnan(fit->second_level) ? 0 : fit->second_level / half_width(&fit->camera);
    if (!start_linearly(&self, &start))
        return FAIL(SPX_ERROR_INPUT, "the dots do not settle a camera; show more of the plate");
    float *distances = calloc((size_t)fit->dot_count, sizeof *distances);
    if (!distances)
        return OUT_OF_MEMORY();
    int model = choose_model(&self, &start, fitted);
    if (fit_and_screen(&self, model, &fitted[model], distances))
        model = choose_model(&self, &start, fitted);
    for (int round = 0; round < 3 && fit_and_screen(&self, model, &fitted[model], distances);)
        round++;
    free(distances);
    const trial best = trial_of(&self, &fitted[model]);
    const int physical = MIN(model, LAST_PHYSICAL_MODEL);
    choose_unknowns(&self, physical);
    *report = (fit_report){
        MODELS[model].name,
        handedness_of(&fitted[physical]) / standard_error(&self, &fitted[physical], handedness_of),
        half_width(&fit->camera) * standard_error(&self, &fitted[physical], level_of)};
    fit->camera = best.camera;
    fit->camera.residual = residual_of(fit);
    fit->second_level = self.fits_level ? best.level[2] : fit->second_level;
    return SPX_OK;
}
