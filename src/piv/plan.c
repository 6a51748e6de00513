/* A PIV plan: its grids and memory, and the order of the stages. */
#include "piv/plan.h"

#include <stdlib.h>

#include "base/size.h"
#include "piv/stages.h"
#include "queue/queue.h"

_Static_assert((int)FLAG_REPLACED == SPX_FLAG_REPLACED && (int)FLAG_OUTLIER == SPX_FLAG_OUTLIER &&
                   (int)FLAG_NO_SIGNAL == SPX_FLAG_NO_SIGNAL &&
                   (int)FLAG_OUT_OF_RANGE == SPX_FLAG_OUT_OF_RANGE,
               "kernels use the public flags");
_Static_assert((int)PLANE_FLAG == SPX_PIV_FLAG && (int)PLANE_RATIO == SPX_PIV_PEAK_RATIO,
               "kernels use the public planes");

enum { FINAL_FIELD, FIRST_FIELD };

/* The scratch memory of one pair in flight. */
enum { PREDICTOR, RAW, VERDICTS, MIDDLE_FIELD, CARRIED, WARPED_FIRST, WARPED_SECOND, BUFFERS };
typedef device_memory piv_lane[BUFFERS];

struct spx_piv {
    int width, height;
    spx_pixel type;
    spx_piv_params params;
    int pass_count;
    piv_grid grids[SPX_PIV_MAX_PASSES];
    int warped_pitch;

    /* These belong to one device, and are made anew if the plan falls back to another. */
    spx_device *device;
    const piv_stages *stages;
    void *engine;
    int lane_count;
    piv_lane *lanes;
    queue *queue;
};

static spx_status measure_pair(void *plan, const queue_job *job) {
    const spx_piv *self = plan;
    const piv_stages *stages = self->stages;
    const device_memory *scratch = self->lanes[job->lane];
    piv_pass pass = {
        .limits = {(float)self->params.median_threshold, (float)self->params.outlier_distance},
        .frames = {job->frames[0], job->frames[1], self->width, self->height, self->type},
        .warped = {{scratch[WARPED_FIRST], 0, self->warped_pitch},
                   {scratch[WARPED_SECOND], 0, self->warped_pitch},
                   self->width,
                   self->height,
                   SPX_F32},
        .predictor = scratch[PREDICTOR],
        .raw = scratch[RAW],
        .verdicts = scratch[VERDICTS],
        .carried = scratch[CARRIED],
    };
    for (int i = 0; i < self->pass_count; i++) {
        pass.previous_grid = pass.grid;
        pass.grid = self->grids[i];
        pass.is_first = i == 0;
        pass.field = i == self->pass_count - 1 ? job->outputs[FINAL_FIELD]
                     : pass.is_first           ? job->outputs[FIRST_FIELD]
                                               : scratch[MIDDLE_FIELD];
        if (!pass.is_first) {
            TRY(stages->predict(self->engine, &pass));
            TRY(stages->warp(self->engine, &pass));
        }
        TRY(stages->correlate(self->engine, &pass));
        TRY(stages->judge(self->engine, &pass));
        TRY(stages->settle(self->engine, &pass));
    }
    return SPX_OK;
}

static size_t plane_bytes(piv_grid grid) {
    return (size_t)vector_count(grid) * sizeof(float);
}

static piv_grid final_grid(const spx_piv *self) {
    return self->grids[self->pass_count - 1];
}

static spx_status allocate_lanes(spx_piv *self) {
    size_t plane = 0;
    for (int i = 0; i < self->pass_count; i++)
        plane = MAX(plane, plane_bytes(self->grids[i]));
    const size_t image = (size_t)self->warped_pitch * (size_t)self->height * sizeof(float);
    const size_t sizes[BUFFERS] = {
        [PREDICTOR] = PREDICTOR_PLANES * plane,
        [RAW] = FIELD_PLANES * plane,
        [VERDICTS] = plane,
        [MIDDLE_FIELD] = self->pass_count > 2 ? FIELD_PLANES * plane : 0,
        [CARRIED] = PREDICTOR_PLANES * plane,
        [WARPED_FIRST] = self->pass_count > 1 ? image : 0,
        [WARPED_SECOND] = self->pass_count > 1 ? image : 0,
    };
    TRY(queue_lanes(self->device, self->params.queue_depth, &self->lane_count));
    self->lanes = calloc((size_t)self->lane_count, sizeof *self->lanes);
    if (!self->lanes)
        return OUT_OF_MEMORY();
    for (int lane = 0; lane < self->lane_count; lane++)
        for (int i = 0; i < BUFFERS; i++)
            if (sizes[i])
                TRY(self->device->backend->alloc(self->device, sizes[i], &self->lanes[lane][i]));
    return SPX_OK;
}

static spx_status occupy_device(spx_piv *self) {
    self->stages = is_host(self->device) ? &piv_host_stages : &piv_gpu_stages;
    TRY(self->stages->create(self->device, self->type, self->grids, self->pass_count,
                             &self->engine));
    TRY(allocate_lanes(self));
    const queue_shape frame = {self->width, self->height, self->type};
    const queue_spec spec = {
        .shapes = {frame, frame},
        .frames_per_job = 2,
        .most_items = 1,
        .output_bytes = {[FINAL_FIELD] = FIELD_PLANES * plane_bytes(final_grid(self)),
                         [FIRST_FIELD] =
                             self->pass_count > 1 ? FIELD_PLANES * plane_bytes(self->grids[0]) : 0},
        .depth = self->params.queue_depth,
        .submit_timeout = self->params.submit_timeout,
        .downloads = !self->params.leave_on_device,
        .compute = measure_pair,
        .plan = self,
    };
    return queue_create(self->device, &spec, &self->queue);
}

static void leave_device(spx_piv *self) {
    queue_destroy(self->queue);
    for (int lane = 0; self->lanes && lane < self->lane_count; lane++)
        for (int i = 0; i < BUFFERS; i++)
            device_free(self->device, &self->lanes[lane][i]);
    free(self->lanes);
    if (self->engine)
        self->stages->destroy(self->engine);
    self->queue = NULL;
    self->lanes = NULL;
    self->engine = NULL;
    spx_device_close(&self->device);
}

static spx_status try_device(spx_device *device, void *plan) {
    spx_piv *self = plan;
    self->device = device_retain(device);
    const spx_status status = occupy_device(self);
    if (status != SPX_OK)
        leave_device(self);
    return status;
}

static spx_status lay_out_grids(spx_piv *self) {
    for (int i = 0; i < SPX_PIV_MAX_PASSES && self->params.passes[i]; i++) {
        const int window = self->params.passes[i];
        if (window > self->width || window > self->height)
            return FAIL(SPX_ERROR_ARGUMENT,
                        "a %d px window is larger than the image of %d x %d px; give passes with "
                        "smaller windows",
                        window, self->width, self->height);
        const int step = MAX(1, (int)lround(window * (1 - self->params.overlap)));
        self->grids[self->pass_count++] = (piv_grid){
            (self->width - window) / step + 1, (self->height - window) / step + 1, window, step};
    }
    /* Rows start on a GPU's memory segment, and do not all fall into one set of a CPU's cache. */
    self->warped_pitch = ROUND_UP(self->width, 32);
    self->warped_pitch += self->warped_pitch % 256 == 0 ? 32 : 0;
    return SPX_OK;
}

spx_status spx_piv_create(spx_device *device, int width, int height, spx_pixel type,
                          const spx_piv_params *params, spx_piv **piv) {
    REQUIRE(piv);
    *piv = NULL;
    REQUIRE(device && is_pixel_type(type));
    TRY(check_image_size(width, height));
    spx_piv blank = {.width = width, .height = height, .type = type};
    blank.params = params ? *params : spx_piv_defaults();
    TRY(piv_check_params(&blank.params));
    TRY(lay_out_grids(&blank));
    return create_plan(device, &blank, sizeof blank, try_device, piv);
}

void spx_piv_destroy(spx_piv **piv) {
    if (!piv || !*piv)
        return;
    if (!is_inherited((*piv)->device)) {
        leave_device(*piv);
        free(*piv);
    }
    *piv = NULL;
}

spx_device *spx_piv_device(const spx_piv *piv) {
    return piv ? piv->device : NULL;
}

spx_plan_info piv_describe(const spx_piv *piv) {
    const piv_grid grid = final_grid(piv);
    const spx_column x = {"x", "midpoint of the path, to the right", SPX_LENGTH};
    const spx_column y = {"y", "midpoint of the path, downwards", SPX_LENGTH};
    return (spx_plan_info){
        .device = piv->device,
        .queue_depth = piv->params.queue_depth,
        .axis_count = 2,
        .axes = {{x, grid.columns, grid_origin(grid), grid.step},
                 {y, grid.rows, grid_origin(grid), grid.step}},
    };
}

static spx_status expose_field(const spx_piv *self, const queue_result *result, int output,
                               spx_piv_field *field) {
    const piv_grid grid = output == FIRST_FIELD ? self->grids[0] : final_grid(self);
    *field = (spx_piv_field){
        .tag = result->tag,
        .columns = grid.columns,
        .rows = grid.rows,
        .window = grid.window,
        .step = grid.step,
        .origin = grid_origin(grid),
        .array = result->outputs[output],
    };
    if (self->params.leave_on_device)
        return SPX_OK;
    void *planes;
    TRY(spx_array_host(field->array, SPX_READ, &planes));
    field->u = plane_of(planes, grid, PLANE_U);
    field->v = plane_of(planes, grid, PLANE_V);
    field->flag = flags_of(planes, grid);
    field->correlation = plane_of(planes, grid, PLANE_CORRELATION);
    field->peak_ratio = plane_of(planes, grid, PLANE_RATIO);
    return SPX_OK;
}

spx_status spx_piv_run(spx_piv *piv, const spx_image *first, const spx_image *second,
                       spx_piv_field *field) {
    REQUIRE(piv && first && second && field);
    const queue_result *result;
    TRY(queue_run(piv->queue, (spx_image[]){*first, *second}, &result));
    return expose_field(piv, result, FINAL_FIELD, field);
}

spx_status spx_piv_submit(spx_piv *piv, const spx_image *first, const spx_image *second,
                          uint64_t tag) {
    REQUIRE(piv && first && second);
    return queue_submit(piv->queue, (spx_image[]){*first, *second}, 1, tag);
}

spx_status spx_piv_fetch(spx_piv *piv, double timeout, spx_piv_field *field) {
    REQUIRE(piv && field);
    const queue_result *result;
    TRY(queue_fetch(piv->queue, timeout, &result));
    return expose_field(piv, result, FINAL_FIELD, field);
}

spx_status spx_piv_first_pass(spx_piv *piv, spx_piv_field *field) {
    REQUIRE(piv && field);
    const queue_result *result;
    TRY(queue_last_fetched(piv->queue, &result));
    return expose_field(piv, result, piv->pass_count > 1 ? FIRST_FIELD : FINAL_FIELD, field);
}
