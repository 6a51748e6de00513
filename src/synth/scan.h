/* A force scan: DNA tethers of different lengths, under magnets that come closer in steps. */
#ifndef SUBPIX_SYNTH_SCAN_H
#define SUBPIX_SYNTH_SCAN_H

#include "subpix/synth.h"

spx_status check_scan(const spx_synth_beads_params *params);

/* Gives a tethered bead's place over its anchor. `places` is its first, as spx_synth_tethers()
 * lays them out. */
void scan_bead(const spx_synth_beads_params *params, int bead, uint64_t *state, double *places);

#endif
