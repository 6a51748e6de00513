/* The correlator of one pass. Planes of up to 128 px go to the fused stage of stages.h, and larger
 * ones through the FFT library, in batches. */
#ifndef SUBPIX_PIV_WINDOWS_H
#define SUBPIX_PIV_WINDOWS_H

#include "piv/prepare.h"

/* The memory for one pair in flight. The fused stage uses only the sums, and only in an ensemble,
 * where they are planes. Otherwise they are spectra. */
typedef struct window_scratch {
    device_memory levels, energies, pixels, spectra[2], sums, energy_sums;
} window_scratch;

/* The caller sets the members up to `setup`, and its grid and shape. */
typedef struct window_correlator {
    workspace *work;
    const piv_stages *stages; /* with their engine */
    void *engine;
    window_setup setup;
    const fft *transform; /* NULL if the pass is fused */
    device_memory tables;
    window_scratch *scratches;
} window_correlator;

/* `workspace_floats` is as for piv_stages' prepare(). */
spx_status windows_create(window_correlator *self, int weighting, int lanes,
                          size_t *workspace_floats);

/* Finds the pass's peaks. For an ensemble, it only adds to the sums. */
spx_status windows_correlate(const window_correlator *self, int lane, const piv_pass *pass);

/* Finds the peaks of an ensemble's sums, and empties them. */
spx_status windows_conclude(const window_correlator *self, const piv_pass *pass);
spx_status windows_clear_sums(const window_correlator *self);

#endif
