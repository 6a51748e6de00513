/* A flow field as arrows over its speed. */
#ifndef SUBPIX_CLI_PLOT_FIELD_H
#define SUBPIX_CLI_PLOT_FIELD_H

#include "measure.h"

spx_status plot_field(const kept_record *field, const char *path);

#endif
