/* The beads on the first frame, and the traces and Allan deviations of the first few. */
#ifndef SUBPIX_CLI_VIEW_PLOT_TRACES_H
#define SUBPIX_CLI_VIEW_PLOT_TRACES_H

#include "cli.h"

typedef struct trace_plot trace_plot;

/* `params` must outlive the plot, which the caller destroys even after a failure. */
spx_status trace_plot_create(const spx_image *first_frame, const spx_beads_params *params,
                             trace_plot **plot);
void trace_plot_destroy(trace_plot *self);

void trace_plot_add(trace_plot *self, const spx_units *units, const spx_record *record);
spx_status trace_plot_save(const trace_plot *self, const spx_run_params *run, const char *path);

#endif
