/* Refuses the settings of tracking that would have no effect on a run. */
#ifndef SUBPIX_TRACK_UNUSED_OPTIONS_H
#define SUBPIX_TRACK_UNUSED_OPTIONS_H

#include "base/common.h"
#include "subpix/beads.h"

/* A setting that has its default is never refused. */
spx_status refuse_unused_options(const spx_beads_params *params);

#endif
