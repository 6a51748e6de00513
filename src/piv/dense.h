/* The variational refinement of the windows' field. docs/dense.md gives the method. */
#ifndef SUBPIX_PIV_DENSE_H
#define SUBPIX_PIV_DENSE_H

#include "piv/layout.h"
#include "piv/prepare.h"

/* Each pair in flight has its own. dense_stages.h lists the planes. Each array is a pyramid, with a
 * set of planes for each level. */
typedef struct refiner {
    workspace *work;
    dense_setup setup;
    node_level levels[LEVELS];
    bool has_uncertainty, has_halos;
    /* Whether four sets of planes reuse the frames' memory; small frames are too small for that. */
    bool borrows;
    device_memory start, predictor, totals;
    device_memory field, light, divergence, direction, change;
    device_memory equations[LEVELS], pooled[LEVELS];
    device_memory residual[LEVELS],
        preconditioned[LEVELS]; /* the solver's, and scratch outside it */
} refiner;

spx_status refiner_create(refiner *self, workspace *work, const spx_piv_params *params,
                          const piv_layout *layout);

typedef struct refinement {
    const piv_stages *stages; /* with their engine, to predict and to warp */
    void *engine;
    piv_pass pass;             /* the last; the frames that it correlated may be overwritten */
    const plane_stack *frames; /* before they were flattened; overwritten too */
    const device_image *mask;
    device_memory output;
    vector_limits limits;
    const preparer *preparer; /* which makes `frames` again from `input`, with `totals` */
    piv_frames input;
    device_memory totals;
} refinement;

/* Refines the last pass's field, and writes the output. It never waits for a GPU. */
spx_status refine_field(refiner *self, const refinement *job);

#endif
