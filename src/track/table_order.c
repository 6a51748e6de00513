/* Which of a z table's beads each region is. Another bead's table would give a z that looks right.
 */
#include <math.h>

#include "base/common.h"
#include "subpix/beads.h"

/* The index of the position nearest to `place`, or -1 if none is within `reach`. */
static int nearest_of(const double *positions, int count, const double *place, double reach) {
    int nearest = -1;
    for (int i = 0; i < count; i++) {
        const double distance = hypot(positions[2 * i] - place[0], positions[2 * i + 1] - place[1]);
        if (distance < reach) {
            reach = distance;
            nearest = i;
        }
    }
    return nearest;
}

static double reach_of(const spx_beads_params *params) {
    int width, height;
    spx_beads_region(params, &width, &height);
    return fmin(width, height) / 3;
}

spx_status spx_beads_in_table_order(const spx_beads_params *params, double *ordered) {
    REQUIRE(params && params->positions && params->track.zlut && ordered);
    const spx_zlut *table = params->track.zlut;
    int missing = 0;
    for (int bead = 0; bead < table->beads; bead++) {
        const double *was = table->positions + 2 * bead;
        const int found = nearest_of(params->positions, params->count, was, reach_of(params));
        missing += found < 0;
        for (int axis = 0; axis < 2; axis++)
            ordered[2 * bead + axis] =
                found < 0 ? round(fmax(was[axis], 0)) : params->positions[2 * found + axis];
    }
    if (missing == table->beads)
        return FAIL(SPX_ERROR_INPUT,
                    "no bead is where the z table's were; list them with --beads FILE");
    if (missing)
        spx_log(SPX_LOG_WARNING,
                "%d of the z table's %d beads were not found, and are looked for where they were",
                missing, table->beads);
    return SPX_OK;
}

spx_status spx_beads_check_table_order(const spx_beads_params *params) {
    REQUIRE(params && params->positions && params->track.zlut);
    const spx_zlut *table = params->track.zlut;
    for (int bead = 0; params->count == table->beads && bead < table->beads; bead++) {
        const int nearest = nearest_of(table->positions, table->beads, params->positions + 2 * bead,
                                       reach_of(params));
        if (nearest >= 0 && nearest != bead)
            return FAIL(
                SPX_ERROR_ARGUMENT,
                "bead %d of the list is bead %d of the z table; list the beads in its order", bead,
                nearest);
    }
    return SPX_OK;
}
