/* The small tables that go with traces: a value for each bead, and the plateaus. */
#ifndef SUBPIX_FORCE_FILES_LISTS_H
#define SUBPIX_FORCE_FILES_LISTS_H

#include "base/common.h"
#include "subpix/force.h"

/* `names` are those that the column may have, as for read_table(). A bead that is not listed gets
 * NaN. The caller frees the values, even after a failure. */
spx_status load_bead_values(const char *path, const char *names, double factor, int beads,
                            double **values);

/* Start from zeros, and free both arrays even after a failure. */
typedef struct plateau_list {
    spx_plateau *plateaus; /* in time order */
    double *magnets;       /* or NULL if the file has none */
    int count;
} plateau_list;

spx_status load_plateaus(const char *path, plateau_list *self);

#endif
