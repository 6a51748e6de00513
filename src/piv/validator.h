/* From a pass's peaks to its field: the choice among the peaks, the tests, and the replacement. */
#ifndef SUBPIX_PIV_VALIDATOR_H
#define SUBPIX_PIV_VALIDATOR_H

#include "piv/pyramid.h"

/* One for each lane. */
typedef struct validator {
    const stages *set; /* those of vectors.h */
    const piv_stages *table;
    void *engine;
    piv_grid tiles; /* of the second look at vectors that read 0; without columns if it has none */
    device_memory still_list, still_peaks;
} validator;

/* What a pass's vectors are judged with, beyond the pass. */
typedef struct extra_tests {
    const pyramid *far;        /* NULL unless it has searched for this pass */
    bool checks_hidden_motion; /* at the frames, where vectors read 0 */
    bool checks_aliases;       /* in the frames too, since the correlation wrapped around */
} extra_tests;

/* Tiles that cover frames of this size, which have no columns if the frames are too small. */
piv_grid hidden_motion_tiles(const int size[2]);

/* Set all but its memory first. */
spx_status validator_allocate(validator *self, workspace *work);

/* peaks -> raw, verdicts */
spx_status validator_test(const validator *self, const piv_pass *pass, extra_tests extra);

/* raw, verdicts, predictor -> field, carried */
spx_status validator_replace(const validator *self, const piv_pass *pass);

#endif
