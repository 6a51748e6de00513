/* PIV on a plane of the world, through a camera that sees it at a slant.
 *
 * Masks, backgrounds and filters are applied on the sensor. Each pass then samples those frames
 * once, through its warp and the camera's mapping together. The dense field and the first blur work
 * on whole frames of the plane, so for them the frames are first mapped there, with a wider kernel.
 */
#ifndef SUBPIX_PIV_VIEW_H
#define SUBPIX_PIV_VIEW_H

#include "piv/engine.h"
#include "piv/plane.h"

#include "piv/view_stages.h"

/* The caller zeroes it and sets `params`, `layout`, `plane`, `type` and perhaps `frame_pixels`. */
typedef struct piv_view {
    piv_sampler sampler;
    const spx_piv_params *params; /* whose camera, mask and backgrounds are of the sensor */
    const piv_layout *layout;     /* of the plane */
    const plane_pixels *plane;
    spx_pixel type;
    int64_t frame_pixels; /* as the engine's; the views of one plan need the same */

    spx_piv_params on_plane;
    piv_engine *engine;
    workspace work;
    const piv_stages *table;
    void *flattener;
    stages *own_stages;
    device_kernel samplers[3];
    preparer preparer;
    view_shape shape;
    device_memory map, still_places;
    device_image fixed_mask;
    int lanes; /* of the queue */
    struct view_scratch *scratches;
} piv_view;

/* Checks the camera, the mask and the backgrounds against frames of that size. */
spx_status view_check(const spx_piv_params *params, int width, int height);

/* piv_lay_out() for a plane. */
spx_status view_lay_out(const spx_piv_params *params, const plane_pixels *plane,
                        piv_layout *layout);

/* Makes the engine too. The caller destroys both even after a failure. */
spx_status view_create(piv_view *self, piv_engine *engine, spx_device *device);
void view_destroy(piv_view *self);

/* As piv_engine_compute(), with frames of the sensor. */
spx_status view_compute(const piv_view *self, const queue_job *job);

/* As piv_stages' warp, but the pass's `frames` are the sensor's. */
spx_status view_warp(const piv_view *self, int lane, const piv_pass *pass);

/* Flags the vectors of an output that the camera does not see as masked. */
spx_status view_flag_unseen(const piv_view *self, device_memory field);

#endif
