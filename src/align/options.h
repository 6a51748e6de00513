/* Whether alignment's parameters make sense. */
#ifndef SUBPIX_ALIGN_OPTIONS_H
#define SUBPIX_ALIGN_OPTIONS_H

#include "subpix/align.h"

spx_status align_check_params(const spx_align_params *params, int width, int height);

#endif
