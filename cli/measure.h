/* What every measuring command does around its method. */
#ifndef SUBPIX_CLI_MEASURE_H
#define SUBPIX_CLI_MEASURE_H

#include "cli.h"

/* One record, with the plan's axes, kept beyond its plan. */
typedef struct kept_record {
    spx_plan_info plan;
    spx_units units;
    spx_record record;
} kept_record;

typedef struct measuring_command {
    const char *usage;
    const spx_method *method;
    void *params; /* holding the defaults */
    spx_status (*plot)(const kept_record *first, const char *path);
} measuring_command;

int run_measuring_command(const measuring_command *command, int count, char **words);

#endif
