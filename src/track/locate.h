/* Locates the bead in one region whose pixels are loaded: guesses its centre, refines x and y,
 * looks up z and sets the flags. */
#ifndef SUBPIX_TRACK_LOCATE_H
#define SUBPIX_TRACK_LOCATE_H

#include "track/fit.h"
#include "track/profile.h"

enum { GUESS_PASSES = 3 };

/* In px: a fit whose last step was longer has not converged. */
#define SETTLED_STEP 0.25F

/* A bead nearer the edge than this share of the shorter side is flagged. */
#define EDGE_SHARE 0.2F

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

/* `method` is the setup's, passed apart so that it can be a compile-time constant. `first_pixel` is
 * the value that was subtracted from all pixels. */
SPX_INLINE region_result locate_bead(const team *self, int method, region_job job,
                                     track_tables tables, float first_pixel,
                                     SPX_GLOBAL float *kept_profile) {
    const track_setup setup = self->setup;
    const levels level = measure_levels(self);
    const point guess = first_guess(self, level, point_at(job.x, job.y), method);

    point centre = guess, move = point_at(0, 0);
    SPX_GLOBAL const float *spokes = tables.spokes;
    for (int iteration = 0; method != BY_COM && iteration < setup.iterations; iteration++) {
        if (method == BY_QI)
            spokes = spokes_after(spokes);
        move = method == BY_QI       ? qi_step(self, centre, spokes)
               : method == BY_XCOR1D ? xcor1d_step(self, centre)
                                     : gauss2d_step(self, level, centre);
        centre = kept_inside(self, point_at(centre.x + move.x, centre.y + move.y));
    }

    SPX_GLOBAL const float *table =
        tables.profiles +
        (spx_u64)job.table * (spx_u64)(setup.rings.count * table_row_length(setup));
    sample_profile(self, level, centre, tables.spokes, table, kept_profile);
    const profile_sums sums = sum_profile(self);
    height_match match = {NAN, NAN};
    if (HAS_TABLE(setup))
        match = look_up_height(self, sums, table, tables.heights);

    const point room = room_around(self, centre);
    const float side = lesser((float)setup.width, (float)setup.height);
    region_result result = {centre.x, centre.y, match.z, guess.x, guess.y};
    result.mean = first_pixel + level.mean;
    result.match = match.correlation;
    result.flag = (lesser(room.x, room.y) < EDGE_SHARE * side ? BEAD_AT_EDGE : 0U) |
                  (greater(fabs(move.x), fabs(move.y)) > SETTLED_STEP ? BEAD_NOT_CONVERGED : 0U) |
                  (HAS_TABLE(setup) && isnan(match.z) ? BEAD_OUT_OF_RANGE : 0U);
    if (!shows_bead(self, sums) || !isfinite(level.mean)) {
        result.x = result.y = result.z = result.guess_x = result.guess_y = result.match = NAN;
        result.flag = BEAD_NO_SIGNAL;
    }
    return result;
}

#endif
