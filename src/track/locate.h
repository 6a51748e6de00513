/* Locates the bead in one region whose pixels are loaded: guesses its centre, refines x and y,
 * looks up z and sets the flags. */
#ifndef SUBPIX_TRACK_LOCATE_H
#define SUBPIX_TRACK_LOCATE_H

#include "track/fit.h"
#include "track/spoiled_rings.h"

enum { GUESS_PASSES = 3, HEIGHT_PASSES = 3 };

/* In px: a fit whose last step was longer has not converged. */
#define SETTLED_STEP 0.25F

/* A bead nearer the edge than this share of the shorter side is flagged. */
#define EDGE_SHARE 0.2F

/* Noise alone seldom leaves a misfit of over this many times its estimate. */
#define NOISE_MARGIN 1.5F

/* With less than this share of the rings' weight left, the background itself is saturated. */
#define LEAST_UNSATURATED 0.25F

/* A neighbour whose fringes are over this share of the profile's variance moves x and y by over 0.1
 * px. */
#define MOST_OF_NEIGHBOUR 0.007F

typedef struct track_tables {
    SPX_GLOBAL const float *spokes;   /* for the profile, then for each iteration of QI */
    SPX_GLOBAL const float *profiles; /* each bead's table */
    SPX_GLOBAL const float *heights;  /* of the table's planes, relative to the first */
} track_tables;

/* Repeats the centre of mass with a taper around the last result, which keeps neighbouring beads
 * and noise from pulling on it. */
SPX_INLINE point first_guess(const team *self, levels level, point centre, int method) {
    const float side = lesser((float)self->setup.width, (float)self->setup.height);
    const int passes = method == BY_COM ? 1 : GUESS_PASSES;
    for (int pass = 0; pass < passes; pass++)
        centre = centre_of_mass(self, level, centre, method == BY_COM ? 0 : 2 / side);
    return centre;
}

/* Returns the centre that the method finds from `centre`, and in `last_move` its last step's length
 * in px. */
SPX_INLINE point refine_centre(const team *self, int method, levels level, point centre,
                               SPX_GLOBAL const float *spokes, float *last_move) {
    point move = point_at(0, 0);
    for (int iteration = 0; method != BY_COM && iteration < self->setup.iterations; iteration++) {
        if (method == BY_QI)
            spokes = spokes_after(spokes);
        move = method == BY_QI       ? qi_step(self, centre, spokes)
               : method == BY_XCOR1D ? xcor1d_step(self, centre)
                                     : gauss2d_step(self, level, centre);
        centre = kept_inside(self, point_at(centre.x + move.x, centre.y + move.y));
    }
    *last_move = greater(fabs(move.x), fabs(move.y));
    return centre;
}

SPX_INLINE unsigned flags_of_centre(const team *self, levels level, profile_sums sums, point centre,
                                    float last_move) {
    const point room = room_around(self, centre);
    const float side = lesser((float)self->setup.width, (float)self->setup.height);
    return (lesser(room.x, room.y) < EDGE_SHARE * side ? BEAD_AT_EDGE : 0U) |
           (last_move > SETTLED_STEP ? BEAD_NOT_CONVERGED : 0U) |
           (is_lopsided(self, level, sums) ? BEAD_OUTLIER : 0U) |
           (shows_bead(self, sums) ? 0U : BEAD_NO_SIGNAL);
}

/* Looks z up without the saturated rings, and again if a neighbour's fringes can be removed. Gives
 * in `removed` their share of the profile's variance. */
SPX_INLINE height_match measure_height(const team *self, point centre, profile_sums whole,
                                       SPX_GLOBAL const float *table, track_tables tables,
                                       float *removed) {
    discount_saturated_rings(self, centre, tables.spokes);
    height_match match = {NAN, NAN};
    profile_sums sums = whole;
    for (int pass = 0; pass < HEIGHT_PASSES; pass++) {
        sums = sum_profile(self);
        match = look_up_height(self, sums, table, tables.heights);
        const float fringes = pass < HEIGHT_PASSES - 1 ? remove_neighbour(self, match) : 0;
        team_sync();
        *removed += fringes / whole.variance;
        if (fringes == 0)
            break;
    }
    if (!(match.misfit <= match.tolerance + NOISE_MARGIN * sums.noise) ||
        sums.weight < LEAST_UNSATURATED * whole.weight)
        match.z = NAN;
    return match;
}

/* `method` is the setup's, passed apart so that it can be a compile-time constant. `first_pixel` is
 * the value that was subtracted from all pixels. */
SPX_INLINE region_result locate_bead(const team *self, int method, region_job job,
                                     track_tables tables, float first_pixel,
                                     SPX_GLOBAL float *kept_profile) {
    const track_setup setup = self->setup;
    const levels level = measure_levels(self, method != BY_COM);
    SPX_GLOBAL const float *table =
        tables.profiles + (spx_u64)job.table * (spx_u64)table_length(setup);

    /* The centre of mass misleads if a bead fills its region or is faint beside something else, so
     * a second try starts from where the bead is expected. If nothing is there, a third brings back
     * what the first saw. */
    const point expected = kept_inside(self, point_at(job.x, job.y));
    const point guess = first_guess(self, level, point_at(job.x, job.y), method);
    point centre = guess;
    profile_sums sums = {0};
    unsigned flag = 0, first_flag = 0;
    for (int attempt = 0; attempt < (method == BY_COM ? 1 : 3); attempt++) {
        float last_move;
        centre = refine_centre(self, method, level, attempt == 1 ? expected : guess, tables.spokes,
                               &last_move);
        sample_profile(self, level, centre, tables.spokes, table, kept_profile);
        sums = sum_profile(self);
        flag = flags_of_centre(self, level, sums, centre, last_move);
        first_flag = attempt ? first_flag : flag;
        if (!flag || (attempt == 1 && !(flag & ~first_flag & BEAD_NO_SIGNAL)))
            break;
    }
    const bool is_empty = (flag & BEAD_NO_SIGNAL) || !isfinite(level.mean);
    region_result result = {centre.x, centre.y, NAN, guess.x, guess.y, first_pixel + level.mean,
                            NAN};
    result.precision = precision_of(self, sums);
    if (HAS_TABLE(setup)) {
        float removed = 0;
        const height_match match = measure_height(self, centre, sums, table, tables, &removed);
        result.z = match.z;
        result.match = match.correlation;
        flag |= (isnan(match.z) ? BEAD_OUT_OF_RANGE : 0U) |
                (removed > MOST_OF_NEIGHBOUR ? BEAD_OUTLIER : 0U);
    }
    result.flag = is_empty ? BEAD_NO_SIGNAL : flag & BEAD_OUTLIER ? BEAD_OUTLIER : flag;
    if (result.flag & (BEAD_NO_SIGNAL | BEAD_OUTLIER))
        result.x = result.y = result.z = result.precision = NAN;
    if (is_empty)
        result.guess_x = result.guess_y = result.match = NAN;
    return result;
}

#endif
