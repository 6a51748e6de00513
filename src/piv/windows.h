/* The general correlator, for passes that the fused one of stages.h cannot do: other sizes,
 * weights, a limited search, direct correlation and ensembles. */
#ifndef SUBPIX_PIV_WINDOWS_H
#define SUBPIX_PIV_WINDOWS_H

#include "piv/prepare.h"

/* The memory for one pair in flight. */
typedef struct window_scratch {
    device_memory levels, energies, pixels, spectra[2], sums, energy_sums;
} window_scratch;

typedef struct window_correlator {
    const workspace *work;
    window_setup setup;
    const fft *transform;
    device_memory tables;
    window_scratch *scratches;
} window_correlator;

/* `search` is 0 where there is no limit. */
spx_status windows_create(window_correlator *self, workspace *work, const spx_piv_params *params,
                          piv_grid grid, bool is_first, const int search[2], int lanes);

/* As piv_stages' correlate(). For an ensemble, it only adds to the sums. */
spx_status windows_correlate(const window_correlator *self, int lane, const piv_pass *pass);

/* Finds the peaks of an ensemble's sums, and empties them. */
spx_status windows_conclude(const window_correlator *self, const piv_pass *pass);
spx_status windows_clear_sums(const window_correlator *self);

#endif
