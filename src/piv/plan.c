/* A PIV plan: its queue, and the fields that come out of it. */
#include "piv/plan.h"

#include <stdlib.h>

#include "base/image.h"
#include "piv/view.h"

struct spx_piv {
    queue_shape frame;
    spx_piv_params params;
    piv_layout layout;
    spx_camera_model camera; /* these two and the view serve a plan with a camera */
    plane_pixels plane;

    /* These belong to one device, and are made anew if the plan falls back to another. */
    piv_engine engine;
    piv_view view;
    queue *queue;
    spx_array *ensemble_field;
};

static size_t plane_bytes(piv_grid grid) {
    return (size_t)vector_count(grid) * sizeof(float);
}

/* The derivatives wait until it is known which vectors the camera does not see. */
static spx_status compute_through_camera(void *plan, const queue_job *job) {
    const spx_piv *self = plan;
    queue_job field_alone = *job;
    field_alone.outputs[DERIVATIVES] = (device_memory){0};
    TRY(view_compute(&self->view, &field_alone));
    if (self->params.ensemble)
        return SPX_OK;
    TRY(view_flag_unseen(&self->view, job->outputs[FINAL_FIELD]));
    return piv_engine_differentiate(&self->engine, job);
}

/* The part of a frame that is uploaded. */
static const int *part_size(const spx_piv *self) {
    return self->params.camera ? self->camera.frame_size : self->layout.size;
}

static spx_status create_engine(spx_piv *self, spx_device *device) {
    if (!self->params.camera) {
        self->engine = (piv_engine){&self->params, &self->layout, self->frame.type};
        return piv_engine_create(&self->engine, device);
    }
    self->params.camera = &self->camera;
    self->view = (piv_view){.params = &self->params, &self->layout, &self->plane, self->frame.type};
    return view_create(&self->view, &self->engine, device);
}

static spx_status allocate_resources(void *plan, spx_device *device) {
    spx_piv *self = plan;
    const piv_layout *layout = &self->layout;
    const spx_piv_params *params = &self->params;
    TRY(create_engine(self, device));
    const queue_shape part = {part_size(self)[0], part_size(self)[1], self->frame.type};
    const size_t bytes = (size_t)layout->output_planes * plane_bytes(layout->output);
    const bool downloads = !params->leave_on_device && !params->ensemble;
    const bool differentiates = downloads && params->derivatives;
    const queue_spec spec = {
        .shapes = {part, part, [PAIR_MASK] = {part.width, part.height, SPX_U8}},
        .frames_per_job = params->mask_each_pair ? 3 : 2,
        .most_items = 1,
        .output_bytes = {[FINAL_FIELD] = bytes,
                         [DERIVATIVES] =
                             differentiates ? SPX_PIV_DERIVATIVES * plane_bytes(layout->output) : 0,
                         [FIRST_FIELD] = layout->pass_count > 1
                                             ? FIELD_PLANES * plane_bytes(layout->grids[0])
                                             : 0},
        .downloads = downloads + differentiates,
        .depth = params->queue_depth,
        .submit_timeout = params->submit_timeout,
        .compute = params->camera ? compute_through_camera : piv_engine_compute,
        .plan = params->camera ? plan : &self->engine,
        .graph_lanes = self->engine.graph_lanes,
        .batch_jobs = self->engine.work.batch_jobs,
    };
    TRY(queue_create(device, &spec, &self->queue));
    if (!params->ensemble)
        return SPX_OK;
    TRY(spx_array_create(device, bytes, &self->ensemble_field));
    return piv_engine_restart(&self->engine);
}

static void free_resources(void *plan) {
    spx_piv *self = plan;
    queue_destroy(self->queue);
    self->queue = NULL;
    spx_array_destroy(&self->ensemble_field);
    piv_engine_destroy(&self->engine);
    view_destroy(&self->view);
}

static spx_status lay_out(spx_piv *self) {
    const spx_piv_params *params = &self->params;
    if (!params->camera)
        return piv_lay_out(params, self->frame.width, self->frame.height, &self->layout);
    self->camera = *params->camera;
    TRY(view_check(params, self->frame.width, self->frame.height));
    TRY(lay_out_plane(&params->camera, 1, (double[3]){0}, params->roi, &self->plane));
    return view_lay_out(params, &self->plane, &self->layout);
}

spx_status spx_piv_create(spx_device *device, int width, int height, spx_pixel type,
                          const spx_piv_params *params, spx_piv **piv) {
    REQUIRE(piv);
    *piv = NULL;
    REQUIRE(device && is_pixel_type(type));
    TRY(check_image_size(width, height));
    spx_piv blank = {{width, height, type}, params ? *params : spx_piv_defaults()};
    TRY(piv_check_params(&blank.params));
    TRY(lay_out(&blank));
    if (blank.params.ensemble) /* its pairs add to one set of sums */
        blank.params.queue_depth = 1;
    return create_plan(device, &blank, sizeof blank,
                       (plan_resources){allocate_resources, free_resources}, piv);
}

void spx_piv_destroy(spx_piv **piv) {
    if (!piv || !*piv)
        return;
    if (!is_inherited(spx_piv_device(*piv))) {
        free_resources(*piv);
        free(*piv);
    }
    *piv = NULL;
}

spx_device *spx_piv_device(const spx_piv *piv) {
    return piv ? piv->engine.work.device : NULL;
}

/* The position that the grids count from. */
static double corner_of(const spx_piv *self, int axis) {
    return self->params.camera ? self->plane.corner[axis]
                               : self->layout.origin[axis] - self->params.origin[axis];
}

spx_plan_info piv_describe_grid(piv_grid grid, const double corner[2]) {
    const spx_column x = {"x", "midpoint of the path, to the right", SPX_LENGTH};
    const spx_column y = {"y", "midpoint of the path, downwards", SPX_LENGTH};
    return (spx_plan_info){
        .axis_count = 2,
        .axes = {{x, grid.columns, corner[0] + grid.start[0], grid.step[0]},
                 {y, grid.rows, corner[1] + grid.start[1], grid.step[1]}},
    };
}

spx_plan_info piv_describe(const spx_piv *piv) {
    spx_plan_info info =
        piv_describe_grid(piv->layout.output, (double[]){corner_of(piv, 0), corner_of(piv, 1)});
    info.device = spx_piv_device(piv);
    info.queue_depth = piv->params.queue_depth;
    info.scale = piv->plane.scale;
    info.length_unit = piv->camera.unit;
    info.camera = info.scale > 0 ? &piv->camera : NULL;
    info.origin[0] = piv->params.origin[0];
    info.origin[1] = piv->params.origin[1];
    return info;
}

spx_piv_field piv_field_on(piv_grid grid, const double corner[2], uint64_t tag, spx_array *array) {
    return (spx_piv_field){
        .tag = tag,
        .columns = grid.columns,
        .rows = grid.rows,
        .window = grid.window[0],
        .step = grid.step[0],
        .origin = corner[0] + grid.start[0],
        .step_y = grid.step[1],
        .origin_y = corner[1] + grid.start[1],
        .array = array,
    };
}

static spx_status expose_field(const spx_piv *self, uint64_t tag, spx_array *array, bool is_first,
                               spx_piv_field *field) {
    const piv_grid grid = is_first ? self->layout.grids[0] : self->layout.output;
    *field = piv_field_on(grid, (double[]){corner_of(self, 0), corner_of(self, 1)}, tag, array);
    field->scale = self->params.camera ? self->plane.scale : 1;
    if (self->params.leave_on_device || !array)
        return SPX_OK;
    void *planes;
    TRY(spx_array_host(array, SPX_READ, &planes));
    field->u = plane_of(planes, grid, PLANE_U);
    field->v = plane_of(planes, grid, PLANE_V);
    field->flag = flags_of(planes, grid);
    field->correlation = plane_of(planes, grid, PLANE_CORRELATION);
    field->peak_ratio = plane_of(planes, grid, PLANE_RATIO);
    if (self->params.dense && !is_first)
        field->smoothness = plane_of(planes, grid, PLANE_SMOOTHNESS);
    if (self->params.uncertainty && !is_first) {
        const int first = self->params.dense ? PLANE_DENSE_U_UNCERTAINTY : PLANE_U_UNCERTAINTY;
        field->u_uncertainty = plane_of(planes, grid, first);
        field->v_uncertainty = plane_of(planes, grid, first + 1);
    }
    return SPX_OK;
}

spx_status spx_piv_submit_masked(spx_piv *piv, const spx_image *first, const spx_image *second,
                                 const spx_image *mask, uint64_t tag) {
    REQUIRE(piv && first && second);
    if (!mask != !piv->params.mask_each_pair)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "a pair has its own mask just if the plan has mask_each_pair");
    const spx_image *const wholes[] = {first, second, mask};
    spx_image parts[LENGTH(wholes)];
    for (int i = 0; i < LENGTH(wholes) && wholes[i]; i++) {
        queue_shape shape = piv->frame;
        shape.type = i == PAIR_MASK ? SPX_U8 : shape.type;
        TRY(queue_check_frame(shape, 1, wholes[i]));
        parts[i] = image_part(wholes[i], piv->layout.origin, part_size(piv));
    }
    return queue_submit(piv->queue, parts, 1, tag);
}

spx_status spx_piv_submit(spx_piv *piv, const spx_image *first, const spx_image *second,
                          uint64_t tag) {
    return spx_piv_submit_masked(piv, first, second, NULL, tag);
}

spx_status spx_piv_fetch(spx_piv *piv, double timeout, spx_piv_field *field) {
    REQUIRE(piv && field);
    const queue_result *result;
    TRY(queue_fetch(piv->queue, timeout, &result));
    TRY(expose_field(piv, result->tag, piv->params.ensemble ? NULL : result->outputs[FINAL_FIELD],
                     false, field));
    spx_array *derivatives = result->outputs[DERIVATIVES];
    return derivatives ? spx_array_host(derivatives, SPX_READ, (void **)&field->derivatives)
                       : SPX_OK;
}

spx_status spx_piv_run(spx_piv *piv, const spx_image *first, const spx_image *second,
                       spx_piv_field *field) {
    REQUIRE(piv && field);
    TRY(queue_check_idle(piv->queue));
    TRY(spx_piv_submit(piv, first, second, 0));
    return spx_piv_fetch(piv, SPX_FOREVER, field);
}

spx_status spx_piv_first_pass(spx_piv *piv, spx_piv_field *field) {
    REQUIRE(piv && field);
    const bool is_only = piv->layout.pass_count == 1;
    if (piv->params.ensemble || (is_only && piv->params.dense))
        return FAIL(SPX_ERROR_ARGUMENT, "this plan does not keep its first pass");
    const queue_result *result;
    TRY(queue_last_fetched(piv->queue, &result));
    return expose_field(piv, result->tag, result->outputs[is_only ? FINAL_FIELD : FIRST_FIELD],
                        !is_only, field);
}

spx_status spx_piv_end_pass(spx_piv *piv, spx_piv_field *field) {
    REQUIRE(piv && piv->params.ensemble && field);
    void *handle;
    TRY(queue_check_idle(piv->queue));
    TRY(spx_array_device(piv->ensemble_field, SPX_OVERWRITE, &handle));
    TRY(piv_engine_conclude(&piv->engine, piv->ensemble_field->memory));
    if (piv->params.camera && !piv->engine.ensemble_pass)
        TRY(view_flag_unseen(&piv->view, piv->ensemble_field->memory));
    return expose_field(piv, 0, piv->engine.ensemble_pass ? NULL : piv->ensemble_field, false,
                        field);
}
