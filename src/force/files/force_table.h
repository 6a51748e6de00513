/* The columns of a table of forces. */
#ifndef SUBPIX_FORCE_FILES_FORCE_TABLE_H
#define SUBPIX_FORCE_FILES_FORCE_TABLE_H

#include "run/run.h"

typedef struct force_table {
    const spx_forces *forces;
    const double *magnets; /* or NULL */
    bool has_plateaus;

    /* The rest is set by describe_force_table(). */
    spx_column columns[SPX_MAX_COLUMNS + 1];
    int kinds[SPX_MAX_COLUMNS];
    char squared_unit[64];
} force_table;

/* `unit` is that of the lengths, and must last as long as the run. */
void describe_force_table(force_table *self, const char *unit, sink_spec *spec);

spx_status write_bead_forces(const force_table *self, run *owner, int bead);

#endif
