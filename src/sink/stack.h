/* What a run needs of stacks beyond the public functions. */
#ifndef SUBPIX_SINK_STACK_H
#define SUBPIX_SINK_STACK_H

#include "subpix/io.h"

spx_status check_stack_name(const char *path);

#endif
