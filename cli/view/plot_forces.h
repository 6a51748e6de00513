/* Forces, and the fits that they come from. */
#ifndef SUBPIX_CLI_VIEW_PLOT_FORCES_H
#define SUBPIX_CLI_VIEW_PLOT_FORCES_H

#include "cli.h"

typedef struct bead_forces bead_forces;

/* Start from zeros. */
typedef struct force_history {
    bead_forces **beads;
    int count, plateaus;
    bool has_plateaus, lacks_memory;
    char unit[72];
} force_history;

void force_history_add(force_history *self, const spx_plan_info *plan, const spx_units *units,
                       const spx_record *record);
void force_history_free(force_history *self);

spx_status plot_forces(const force_history *self, const char *path);

#endif
