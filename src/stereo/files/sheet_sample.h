/* Finds the light sheet in a few pairs of a run's recordings. */
#ifndef SUBPIX_STEREO_FILES_SHEET_SAMPLE_H
#define SUBPIX_STEREO_FILES_SHEET_SAMPLE_H

#include "run/state.h"

/* The pairs are spread over the whole schedule, so every shard and every resumed run finds the same
 * sheet. It logs what it finds. */
spx_status find_sheet_of_run(const run *owner, const spx_stereo_params *params, spx_sheet *sheet);

#endif
