/* Distortion and a polynomial are added to a pinhole only as far as they bring dots that were left
 * out of the fit closer to the model. */
#include "plate/fit.h"

#include "dsp/median.h"
#include "plate/adjust.h"

enum { MOST_TRIAL_DOTS = 800 };

/* In px: no dot that is closer to the model is left out, or taken for something else. */
static const double LEAST_OUTLIER = 0.1, LEAST_STRAY = 2;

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
enum { STIFF_MODEL = 1, LAST_PHYSICAL_MODEL = 2 };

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
static int fit_and_screen(problem *self, int model, double least_limit, solution *at,
                          float *distances) {
    spx_plate_fit *fit = self->fit;
    choose_unknowns(self, model);
    minimise(self, at);
    const trial own = trial_of(self, at);
    for (int i = 0; i < fit->dot_count; i++) {
        find_residual(&own, &fit->dots[i], fit->dots[i].residual);
        distances[i] =
            fminf((float)hypot(fit->dots[i].residual[0], fit->dots[i].residual[1]), 1e9F);
    }
    const double limit = MAX(4 * sorted_median(distances, fit->dot_count), least_limit);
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

static spx_status start_problem(problem *self, spx_plate_fit *fit, solution *start) {
    *self = (problem){fit, .fold = NO_FOLD, .stride = 1};
    survey_dots(self);
    *start = (solution){0};
    start->values[LEVEL] =
        isnan(fit->second_level) ? 0 : fit->second_level / half_width(&fit->camera);
    return start_linearly(self, start)
               ? SPX_OK
               : FAIL(SPX_ERROR_INPUT, "the dots do not settle a camera; show more of the plate");
}

/* Something beside the plate may pass for a dot. A polynomial would bend to meet it, so such strays
 * are found with a stiff model first, and taken off the list. */
static void drop_strays(problem *self, solution at, float *distances) {
    spx_plate_fit *fit = self->fit;
    for (int round = 0;
         round < 3 && fit_and_screen(self, STIFF_MODEL, LEAST_STRAY, &at, distances);)
        round++;
    int kept = 0;
    for (int i = 0; i < fit->dot_count; i++)
        if (fit->dots[i].is_used)
            fit->dots[kept++] = fit->dots[i];
    fit->dot_count = kept;
}

static spx_status fit_best_model(spx_plate_fit *fit, float *distances, fit_report *report) {
    problem self;
    solution start, fitted[LENGTH(MODELS)];
    TRY(start_problem(&self, fit, &start));
    drop_strays(&self, start, distances);
    TRY(start_problem(&self, fit, &start));
    int model = choose_model(&self, &start, fitted);
    if (fit_and_screen(&self, model, LEAST_OUTLIER, &fitted[model], distances))
        model = choose_model(&self, &start, fitted);
    for (int round = 0;
         round < 3 && fit_and_screen(&self, model, LEAST_OUTLIER, &fitted[model], distances);)
        round++;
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

spx_status fit_camera(spx_plate_fit *fit, fit_report *report) {
    float *distances = calloc((size_t)fit->dot_count, sizeof *distances);
    const spx_status status = distances ? fit_best_model(fit, distances, report) : OUT_OF_MEMORY();
    free(distances);
    return status;
}
