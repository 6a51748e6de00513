#include "track/zlut_planes.h"

#include <stdlib.h>

#include "track/config.h"

/* A visit in the order of heights. */
typedef struct member {
    double height;
    const visit *visit;
    int plane;
} member;

static int by_height(const void *a, const void *b) {
    const member *first = a, *second = b;
    if (first->height != second->height)
        return first->height > second->height ? 1 : -1;
    return (first->visit > second->visit) - (first->visit < second->visit);
}

/* Returns the typical step between heights: the shortest for which the longer steps together cover
 * under half of the range, and at most an eighth of the range. */
static double typical_step(const member *members, int count) {
    const double range = members[count - 1].height - members[0].height;
    double typical = range / 8;
    for (int i = 1; i < count; i++) {
        const double step = members[i].height - members[i - 1].height;
        double covered = 0;
        for (int k = 1; k < count && step < typical; k++) {
            const double other = members[k].height - members[k - 1].height;
            covered += other > step ? other : 0;
        }
        if (step < typical && covered < range / 2)
            typical = step;
    }
    return typical;
}

/* Gives each member its plane, and the last of a plane that plane's mean height. Returns how many
 * planes there are. */
static int group_members(member *members, int count, double close) {
    int planes = 0;
    double height = 0, results = 0;
    for (member *next = members; next < members + count; next++) {
        if (!planes || (next->height > height && next->height - height >= close)) {
            planes++;
            height = next->height;
            results = 0;
        }
        results += next->visit->results;
        height += (next->height - height) * next->visit->results / results;
        next->height = height;
        next->plane = planes - 1;
    }
    return planes;
}

static void average_members(const member *members, int count, spx_zlut *table) {
    for (int first = 0, end = 0; first < count; first = end) {
        const int plane = members[first].plane;
        while (end < count && members[end].plane == plane)
            table->heights[plane] = members[end++].height;
        for (int i = 0; i < table->beads * table->steps; i++) {
            double sum = 0, values = 0;
            for (int k = first; k < end; k++) {
                const visit *own = members[k].visit;
                sum += own->counts[i] > 0 ? own->counts[i] * own->profiles[i] : 0;
                values += own->counts[i];
            }
            zlut_profile(table, i / table->steps, plane)[i % table->steps] = (float)(sum / values);
        }
    }
}

/* Takes off the mean of the values that are not NaN, and makes their RMS 1. */
static void normalise_profile(float *profile, int steps) {
    double count = 0, sum = 0, squares = 0;
    for (int i = 0; i < steps; i++) {
        count += !isnan(profile[i]);
        sum += isnan(profile[i]) ? 0 : profile[i];
    }
    for (int i = 0; i < steps; i++)
        squares += isnan(profile[i]) ? 0 : pow(profile[i] - sum / count, 2);
    for (int i = 0; i < steps; i++)
        profile[i] = (float)((profile[i] - sum / count) / sqrt(squares / count));
}

/* Only the rings that all of a bead's planes have are kept, so that they are normalised alike. */
static void normalise_profiles(spx_zlut *table, int bead) {
    const int seen = planes_seen(table, bead);
    for (int i = 0; i < table->steps; i++) {
        int present = 0;
        for (int k = 0; k < table->planes; k++)
            present += !isnan(zlut_profile(table, bead, k)[i]);
        for (int k = 0; k < table->planes && present < seen; k++)
            zlut_profile(table, bead, k)[i] = NAN;
    }
    for (int k = 0; k < table->planes; k++)
        normalise_profile(zlut_profile(table, bead, k), table->steps);
}

spx_status make_planes(focus_stack *stack, double closeness, spx_zlut **table) {
    member *members = calloc((size_t)stack->count + 1, sizeof *members);
    if (!members)
        return OUT_OF_MEMORY();
    for (int k = 0; k < stack->count; k++)
        members[k] = (member){true_height(&stack->visits[k]), &stack->visits[k]};
    qsort(members, (size_t)stack->count, sizeof *members, by_height);
    if (stack->count && stack->step == 0)
        stack->step = typical_step(members, stack->count);
    const int planes = group_members(members, stack->count, closeness * stack->step);
    const spx_status status =
        spx_zlut_create(stack->width, stack->height, &stack->params, stack->beads, planes, table);
    if (status == SPX_OK)
        average_members(members, stack->count, *table);
    for (int bead = 0; status == SPX_OK && bead < stack->beads; bead++)
        normalise_profiles(*table, bead);
    free(members);
    return status;
}
