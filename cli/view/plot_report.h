/* The quality of a PIV run on one page. */
#ifndef SUBPIX_CLI_VIEW_PLOT_REPORT_H
#define SUBPIX_CLI_VIEW_PLOT_REPORT_H

#include "view/quality.h"

/* `first_window` is its width and height, in pixels. */
spx_status plot_report(const quality *found, const double first_window[2], const char *path);

#endif
