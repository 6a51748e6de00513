/* Turns a pass's peaks into its field: chooses a peak for each window, tests the vectors, and
 * replaces the outliers. */
#ifndef SUBPIX_PIV_VALIDATOR_H
#define SUBPIX_PIV_VALIDATOR_H

#include "piv/pyramid.h"

/* Each pair in flight has its own. */
typedef struct validator {
    const stages *set; /* those of vectors.h */
    const piv_stages *table;
    void *engine;
    piv_grid tiles; /* for hidden_motion.cl; 0 columns if that test is off */
    device_memory still_list, still_peaks;
} validator;

/* Which of the optional tests a pass's vectors get. */
typedef struct extra_tests {
    const pyramid *pyramid;    /* or NULL */
    bool has_far_peaks;        /* whether it was searched for this pass */
    bool checks_hidden_motion; /* where vectors read about 0; see hidden_motion.cl */
    const int *period;         /* of the correlation, to check for aliases; or NULL */
} extra_tests;

/* Returns the tiles that cover frames of this size, or 0 columns if the frames are too small. */
piv_grid hidden_motion_tiles(const int size[2]);

/* The caller has set all the fields but the memory. */
spx_status validator_allocate(validator *self, workspace *work);

/* Reads the pass's `peaks`, and writes its `raw` and `test_flags`. */
spx_status validator_test(const validator *self, const piv_pass *pass, extra_tests extra);

/* Adds to the `test_flags` of a last pass the vectors that a still pattern explains; see
 * reversal.cl. It reads the `peaks` and the `frames` of the first pass. */
spx_status validator_test_reversal(const validator *self, const piv_pass *first,
                                   const piv_pass *last);

/* Reads the pass's `raw`, `test_flags` and `predictor`, and writes its `field` and `carried`. */
spx_status validator_replace(const validator *self, const piv_pass *pass);

#endif
