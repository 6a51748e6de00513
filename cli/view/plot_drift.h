/* A movie's path, beside its sum before and after. */
#ifndef SUBPIX_CLI_VIEW_PLOT_DRIFT_H
#define SUBPIX_CLI_VIEW_PLOT_DRIFT_H

#include "cli.h"

spx_status plot_drift(const spx_aligned_movie *movie, const char *path);

#endif
