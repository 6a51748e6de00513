#include "piv/view.h"

#include <stdlib.h>

#include "base/image.h"
#include "device/batch.h"
#include "piv/view_host.h"

#include "piv/flatten.h"

extern const char piv_view_source[];
ISA_DECLARE(stage_set, piv_optional_stages);

enum { SAMPLING_GROUP = 128, LEAST_SENSOR_SIDE = 16 };

/* What one pair needs while it is computed. */
typedef struct view_scratch {
    plane_stack prepared; /* on the sensor, if there are filters or whole frames are mapped */
    plane_stack mapped;   /* those whole frames, without spare buffers */
    piv_frames flat;
    device_memory binned, places, mask, totals;
} view_scratch;

static bool maps_whole_frames(const spx_piv_params *params) {
    return params->dense || !isnan(params->first_blur);
}

static bool prepares(const spx_piv_params *params) {
    return maps_whole_frames(params) || !isnan(params->high_pass) || !isnan(params->cap);
}

/* What is left for the engine to do. A high-pass stays with whole frames, which it would otherwise
 * flatten. */
static spx_piv_params params_on_plane(const spx_piv_params *params) {
    spx_piv_params own = *params;
    own.mask = own.backgrounds[0] = own.backgrounds[1] = NULL;
    for (int i = 0; i < LENGTH(own.roi); i++)
        own.roi[i] = NAN;
    if (!maps_whole_frames(params))
        own.high_pass = own.cap = NAN;
    return own;
}

spx_status view_check(const spx_piv_params *params, int width, int height) {
    const int *size = params->camera->frame_size;
    if (size[0] != width || size[1] != height)
        return FAIL(SPX_ERROR_INPUT,
                    "the camera was calibrated for %d x %d px, but its frames are %d x %d; take "
                    "the plate with the same part of the sensor",
                    size[0], size[1], width, height);
    if (MIN(width, height) < LEAST_SENSOR_SIDE)
        return FAIL(SPX_ERROR_INPUT, "a camera's frames need %d px each way", LEAST_SENSOR_SIDE);
    return piv_check_companions(params, width, height);
}

spx_status view_lay_out(const spx_piv_params *params, const plane_pixels *plane,
                        piv_layout *layout) {
    spx_piv_params own = params_on_plane(params);
    own.mask_each_pair |= params->mask != NULL; /* either makes the layout one with a mask */
    return piv_lay_out(&own, plane->size[0], plane->size[1], layout);
}

static size_t node_floats(const piv_view *self) {
    return NODE_FLOATS * (size_t)self->shape.nodes[0] * (size_t)self->shape.nodes[1];
}

static size_t floats_for_bytes(const int size[2]) {
    return CEIL_DIV((size_t)size[0] * (size_t)size[1], sizeof(float));
}

static spx_status upload_map(piv_view *self, float *nodes) {
    const int *count = self->shape.nodes;
    for (int i = 0; i < count[0] * count[1]; i++) {
        const int column = i % count[0], row = i / count[0];
        const local_view view = view_of_pixel(self->params->camera, self->plane,
                                              VIEW_CELL * column - 0.5, VIEW_CELL * row - 0.5);
        for (int axis = 0; axis < 2; axis++) {
            nodes[NODE_FLOATS * i + NODE_PIXEL + axis] = (float)view.pixel[axis];
            nodes[NODE_FLOATS * i + NODE_SLOPE + axis] = (float)view.slope[axis];
        }
    }
    TRY(workspace_constants(&self->work, nodes, node_floats(self), &self->map));
    for (size_t i = 0; i < node_floats(self); i++)
        nodes[i] = nodes[i - i % NODE_FLOATS + i % 2];
    return workspace_constants(&self->work, nodes, node_floats(self), &self->still_places);
}

static spx_status make_map(piv_view *self) {
    float *nodes = calloc(node_floats(self), sizeof *nodes);
    const spx_status status = nodes ? upload_map(self, nodes) : OUT_OF_MEMORY();
    free(nodes);
    return status;
}

static spx_status map_mask(const piv_view *self, const device_image *mask, device_memory mapped) {
    const view_setup setup = {layout_of(mask, SPX_U8), self->shape};
    return RUN_STAGE(self->own_stages, project_mask,
                     box_of(self->shape.plane[0], self->shape.plane[1], 1), setup, self->map,
                     mask->memory, mapped);
}

/* The engine takes a fixed mask as an image, so that of the plane comes back to the host. */
static spx_status take_fixed_mask(piv_view *self, spx_image *on_plane) {
    const int *sensor = self->shape.sensor, *plane = self->shape.plane;
    uint8_t *bytes;
    device_memory mapped;
    TRY(upload_mask(&self->work, self->params->mask, (int[]){0, 0}, sensor, &self->fixed_mask));
    TRY(workspace_floats(&self->work, floats_for_bytes(plane), &mapped));
    TRY(workspace_host(&self->work, floats_for_bytes(plane), sizeof(float), &bytes));
    TRY(map_mask(self, &self->fixed_mask, mapped));
    *on_plane = (spx_image){bytes, plane[0], plane[1], 0, SPX_U8};
    self->on_plane.mask = on_plane;
    return workspace_download(&self->work, mapped, (size_t)plane[0] * (size_t)plane[1], bytes);
}

/* The binned frames have a spare row and column, which interpolation may touch. */
static int binned_length(const piv_view *self, int axis) {
    return CEIL_DIV(self->shape.sensor[axis], BLOCK) + 1;
}

static spx_status allocate_scratch(piv_view *self, view_scratch *own) {
    const int *sensor = self->shape.sensor, *plane = self->shape.plane;
    workspace *work = &self->work;
    if (prepares(self->params))
        TRY(stack_create(work, box_of(sensor[0], sensor[1], 2), &own->prepared));
    if (self->params->mask_each_pair)
        TRY(workspace_floats(work, floats_for_bytes(plane), &own->mask));
    if (maps_whole_frames(self->params)) {
        own->mapped.size = box_of(plane[0], plane[1], 2);
        return workspace_floats(work, 2 * (size_t)plane[0] * (size_t)plane[1], &own->mapped.planes);
    }
    const int pitch = ROUND_UP(sensor[0], 64) + 32; /* whose rows share no set of a CPU's cache */
    const size_t frame = (size_t)pitch * (size_t)sensor[1];
    const size_t binned = 2 * (size_t)binned_length(self, 0) * (size_t)binned_length(self, 1);
    own->flat = (piv_frames){{.pitch = pitch}, {.pitch = pitch}, sensor[0], sensor[1], SPX_F32};
    const memory_request wanted[] = {
        {&own->flat.first.memory, frame}, {&own->flat.second.memory, frame},
        {&own->binned, binned},           {&own->places, node_floats(self)},
        {&own->totals, MOST_SUMS},
    };
    return workspace_requests(work, wanted, LENGTH(wanted));
}

static spx_status sample(const piv_view *self, int taps, int margin, device_memory places,
                         const piv_frames *from, const piv_frames *to) {
    static const view_sampler *const samplers[] = {ISA_LIST(view_sampler)};
    spx_device *device = self->work.device;
    const int cell_rows = self->shape.plane[1] / VIEW_CELL;
    const sampling job = {{layout_of(&from->first, SPX_F32), layout_of(&from->second, SPX_F32)},
                          {layout_of(&to->first, SPX_F32), layout_of(&to->second, SPX_F32)},
                          self->shape,
                          taps,
                          (float)MAX(margin, taps == 8 ? 3 : 2)};
    if (!is_host(device)) {
        const spx_grid grid = {
            {(unsigned)CEIL_DIV(job.shape.plane[0], SAMPLING_GROUP), (unsigned)cell_rows},
            {SAMPLING_GROUP, 1}};
        return LAUNCH_BATCH(device, &self->samplers[taps / 4], grid, VALUE(job), MEMORY(places),
                            MEMORY(from->first.memory), MEMORY(from->second.memory),
                            MEMORY(to->first.memory), MEMORY(to->second.memory));
    }
    pool *threads;
    TRY(device_pool(device, &threads));
    pool_for(threads, cell_rows, samplers[device->isa]->sample_cell_row,
             &(host_sampling){job,
                              places.handle,
                              {from->first.memory.handle, from->second.memory.handle},
                              {to->first.memory.handle, to->second.memory.handle}});
    return SPX_OK;
}

/* The user's own high-pass replaces the flattening, as it does without a camera. */
static piv_frames sampled_frames(const piv_view *self, const view_scratch *own) {
    return isnan(self->params->high_pass) ? own->flat
                                          : frames_in(&own->prepared, own->prepared.planes);
}

/* A first pass that others follow only has to predict, for which two taps do. */
static spx_status flatten_on_plane(const piv_sampler *sampler, const queue_job *job,
                                   const piv_flattening *to) {
    const piv_view *self = (const piv_view *)sampler;
    const view_scratch *own = &self->scratches[job->lane];
    const view_setup setup = {.shape = self->shape,
                              .from = {binned_length(self, 0), binned_length(self, 1)},
                              .to = {to->binned_pitch, to->binned_rows}};
    if (to->binned_pitch)
        TRY(RUN_STAGE(self->own_stages, project_bins,
                      box_of(self->shape.plane[0] / BLOCK, self->shape.plane[1] / BLOCK, 1), setup,
                      self->map, own->binned, to->binned));
    const piv_frames frames = sampled_frames(self, own);
    if (self->engine->ensemble_pass > 0)
        return SPX_OK;
    return sample(self, self->layout->pass_count > 1 ? 2 : 4, 0, self->still_places, &frames,
                  &to->flat);
}

spx_status view_warp(const piv_view *self, int lane, const piv_pass *pass) {
    const device_memory places = self->scratches[lane].places;
    const view_setup setup = {.shape = self->shape, .grid = pass->grid};
    TRY(RUN_STAGE(self->own_stages, place_nodes,
                  box_of(self->shape.nodes[0], self->shape.nodes[1], 1), setup, self->map,
                  pass->predictor, places));
    return sample(self, 4, pass->margin, places, &pass->frames, &pass->warped);
}

static spx_status warp_on_plane(const piv_sampler *sampler, int lane, const piv_pass *pass) {
    const piv_view *self = (const piv_view *)sampler;
    piv_pass from_sensor = *pass;
    from_sensor.frames = sampled_frames(self, &self->scratches[lane]);
    return view_warp(self, lane, &from_sensor);
}

static spx_status open_programs(piv_view *self, spx_device *device) {
    static const char *const names[] = {"sample_2", "sample_4", "sample_8"};
    const spx_piv_params *params = self->params;
    const bool is_raw = !prepares(params);
    TRY(workspace_open(&self->work, device,
                       is_raw ? NULL : (const stage_set *[]){ISA_LIST(piv_optional_stages)}));
    TRY(stages_open(device, (const stage_set *[]){ISA_LIST(piv_view_stages)}, &self->own_stages));
    for (int i = 0; i < LENGTH(names) && !is_host(device); i++)
        TRY(kernel_open(device, piv_view_source, "", names[i], &self->samplers[i]));
    self->table = is_host(device) ? &piv_host_stages : &piv_gpu_stages;
    const piv_needs needs = {.type = is_raw ? self->type : SPX_F32,
                             .has_mask = is_raw && (params->mask || params->mask_each_pair),
                             .has_backgrounds = is_raw && params->backgrounds[0]};
    return maps_whole_frames(params) ? SPX_OK
                                     : self->table->create(device, needs, &self->flattener);
}

spx_status view_create(piv_view *self, piv_engine *engine, spx_device *device) {
    const int *plane = self->plane->size, *sensor = self->params->camera->frame_size;
    self->sampler = (piv_sampler){flatten_on_plane, warp_on_plane};
    self->on_plane = params_on_plane(self->params);
    self->engine = engine;
    self->shape = (view_shape){{plane[0] / VIEW_CELL + 1, plane[1] / VIEW_CELL + 1},
                               {plane[0], plane[1]},
                               {sensor[0], sensor[1]}};
    TRY(open_programs(self, device));
    TRY(make_map(self));
    TRY(preparer_create(&self->preparer, &self->work, self->params, (int[]){0, 0}, sensor));
    spx_image *mask;
    TRY(workspace_host(&self->work, 1, sizeof *mask, &mask));
    if (self->params->mask)
        TRY(take_fixed_mask(self, mask));
    *engine = (piv_engine){&self->on_plane, self->layout, SPX_F32,
                           maps_whole_frames(self->params) ? NULL : &self->sampler,
                           MAX(self->frame_pixels, (int64_t)sensor[0] * sensor[1])};
    TRY(piv_engine_create(engine, device));
    TRY(queue_lanes(device, self->params->queue_depth, &self->lanes));
    self->lanes = MAX(self->lanes, engine->graph_lanes);
    TRY(workspace_host(&self->work, (size_t)self->lanes, sizeof *self->scratches,
                       &self->scratches));
    self->work.batch_jobs = engine->work.batch_jobs;
    for (int lane = 0; lane < self->lanes; lane++)
        TRY(allocate_scratch(self, &self->scratches[lane]));
    return SPX_OK;
}

void view_destroy(piv_view *self) {
    if (self->flattener)
        self->table->destroy(self->flattener);
    for (int i = 0; i < LENGTH(self->samplers); i++)
        kernel_close(self->work.device, &self->samplers[i]);
    stages_close(self->own_stages);
    workspace_close(&self->work);
    *self = (piv_view){0};
}

static const device_memory *backgrounds_of(const piv_view *self) {
    return self->preparer.backgrounds.handle ? &self->preparer.backgrounds : NULL;
}

static spx_status flatten_on_sensor(const piv_view *self, const view_scratch *own,
                                    const piv_frames *frames, const device_image *mask) {
    piv_flattening job = {*frames, own->flat, mask, backgrounds_of(self)};
    if (prepares(self->params)) {
        TRY(prepare_frames(&self->preparer, frames, mask, &own->prepared, own->totals));
        job = (piv_flattening){frames_in(&own->prepared, own->prepared.planes), own->flat};
    }
    job.binned = own->binned;
    job.binned_pitch = binned_length(self, 0);
    job.binned_rows = binned_length(self, 1);
    return self->table->flatten(self->flattener, &job);
}

spx_status view_compute(const piv_view *self, const queue_job *job) {
    const view_scratch *own = &self->scratches[job->lane];
    const piv_frames frames = {job->frames[0], job->frames[1], self->shape.sensor[0],
                               self->shape.sensor[1], self->type};
    const device_image *mask = self->params->mask_each_pair     ? &job->frames[PAIR_MASK]
                               : self->fixed_mask.memory.handle ? &self->fixed_mask
                                                                : NULL;
    const piv_frames mapped = frames_in(&own->mapped, own->mapped.planes);
    if (self->params->mask_each_pair)
        TRY(map_mask(self, mask, own->mask));
    if (maps_whole_frames(self->params)) {
        const piv_frames loaded = frames_in(&own->prepared, own->prepared.planes);
        TRY(load_frames(&self->work, &frames, mask, backgrounds_of(self), &own->prepared));
        TRY(sample(self, 8, 0, self->still_places, &loaded, &mapped));
    } else {
        TRY(flatten_on_sensor(self, own, &frames, mask));
    }
    queue_job on_plane = *job;
    on_plane.frames = (device_image[]){
        mapped.first, mapped.second, [PAIR_MASK] = {own->mask, 0, self->shape.plane[0]}};
    return piv_engine_compute(self->engine, &on_plane);
}

spx_status view_flag_unseen(const piv_view *self, device_memory field) {
    const piv_grid grid = self->layout->output;
    const view_setup setup = {
        .shape = self->shape, .grid = grid, .planes = self->layout->output_planes};
    return RUN_STAGE(self->own_stages, flag_unseen, box_of(grid.columns, grid.rows, 1), setup,
                     self->map, field);
}
