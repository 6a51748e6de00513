/* The first beads' z tables, each as a picture of its profile against height. */
#ifndef SUBPIX_CLI_VIEW_PLOT_ZLUT_H
#define SUBPIX_CLI_VIEW_PLOT_ZLUT_H

#include "cli.h"

spx_status plot_zlut(const spx_zlut *table, const char *path);

#endif
