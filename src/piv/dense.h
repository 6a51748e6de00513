/* The variational refinement of the windows' field. */
#ifndef SUBPIX_PIV_DENSE_H
#define SUBPIX_PIV_DENSE_H

#include "piv/layout.h"
#include "piv/prepare.h"

/* One for each lane. */
typedef struct refiner {
    const workspace *work;
    const spx_piv_params *params;
    dense_setup setup;
    const fft *transform;
    plane_stack moments;
    device_memory local, nodes, equations, weighted, start_correlations, totals;
    device_memory residual, softened, spectra, direction, image, change;
} refiner;

/* `first` is NULL, or the first lane's, whose transform is shared. */
spx_status refiner_create(refiner *self, workspace *work, const refiner *first,
                          const spx_piv_params *params, const piv_layout *layout);

typedef struct refinement {
    const piv_stages *stages; /* with their engine, to predict and to warp */
    void *engine;
    piv_pass pass;             /* the last */
    const plane_stack *frames; /* as the passes saw them; its spare places are free */
    const device_image *mask;
    device_memory output;
    vector_limits limits;
} refinement;

/* To choose the smoothness, it waits for a GPU. */
spx_status refine_field(refiner *self, const refinement *job);

#endif
