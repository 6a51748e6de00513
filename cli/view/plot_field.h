/* A flow field as arrows over its speed. */
#ifndef SUBPIX_CLI_VIEW_PLOT_FIELD_H
#define SUBPIX_CLI_VIEW_PLOT_FIELD_H

#include "cli.h"

/* One record, with the plan's axes, kept beyond its plan. */
typedef struct kept_record {
    spx_plan_info plan;
    spx_units units;
    spx_record record;
} kept_record;

spx_status plot_field(const kept_record *field, const char *path);

#endif
