/* A stereo plan: a view and an engine for each camera, behind one queue. */
#include "stereo/plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/image.h"
#include "piv/plan.h"
#include "piv/view.h"

#include "stereo/stages.h"

_Static_assert((int)STEREO_FLAG == SPX_STEREO_FLAG && (int)STEREO_RATIO == SPX_STEREO_PEAK_RATIO,
               "the kernel uses the public planes");

ISA_DECLARE(stage_set, stereo_stages);

/* Of the two cameras' slopes. It is about 3 degrees, at which w has 30 times the error of u. */
static const double LEAST_PARALLAX = 0.05;

typedef struct stereo_side {
    spx_camera_model model;
    spx_piv_params params;
    piv_layout layout;
    int first_frame; /* among a job's */

    piv_view view;
    piv_engine engine;
} stereo_side;

/* The cameras' fields, in one lane of the queue. */
typedef struct stereo_scratch {
    device_memory fields[2], first_pass;
} stereo_scratch;

struct spx_stereo {
    spx_stereo_params params;
    plane_pixels plane;
    stereo_side sides[2];

    /* These and the sides' views and engines belong to one device. */
    workspace work;
    stereo_scratch *scratches;
    queue *queue;
    spx_array *ensemble_field;
};

static piv_grid grid_of(const spx_stereo *self) {
    return self->sides->layout.output;
}

static spx_status reconstruct_field(const spx_stereo *self, const stereo_scratch *own,
                                    device_memory field) {
    const spx_piv_params *piv = &self->params.piv;
    const piv_view *first = &self->sides[0].view, *second = &self->sides[1].view;
    const stereo_setup setup = {{first->shape, second->shape},
                                grid_of(self),
                                {(float)self->plane.sheet[1], (float)self->plane.sheet[2]},
                                (float)self->params.residual_limit,
                                !piv->uncertainty ? 0
                                : piv->dense      ? PLANE_DENSE_U_UNCERTAINTY
                                                  : PLANE_U_UNCERTAINTY};
    return RUN_STAGE_IN_PIECES(VECTORS_PER_PIECE, self->work.stages, reconstruct,
                               box_of(setup.grid.columns, setup.grid.rows, 1), setup, first->map,
                               second->map, own->fields[0], own->fields[1], field);
}

static spx_status compute(void *plan, const queue_job *job) {
    const spx_stereo *self = plan;
    const stereo_scratch *own = &self->scratches[job->lane];
    for (int i = 0; i < 2; i++) {
        queue_job half = *job;
        half.frames += self->sides[i].first_frame;
        half.outputs[FINAL_FIELD] = own->fields[i];
        half.outputs[DERIVATIVES] = (device_memory){0};
        half.outputs[FIRST_FIELD] = own->first_pass;
        TRY(view_compute(&self->sides[i].view, &half));
    }
    if (self->params.piv.ensemble)
        return SPX_OK;
    TRY(reconstruct_field(self, own, job->outputs[FINAL_FIELD]));
    const stereo_setup setup = {.grid = grid_of(self)};
    return job->outputs[DERIVATIVES].handle
               ? RUN_STAGE(self->work.stages, differentiate_in_sheet,
                           box_of(setup.grid.columns, setup.grid.rows, 1), setup,
                           job->outputs[FINAL_FIELD], job->outputs[DERIVATIVES])
               : SPX_OK;
}

static spx_status allocate_scratches(spx_stereo *self) {
    const piv_layout *layout = &self->sides->layout;
    const size_t field = (size_t)layout->output_planes * (size_t)vector_count(layout->output);
    const int lanes = self->sides->view.lanes;
    TRY(workspace_host(&self->work, (size_t)lanes, sizeof *self->scratches, &self->scratches));
    for (stereo_scratch *own = self->scratches; own < self->scratches + lanes; own++) {
        const memory_request wanted[] = {
            {&own->fields[0], field},
            {&own->fields[1], field},
            {&own->first_pass, FIELD_PLANES * (size_t)vector_count(layout->grids[0])}};
        TRY(workspace_requests(&self->work, wanted, LENGTH(wanted)));
    }
    return SPX_OK;
}

int64_t stereo_largest_frame(const spx_stereo_params *params) {
    const int *first = params->cameras[0].model->frame_size,
              *second = params->cameras[1].model->frame_size;
    return MAX((int64_t)first[0] * first[1], (int64_t)second[0] * second[1]);
}

static spx_status allocate_resources(void *plan, spx_device *device) {
    spx_stereo *self = plan;
    const spx_piv_params *piv = &self->params.piv;
    const size_t planes = piv->uncertainty ? STEREO_PLANES : STEREO_UNCERTAINTY;
    const size_t plane = (size_t)vector_count(grid_of(self)) * sizeof(float);
    const bool downloads = !piv->leave_on_device && !piv->ensemble;
    const bool differentiates = downloads && piv->derivatives;
    queue_spec spec = {
        .most_items = 1,
        .output_bytes = {[FINAL_FIELD] = planes * plane,
                         [DERIVATIVES] = differentiates ? SPX_PIV_DERIVATIVES * plane : 0},
        .downloads = downloads + differentiates,
        .depth = piv->queue_depth,
        .submit_timeout = piv->submit_timeout,
        .compute = compute,
        .plan = self,
    };
    TRY(workspace_open(&self->work, device, (const stage_set *[]){ISA_LIST(stereo_stages)}));
    for (int i = 0; i < 2; i++) {
        stereo_side *side = &self->sides[i];
        const spx_pixel type = self->params.cameras[i].type;
        side->params.camera = &side->model;
        side->view = (piv_view){.params = &side->params,
                                &side->layout,
                                &self->plane,
                                type,
                                stereo_largest_frame(&self->params)};
        TRY(view_create(&side->view, &side->engine, device));
        side->first_frame = spec.frames_per_job;
        for (int k = 0; k < 2 + side->params.mask_each_pair; k++)
            spec.shapes[spec.frames_per_job++] =
                (queue_shape){side->model.frame_size[0], side->model.frame_size[1],
                              k == PAIR_MASK ? SPX_U8 : type};
    }
    spec.graph_lanes = self->sides->engine.graph_lanes;
    spec.batch_jobs = self->work.batch_jobs = self->sides->engine.work.batch_jobs;
    TRY(allocate_scratches(self));
    TRY(queue_create(device, &spec, &self->queue));
    if (!piv->ensemble)
        return SPX_OK;
    TRY(spx_array_create(device, spec.output_bytes[FINAL_FIELD], &self->ensemble_field));
    TRY(piv_engine_restart(&self->sides[0].engine));
    return piv_engine_restart(&self->sides[1].engine);
}

static void free_resources(void *plan) {
    spx_stereo *self = plan;
    queue_destroy(self->queue);
    self->queue = NULL;
    spx_array_destroy(&self->ensemble_field);
    for (int i = 0; i < 2; i++) {
        piv_engine_destroy(&self->sides[i].engine);
        view_destroy(&self->sides[i].view);
    }
    workspace_close(&self->work);
}

spx_status stereo_check_cameras(const spx_stereo_params *params) {
    static const char *const ordinals[] = {"first", "second"};
    for (int i = 0; i < 2; i++) {
        REQUIRE(params->cameras[i].model && is_pixel_type(params->cameras[i].type));
        if (!has_depth(params->cameras[i].model))
            return FAIL(
                SPX_ERROR_INPUT,
                "the %s camera was calibrated on one flat plane, which tells no depth; give "
                "subpix plate several planes with --z, or two levels with --second-level",
                ordinals[i]);
    }
    const char *unit = params->cameras[0].model->unit, *other = params->cameras[1].model->unit;
    if (strncmp(unit, other, sizeof params->cameras->model->unit) != 0)
        return FAIL(SPX_ERROR_INPUT, "the cameras' units are %s and %s; calibrate both in one",
                    unit, other);
    return SPX_OK;
}

spx_status stereo_lay_out_plane(const spx_stereo_params *params, plane_pixels *plane,
                                double *parallax) {
    const spx_camera_model *const models[] = {params->cameras[0].model, params->cameras[1].model};
    TRY(lay_out_plane(models, 2, params->sheet, params->piv.roi, plane));
    const local_view a =
        view_of_pixel(models[0], plane, plane->size[0] / 2.0, plane->size[1] / 2.0);
    const local_view b =
        view_of_pixel(models[1], plane, plane->size[0] / 2.0, plane->size[1] / 2.0);
    *parallax = hypot(a.slope[0] - b.slope[0], a.slope[1] - b.slope[1]);
    if (!(*parallax > LEAST_PARALLAX))
        return FAIL(SPX_ERROR_INPUT, "the two cameras look along one line, so they see no depth; "
                                     "check that --cameras names two different files");
    return SPX_OK;
}

static spx_status lay_out(spx_stereo *self) {
    const spx_stereo_params *params = &self->params;
    TRY(stereo_lay_out_plane(params, &self->plane, &(double){0}));
    for (int i = 0; i < 2; i++) {
        const spx_stereo_camera *camera = &params->cameras[i];
        stereo_side *side = &self->sides[i];
        side->model = *camera->model;
        side->params = params->piv;
        side->params.camera = camera->model;
        side->params.mask = camera->mask;
        side->params.mask_each_pair = camera->mask_each_pair != 0;
        memcpy(side->params.backgrounds, camera->backgrounds, sizeof camera->backgrounds);
        TRY(piv_check_params(&side->params));
        TRY(view_check(&side->params, side->model.frame_size[0], side->model.frame_size[1]));
        TRY(view_lay_out(&side->params, &self->plane, &side->layout));
    }
    return SPX_OK;
}

spx_status spx_stereo_create(spx_device *device, const spx_stereo_params *params,
                             spx_stereo **stereo) {
    REQUIRE(stereo);
    *stereo = NULL;
    REQUIRE(device && params);
    TRY(stereo_check_options(params));
    TRY(stereo_check_cameras(params));
    spx_stereo blank = {*params};
    if (params->piv.ensemble) /* its pairs add to one set of sums */
        blank.params.piv.queue_depth = 1;
    TRY(lay_out(&blank));
    return create_plan(device, &blank, sizeof blank,
                       (plan_resources){allocate_resources, free_resources}, stereo);
}

void spx_stereo_destroy(spx_stereo **stereo) {
    if (stereo && *stereo && !is_inherited(spx_stereo_device(*stereo))) {
        free_resources(*stereo);
        free(*stereo);
    }
    if (stereo)
        *stereo = NULL;
}

spx_device *spx_stereo_device(const spx_stereo *stereo) {
    return stereo ? stereo->work.device : NULL;
}

spx_plan_info stereo_describe(const spx_stereo *stereo) {
    spx_plan_info info = piv_describe_grid(grid_of(stereo), stereo->plane.corner);
    info.device = spx_stereo_device(stereo);
    info.queue_depth = stereo->params.piv.queue_depth;
    info.scale = stereo->plane.scale;
    info.length_unit = stereo->sides->model.unit;
    info.camera = &stereo->sides->model;
    memcpy(info.sheet, stereo->plane.sheet, sizeof info.sheet);
    return info;
}

static spx_status expose_field(const spx_stereo *self, uint64_t tag, spx_array *array,
                               spx_stereo_field *field) {
    const piv_grid grid = grid_of(self);
    spx_piv_field *flow = &field->flow;
    *field = (spx_stereo_field){piv_field_on(grid, self->plane.corner, tag, array)};
    flow->scale = self->plane.scale;
    if (self->params.piv.leave_on_device || !array)
        return SPX_OK;
    void *planes;
    TRY(spx_array_host(array, SPX_READ, &planes));
    flow->u = plane_of(planes, grid, SPX_STEREO_U);
    flow->v = plane_of(planes, grid, SPX_STEREO_V);
    field->w = plane_of(planes, grid, SPX_STEREO_W);
    flow->flag = (const uint32_t *)plane_of(planes, grid, STEREO_FLAG);
    field->residual = plane_of(planes, grid, STEREO_RESIDUAL);
    flow->correlation = plane_of(planes, grid, STEREO_CORRELATION);
    flow->peak_ratio = plane_of(planes, grid, STEREO_RATIO);
    if (self->params.piv.uncertainty) {
        flow->u_uncertainty = plane_of(planes, grid, STEREO_UNCERTAINTY);
        flow->v_uncertainty = plane_of(planes, grid, STEREO_UNCERTAINTY + 1);
        field->w_uncertainty = plane_of(planes, grid, STEREO_UNCERTAINTY + 2);
    }
    return SPX_OK;
}

spx_status spx_stereo_submit(spx_stereo *stereo, const spx_stereo_frames *pairs, uint64_t tag) {
    REQUIRE(stereo && pairs);
    spx_image frames[QUEUE_MAX_FRAMES];
    for (int i = 0; i < 2; i++) {
        const stereo_side *side = &stereo->sides[i];
        memcpy(frames + side->first_frame, pairs->frames[i], sizeof pairs->frames[i]);
        if (side->params.mask_each_pair)
            frames[side->first_frame + PAIR_MASK] = pairs->masks[i];
    }
    return queue_submit(stereo->queue, frames, 1, tag);
}

spx_status spx_stereo_fetch(spx_stereo *stereo, double timeout, spx_stereo_field *field) {
    REQUIRE(stereo && field);
    const queue_result *result;
    TRY(queue_fetch(stereo->queue, timeout, &result));
    spx_array *derivatives = result->outputs[DERIVATIVES];
    TRY(expose_field(stereo, result->tag,
                     stereo->params.piv.ensemble ? NULL : result->outputs[FINAL_FIELD], field));
    return derivatives ? spx_array_host(derivatives, SPX_READ, (void **)&field->flow.derivatives)
                       : SPX_OK;
}

spx_status spx_stereo_run(spx_stereo *stereo, const spx_stereo_frames *pairs,
                          spx_stereo_field *field) {
    REQUIRE(stereo && field);
    TRY(queue_check_idle(stereo->queue));
    TRY(spx_stereo_submit(stereo, pairs, 0));
    return spx_stereo_fetch(stereo, SPX_FOREVER, field);
}

spx_status spx_stereo_end_pass(spx_stereo *stereo, spx_stereo_field *field) {
    REQUIRE(stereo && stereo->params.piv.ensemble && field);
    void *handle;
    TRY(queue_check_idle(stereo->queue));
    for (int i = 0; i < 2; i++)
        TRY(piv_engine_conclude(&stereo->sides[i].engine, stereo->scratches->fields[i]));
    if (stereo->sides->engine.ensemble_pass)
        return expose_field(stereo, 0, NULL, field);
    TRY(spx_array_device(stereo->ensemble_field, SPX_OVERWRITE, &handle));
    TRY(reconstruct_field(stereo, stereo->scratches, stereo->ensemble_field->memory));
    return expose_field(stereo, 0, stereo->ensemble_field, field);
}
