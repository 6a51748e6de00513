/* What the commands that measure a flow share: the statistics' name, the plot and the report. */
#ifndef SUBPIX_CLI_COMMANDS_FLOW_H
#define SUBPIX_CLI_COMMANDS_FLOW_H

#include "commands/measure.h"

/* Start from zeros; flow_picture_options describes the fields. */
typedef struct flow_pictures {
    char plot_column[64], plot_of[32];
    char report[SPX_OPTION_TEXT_SIZE];
} flow_pictures;

extern const spx_option flow_picture_options[];

typedef struct flow_command {
    const spx_method *method;
    const void *params;
    const spx_piv_params *windows; /* the same, or a part of them */
    spx_piv_job *job;              /* the one that the invocation points to */
    flow_pictures *pictures;
} flow_command;

/* run_and_report(), and then the pictures. Returns the exit status. */
int measure_flow(const flow_command *command, invocation *call);

#endif
