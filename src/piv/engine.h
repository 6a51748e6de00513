/* What a PIV plan holds on one device, and the order in which it runs the stages. The frames are
 * first flattened. Each pass then predicts the field from the pass before, warps the frames by that
 * predictor, correlates their windows and validates the vectors. */
#ifndef SUBPIX_PIV_ENGINE_H
#define SUBPIX_PIV_ENGINE_H

#include "piv/dense.h"
#include "piv/layout.h"
#include "piv/validator.h"
#include "piv/windows.h"
#include "queue/queue.h"

enum { FINAL_FIELD, DERIVATIVES, FIRST_FIELD }; /* a job's outputs */
enum { PAIR_MASK = 2 }; /* the frame that follows a pair's two, if it has its own mask */

/* What makes the frames on a plane that a camera sees at a slant. The engine then reads no pixel of
 * a job's own frames, which have the sensor's size, and the layout is that of the plane. The mask
 * is on the plane, and only flags vectors. A plan that `prepares` has no sampler. */
typedef struct piv_sampler piv_sampler;
struct piv_sampler {
    /* In place of piv_stages' flatten. It writes `flat` and `binned`. */
    spx_status (*flatten)(const piv_sampler *self, const queue_job *job, const piv_flattening *to);
    /* In place of piv_stages' warp. It reads the grid, `margin` and `predictor`, not `frames`. */
    spx_status (*warp)(const piv_sampler *self, int lane, const piv_pass *pass);
};

/* The caller zeroes it and sets `params`, `layout`, `type` and perhaps the next two. */
typedef struct piv_engine {
    const spx_piv_params *params;
    const piv_layout *layout;
    spx_pixel type;
    const piv_sampler *sampler;
    int64_t frame_pixels; /* of the frames that are uploaded, if they are not the layout's */

    workspace work;
    const piv_stages *stages;
    void *fused; /* the state of those stages, whose correlator is one fused kernel */
    stages *vector_stages;
    preparer preparer;
    window_correlator correlators[SPX_PIV_MAX_PASSES];
    device_image fixed_mask;
    struct pair_scratch *scratches;
    size_t workspace_floats; /* that the fused correlator needs */
    int graph_lanes;         /* as queue_spec's */
    int ensemble_pass;
} piv_engine;

/* The caller destroys it even after a failure. */
spx_status piv_engine_create(piv_engine *self, spx_device *device);
void piv_engine_destroy(piv_engine *self);

/* Computes one pair. It is the `compute` function of the plan's queue. */
spx_status piv_engine_compute(void *engine, const queue_job *job);

/* Writes the derivatives of a job's final field, if the job has that output. */
spx_status piv_engine_differentiate(const piv_engine *self, const queue_job *job);

/* Empties an ensemble's sums, and goes back to its first pass. */
spx_status piv_engine_restart(piv_engine *self);

/* Ends an ensemble's pass, and if that is the last, writes its field. */
spx_status piv_engine_conclude(piv_engine *self, device_memory field);

#endif
