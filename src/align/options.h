/* Checks alignment's parameters against each other and the frame size. */
#ifndef SUBPIX_ALIGN_OPTIONS_H
#define SUBPIX_ALIGN_OPTIONS_H

#include "subpix/align.h"

spx_status align_check_params(const spx_align_params *params, int width, int height);

#endif
