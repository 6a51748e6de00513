#include "align/field.h"

#include <string.h>

#include "dsp/least_squares.h"
#include "dsp/median.h"

enum { SPACE_DEGREES = 4, FITS = 3 };

/* Patches overlap by half both ways, so each shift is worth about half of an independent one. */
static const double INDEPENDENT_SHARE = 0.5;
/* A shift is an outlier beyond this many times the median distance from the fit, which for Gaussian
 * errors in two dimensions is 3.5 standard deviations. */
static const double FAR_OFF = 3;

typedef struct normal_equations {
    double matrix[FIELD_TERMS][FIELD_TERMS], sides[2][FIELD_TERMS];
    double squares;
    int count;
} normal_equations;

/* Gives Chebyshev's polynomials of the time, which runs from -1 to 1 over the frames. */
static void time_terms(int frame, int frames, double terms[TIME_TERMS]) {
    terms[0] = 1;
    terms[1] = frames > 1 ? 2.0 * frame / (frames - 1) - 1 : 0;
    for (int k = 2; k < TIME_TERMS; k++)
        terms[k] = 2 * terms[1] * terms[k - 1] - terms[k - 2];
}

/* Without a template, a patch's shifts are known only up to a constant. Subtracting these weighted
 * means from both sides of its equations takes that constant out of the fit. */
typedef struct patch_means {
    double time[TIME_TERMS], shift[2];
} patch_means;

static patch_means means_of(const patch_shifts *measured, int patch) {
    const patch_shift *shifts = measured->shifts + patch * measured->frames;
    patch_means means = {0};
    double total = 0, terms[TIME_TERMS];
    for (int frame = 0; frame < measured->frames; frame++)
        total += shifts[frame].weight;
    for (int frame = 0; frame < measured->frames && total > 0 && !measured->is_anchored; frame++) {
        const double share = shifts[frame].weight / total;
        time_terms(frame, measured->frames, terms);
        for (int k = 0; k < TIME_TERMS; k++)
            means.time[k] += share * terms[k];
        for (int axis = 0; axis < 2; axis++)
            means.shift[axis] += share * shifts[frame].shift[axis];
    }
    return means;
}

typedef struct equation {
    double terms[FIELD_TERMS], shift[2], weight;
} equation;

static equation equation_of(const patch_shifts *measured, int patch, int frame,
                            const patch_means *means) {
    const patch_shift *own = &measured->shifts[patch * measured->frames + frame];
    equation row = {.shift = {own->shift[0] - means->shift[0], own->shift[1] - means->shift[1]},
                    .weight = own->weight};
    float space[SPACE_TERMS];
    double time[TIME_TERMS];
    space_terms(measured->centres[patch][0], measured->centres[patch][1], space);
    time_terms(frame, measured->frames, time);
    for (int i = 0; i < FIELD_TERMS; i++)
        row.terms[i] = space[i / TIME_TERMS] * (time[i % TIME_TERMS] - means->time[i % TIME_TERMS]);
    return row;
}

static void add_equation(normal_equations *sums, const equation *row) {
    for (int i = 0; i < FIELD_TERMS; i++) {
        const double weighted = row->weight * row->terms[i];
        for (int j = 0; j <= i; j++)
            sums->matrix[i][j] += weighted * row->terms[j];
        for (int axis = 0; axis < 2; axis++)
            sums->sides[axis][i] += weighted * row->shift[axis];
    }
    sums->squares += row->weight * (row->shift[0] * row->shift[0] + row->shift[1] * row->shift[1]);
    sums->count++;
}

/* Lists the terms up to those degrees that the grid of patches can tell apart. */
static int choose_terms(const patch_shifts *measured, int space_degree, int time_degree,
                        int *chosen) {
    int count = 0;
    for (int degree = 0, term = 0; degree <= space_degree; degree++) {
        for (int in_y = 0; in_y <= degree; in_y++, term++) {
            const bool told = degree - in_y < measured->patches[0] && in_y < measured->patches[1];
            for (int k = !measured->is_anchored; told && k <= time_degree; k++)
                chosen[count++] = term * TIME_TERMS + k;
        }
    }
    return count;
}

/* Schwarz's criterion, for `terms` factors along each of the two axes. Lower is better. */
static double criterion(const normal_equations *sums, double residual, int terms) {
    const double count = 2 * sums->count * INDEPENDENT_SHARE;
    return count * log(MAX(residual, 1e-12 * sums->squares)) + 2 * terms * log(count);
}

/* Returns the criterion, which is infinite if the terms are not determined. */
static double solve(const normal_equations *sums, const int *chosen, int count,
                    motion_field *field) {
    double matrix[FIELD_TERMS * FIELD_TERMS], residual = sums->squares;
    for (int i = 0; i < count; i++)
        for (int j = 0; j <= i; j++)
            matrix[i * count + j] = sums->matrix[chosen[i]][chosen[j]];
    if (2 * count > sums->count || !factor_symmetric(matrix, count))
        return INFINITY;
    for (int axis = 0; axis < 2; axis++) {
        double values[FIELD_TERMS];
        for (int i = 0; i < count; i++)
            values[i] = sums->sides[axis][chosen[i]];
        solve_factored(matrix, count, values);
        for (int i = 0; i < count; i++) {
            field->factors[axis][chosen[i]] = values[i];
            residual -= values[i] * sums->sides[axis][chosen[i]];
        }
    }
    return criterion(sums, residual, count);
}

static bool fit_best_degrees(const patch_shifts *measured, motion_field *field) {
    normal_equations sums = {0};
    for (int patch = 0; patch < measured->patches[0] * measured->patches[1]; patch++) {
        const patch_means means = means_of(measured, patch);
        for (int frame = 0; frame < measured->frames; frame++) {
            const equation row = equation_of(measured, patch, frame, &means);
            if (row.weight > 0)
                add_equation(&sums, &row);
        }
    }
    *field = (motion_field){measured->frames};
    double best = criterion(&sums, sums.squares, 0);
    bool found = false;
    for (int degrees = 0; degrees < SPACE_DEGREES * TIME_TERMS; degrees++) {
        int chosen[FIELD_TERMS];
        motion_field candidate = {measured->frames};
        const int count =
            choose_terms(measured, degrees / TIME_TERMS, degrees % TIME_TERMS, chosen);
        const double value = count ? solve(&sums, chosen, count, &candidate) : INFINITY;
        if (value < best) {
            best = value;
            *field = candidate;
            found = true;
        }
    }
    return found;
}

static double misfit(const equation *row, const motion_field *field) {
    double error[2] = {row->shift[0], row->shift[1]};
    for (int axis = 0; axis < 2; axis++)
        for (int i = 0; i < FIELD_TERMS; i++)
            error[axis] -= field->factors[axis][i] * row->terms[i];
    return sqrt(row->weight) * hypot(error[0], error[1]);
}

/* Lists the misfits in `scratch`, and drops the shifts whose misfit is over `limit`. */
static int drop_misfits(const patch_shifts *measured, const motion_field *field, double limit) {
    int count = 0;
    for (int patch = 0; patch < measured->patches[0] * measured->patches[1]; patch++) {
        const patch_means means = means_of(measured, patch);
        for (int frame = 0; frame < measured->frames; frame++) {
            const equation row = equation_of(measured, patch, frame, &means);
            if (row.weight > 0 && (measured->scratch[count++] = (float)misfit(&row, field)) > limit)
                measured->shifts[patch * measured->frames + frame].weight = 0;
        }
    }
    return count;
}

bool fit_field(const patch_shifts *measured, motion_field *field) {
    for (int fits = 1; fits < FITS; fits++) {
        fit_best_degrees(measured, field);
        const int count = drop_misfits(measured, field, INFINITY);
        if (count)
            drop_misfits(measured, field, FAR_OFF * sorted_median(measured->scratch, count));
    }
    return fit_best_degrees(measured, field);
}

void field_in_frame(const motion_field *field, int frame, float local[2][SPACE_TERMS]) {
    double time[TIME_TERMS];
    time_terms(frame, field->frames, time);
    memset(local, 0, 2 * sizeof *local);
    for (int axis = 0; axis < 2; axis++)
        for (int i = 0; i < FIELD_TERMS; i++)
            local[axis][i / TIME_TERMS] += (float)(field->factors[axis][i] * time[i % TIME_TERMS]);
}

double local_motion(const float factors[SPACE_TERMS], const float position[2]) {
    float terms[SPACE_TERMS];
    space_terms(position[0], position[1], terms);
    double motion = 0;
    for (int k = 0; k < SPACE_TERMS; k++)
        motion += factors[k] * terms[k];
    return motion;
}
