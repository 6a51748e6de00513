#include "track/zlut_compare.h"

#include "track/config.h"

/* A table that was made from another bead of the same kind leaves less than this. */
static const double GREATEST_TOLERANCE = 0.25;

/* A match must lie twice as far from an end as from the profile itself. Misfits are squares of such
 * distances. */
static const double SHARE_OF_END_MISFIT = 0.25;

/* The planes either side whose steps tell how fine and how rough the table is. */
enum { STEP_REACH = 3 };

double profile_correlation(const spx_zlut *table, const float *first, const float *second) {
    const double innermost = spx_zlut_radius(table, 0);
    const double spacing = spx_zlut_radius(table, 1) - innermost;
    double weights = 0, a = 0, b = 0, aa = 0, bb = 0, ab = 0;
    for (int i = 0; i < table->steps; i++) {
        if (!isfinite(first[i] + second[i]))
            continue;
        const double weight = innermost + spacing * i;
        weights += weight;
        a += weight * first[i];
        b += weight * second[i];
        aa += weight * first[i] * first[i];
        bb += weight * second[i] * second[i];
        ab += weight * first[i] * second[i];
    }
    return (ab - a * b / weights) / sqrt((aa - a * a / weights) * (bb - b * b / weights));
}

static double misfit_between(const spx_zlut *table, int bead, int one, int other) {
    const double correlation = profile_correlation(table, zlut_profile(table, bead, one),
                                                   zlut_profile(table, bead, other));
    return correlation > 0 ? 1 - correlation * correlation : 1;
}

/* The planes from `first` to `last` were all seen. A misfit as small as that of one step is always
 * tolerated, as a bead that leaves no more is within a step of its match. */
static void set_run(const spx_zlut *table, int bead, int first, int last, float *tolerances) {
    double steps[2 * STEP_REACH] = {0}; /* a ring of the misfits from each plane to the next */
    for (int plane = first, measured = first; plane <= last; plane++) {
        const int low = MAX(plane - STEP_REACH, first), high = MIN(plane + STEP_REACH, last);
        for (; measured < high; measured++)
            steps[measured % LENGTH(steps)] = misfit_between(table, bead, measured, measured + 1);
        double step = 0;
        for (int k = low; k < high; k++)
            step += steps[k % LENGTH(steps)] / (high - low);
        const double to_first = misfit_between(table, bead, plane, first);
        const double to_last = misfit_between(table, bead, plane, last);
        const double to_end = fmin(to_first, to_last);
        tolerances[plane] = (float)fmin(step + SHARE_OF_END_MISFIT * to_end, GREATEST_TOLERANCE);
    }
}

void set_tolerances(const spx_zlut *table, int bead, float *tolerances) {
    int first = 0;
    for (int plane = 0; plane <= table->planes; plane++) {
        if (plane < table->planes && was_seen(zlut_profile(table, bead, plane), table->steps))
            continue;
        set_run(table, bead, first, plane - 1, tolerances);
        first = plane + 1;
    }
}
