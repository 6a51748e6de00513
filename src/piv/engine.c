#include "piv/engine.h"

#include <stdlib.h>

#include "base/image.h"
#include "piv/uncertainty.h"

_Static_assert((int)FLAG_REPLACED == SPX_FLAG_REPLACED && (int)FLAG_OUTLIER == SPX_FLAG_OUTLIER &&
                   (int)FLAG_NO_SIGNAL == SPX_FLAG_NO_SIGNAL &&
                   (int)FLAG_MASKED == SPX_FLAG_MASKED && (int)FLAG_EDGE == SPX_FLAG_AT_EDGE &&
                   (int)FLAG_OUT_OF_RANGE == SPX_FLAG_OUT_OF_RANGE &&
                   (int)FLAG_NOT_CONVERGED == SPX_FLAG_NOT_CONVERGED,
               "kernels use the public flags");
_Static_assert((int)PLANE_FLAG == SPX_PIV_FLAG && (int)PLANE_RATIO == SPX_PIV_PEAK_RATIO,
               "kernels use the public planes");

ISA_DECLARE(stage_set, piv_optional_stages);
ISA_DECLARE(stage_set, piv_vectors);

/* The memory that one pair needs while it is computed. There is one for each lane of the queue,
 * which is a thread or stream that can work on a pair beside the others. */
typedef struct pair_scratch {
    device_memory predictor, first_peaks, peaks, raw, test_flags, middle_field, carried, flat[2],
        warped[2], totals, workspaces, column_sums;
    plane_stack frames;
    pyramid pyramid;
    validator validator;
    refiner refiner;
} pair_scratch;

/* Returns a pitch, in floats, at which each row starts on a GPU's memory segment. Multiples of 256
 * are avoided, as they would put all rows into the same set of a CPU's cache. */
static int warped_pitch(const piv_layout *layout) {
    const int pitch = ROUND_UP(layout->size[0], 32);
    return pitch + (pitch % 256 == 0 ? 32 : 0);
}

/* Whether the level of light is taken off (flatten.h). The user's own high-pass replaces that. */
static bool flattens(const spx_piv_params *params) {
    return isnan(params->high_pass);
}

static piv_grid tiles_of(const piv_engine *self) {
    return self->params->ensemble ? (piv_grid){0} : hidden_motion_tiles(self->layout->size);
}

static spx_status allocate_scratch(piv_engine *self, pair_scratch *scratch) {
    const piv_layout *layout = self->layout;
    const spx_piv_params *params = self->params;
    size_t plane = 0;
    for (int i = 0; i < layout->pass_count; i++)
        plane = MAX(plane, (size_t)vector_count(layout->grids[i]));
    const bool warps = layout->pass_count > 1 || params->dense || params->uncertainty ||
                       !isnan(params->first_blur);
    const size_t image = (size_t)warped_pitch(layout) * (size_t)layout->size[1];
    const size_t flat = flattens(params) ? image : 1, warped = warps ? image : 1;
    const memory_request wanted[] = {
        {&scratch->predictor, PREDICTOR_PLANES * plane},
        {&scratch->first_peaks, PEAK_PLANES * (size_t)vector_count(layout->grids[0])},
        {&scratch->peaks, PEAK_PLANES * plane},
        {&scratch->raw, RAW_PLANES * plane},
        {&scratch->test_flags, plane},
        {&scratch->middle_field, FIELD_PLANES * plane},
        {&scratch->carried, PREDICTOR_PLANES * plane},
        {&scratch->flat[0], flat},
        {&scratch->flat[1], flat},
        {&scratch->warped[0], warped},
        {&scratch->warped[1], warped},
        {&scratch->totals, MOST_SUMS},
        {&scratch->column_sums, params->uncertainty && !params->dense
                                    ? uncertainty_floats(layout->output, layout->size[0])
                                    : 1},
        {&scratch->workspaces, MAX(self->workspace_floats, 1)},
    };
    TRY(workspace_requests(&self->work, wanted, LENGTH(wanted)));
    scratch->validator =
        (validator){self->vector_stages, self->stages, self->fused, tiles_of(self)};
    TRY(validator_allocate(&scratch->validator, &self->work));
    if (layout->has_pyramid)
        TRY(pyramid_create(&scratch->pyramid, &self->work, self->vector_stages, layout->grids[0],
                           layout->size));
    const place both = box_of(layout->size[0], layout->size[1], 2);
    if (params->dense && flattens(params) && isnan(params->first_blur)) { /* nothing is blurred */
        scratch->frames.size = both;
        TRY(workspace_floats(&self->work, 2 * image, &scratch->frames.planes));
    } else if (layout->prepares || params->uncertainty) {
        TRY(stack_create(&self->work, both, &scratch->frames));
    }
    return params->dense ? refiner_create(&scratch->refiner, &self->work, params, layout) : SPX_OK;
}

static spx_status prepare_correlator(piv_engine *self, piv_grid grid, int kind) {
    size_t floats;
    TRY(self->stages->prepare(self->fused, &(piv_correlation){grid, kind}, &floats));
    self->workspace_floats = MAX(self->workspace_floats, floats);
    return SPX_OK;
}

static spx_status create_correlators(piv_engine *self, int lanes) {
    const piv_layout *layout = self->layout;
    for (int i = 0; i < layout->pass_count; i++) {
        size_t floats;
        self->correlators[i] =
            (window_correlator){&self->work,
                                self->stages,
                                self->fused,
                                {.grid = layout->grids[i], .shape = layout->shapes[i]}};
        TRY(windows_create(&self->correlators[i], self->params->weighting, lanes, &floats));
        self->workspace_floats = MAX(self->workspace_floats, floats);
    }
    if (layout->searches_far)
        TRY(prepare_correlator(self, pyramid_windows(layout->size), WINDOWS_LISTED));
    if (layout->has_pyramid && tiles_of(self).columns)
        TRY(prepare_correlator(self, pyramid_windows(layout->size), WINDOWS_OF_CHANGE));
    return tiles_of(self).columns ? prepare_correlator(self, tiles_of(self), WINDOWS_OF_CHANGE)
                                  : SPX_OK;
}

spx_status piv_engine_create(piv_engine *self, spx_device *device) {
    const piv_layout *layout = self->layout;
    const spx_piv_params *params = self->params;
    const piv_needs needs = {.type = layout->prepares ? SPX_F32 : self->type,
                             .has_mask =
                                 !layout->prepares && (params->mask || params->mask_each_pair),
                             .has_backgrounds = !layout->prepares && params->backgrounds[0]};
    bool only_launches =
        !params->ensemble; /* and so calls no FFT library, and is the same for each pair */
    for (int i = 0; i < layout->pass_count; i++)
        only_launches &= is_fused(&layout->shapes[i]);
    const bool is_plain =
        only_launches && !layout->prepares && !layout->screens && !params->uncertainty;
    TRY(workspace_open(&self->work, device,
                       is_plain ? NULL : (const stage_set *[]){ISA_LIST(piv_optional_stages)}));
    self->stages = is_host(device) ? &piv_host_stages : &piv_gpu_stages;
    TRY(self->stages->create(device, needs, &self->fused));
    TRY(stages_open(device, (const stage_set *[]){ISA_LIST(piv_vectors)}, &self->vector_stages));
    int lanes;
    TRY(queue_lanes(device, params->queue_depth, &lanes));
    const int64_t pixels = MAX((int64_t)layout->size[0] * layout->size[1], self->frame_pixels);
    if (only_launches)
        self->graph_lanes = queue_graph_lanes(device, params->queue_depth, pixels);
    lanes = MAX(lanes, self->graph_lanes);
    TRY(create_correlators(self, lanes));
    TRY(preparer_create(&self->preparer, &self->work, params, layout->origin, layout->size));
    if (params->mask)
        TRY(upload_mask(&self->work, params->mask, layout->origin, layout->size,
                        &self->fixed_mask));
    TRY(workspace_host(&self->work, (size_t)lanes, sizeof *self->scratches, &self->scratches));
    const int64_t outputs = 4 * (int64_t)vector_count(layout->output); /* a vector counts as 4 px */
    if (only_launches && !params->leave_on_device)
        self->work.batch_jobs = queue_batch_jobs(device, params->queue_depth, MAX(pixels, outputs));
    for (int lane = 0; lane < lanes; lane++)
        TRY(allocate_scratch(self, &self->scratches[lane]));
    return SPX_OK;
}

void piv_engine_destroy(piv_engine *self) {
    if (self->fused)
        self->stages->destroy(self->fused);
    stages_close(self->vector_stages);
    workspace_close(&self->work);
    *self = (piv_engine){0};
}

static piv_frames frames_of(const piv_layout *layout, const device_memory planes[2]) {
    const int pitch = warped_pitch(layout);
    return (piv_frames){
        {planes[0], 0, pitch}, {planes[1], 0, pitch}, layout->size[0], layout->size[1], SPX_F32};
}

/* Returns the px that are left out along the border. There the level of light is estimated from one
 * side only, so its error does not move with the particles. That reaches about 4 px, but a small
 * window gives up no more than an eighth of its side. */
static int margin_of(piv_grid grid) {
    return MIN(MIN(grid.window[0], grid.window[1]) / 8, 4);
}

static piv_pass pass_of(const piv_engine *self, const pair_scratch *scratch, int number) {
    const piv_layout *layout = self->layout;
    return (piv_pass){
        .grid = layout->grids[number],
        .previous_grid = layout->grids[MAX(number - 1, 0)],
        .is_first = number == 0,
        .limits = {(float)self->params->median_threshold, (float)self->params->outlier_distance,
                   number == layout->pass_count - 1},
        .margin = margin_of(layout->grids[number]),
        .frames = flattens(self->params) ? frames_of(layout, scratch->flat)
                                         : frames_in(&scratch->frames, scratch->frames.planes),
        .warped = frames_of(layout, scratch->warped),
        .predictor = scratch->predictor,
        .peaks = number == 0 ? scratch->first_peaks : scratch->peaks,
        .raw = scratch->raw,
        .test_flags = scratch->test_flags,
        .field = scratch->middle_field,
        .carried = scratch->carried,
        .workspaces = scratch->workspaces,
    };
}

/* Makes the frames that the passes correlate, and the first level of the pyramid. */
static spx_status take_frames(const piv_engine *self, const pair_scratch *scratch,
                              const queue_job *job, const device_image *mask) {
    const piv_layout *layout = self->layout;
    const device_memory *backgrounds = &self->preparer.backgrounds;
    piv_flattening flattening = {
        {job->frames[0], job->frames[1], layout->size[0], layout->size[1], self->type},
        frames_of(layout, scratch->flat),
        mask,
        backgrounds->handle ? backgrounds : NULL};
    if (layout->prepares) {
        TRY(prepare_frames(&self->preparer, &flattening.frames, mask, &scratch->frames,
                           scratch->totals));
        flattening =
            (piv_flattening){frames_in(&scratch->frames, scratch->frames.planes), flattening.flat};
    }
    if (layout->has_pyramid)
        pyramid_feed(&scratch->pyramid, &flattening);
    if (self->sampler)
        return self->sampler->flatten(self->sampler, job, &flattening);
    if (!flattens(self->params)) /* only the pyramid needs the result */
        flattening.flat = frames_of(layout, scratch->warped);
    return flattens(self->params) || layout->has_pyramid
               ? self->stages->flatten(self->fused, &flattening)
               : SPX_OK;
}

/* The first pass has no use for the warped frames' memory, so its blurred frames may lie there. */
static spx_status blur_first_frames(const piv_engine *self, const pair_scratch *scratch,
                                    piv_pass *pass) {
    device_memory blurred;
    TRY(blur_stack(&self->work, &scratch->frames, self->params->first_blur, &blurred));
    pass->frames = frames_in(&scratch->frames, blurred);
    if (!flattens(self->params))
        return SPX_OK;
    const piv_flattening flattening = {pass->frames, pass->warped};
    pass->frames = pass->warped;
    return self->stages->flatten(self->fused, &flattening);
}

static spx_status warp(const piv_engine *self, const pair_scratch *scratch, const piv_pass *pass) {
    return self->sampler
               ? self->sampler->warp(self->sampler, (int)(scratch - self->scratches), pass)
               : self->stages->warp(self->fused, pass);
}

static spx_status correlate(const piv_engine *self, int lane, int number, piv_pass *pass) {
    const pair_scratch *own = &self->scratches[lane];
    if (number > 0) {
        TRY(self->stages->predict(self->fused, pass));
        TRY(warp(self, own, pass));
    } else if (!isnan(self->params->first_blur)) {
        TRY(blur_first_frames(self, own, pass));
    }
    if (number == 0 && self->layout->has_pyramid)
        TRY(pyramid_build(&own->pyramid));
    if (number == 0 && self->layout->searches_far)
        TRY(pyramid_search(&own->pyramid, self->stages, self->fused, pass));
    return windows_correlate(&self->correlators[number], lane, pass);
}

static vector_limits limits_of(const spx_piv_params *params) {
    return (vector_limits){(float)params->least_peak_ratio,
                           {(float)params->u_limits[0], (float)params->u_limits[1]},
                           {(float)params->v_limits[0], (float)params->v_limits[1]}};
}

/* Tests the pass's vectors, and replaces the outliers. Only the last pass flags masked windows,
 * because one that is partly masked still helps to predict the next pass. */
static spx_status validate(const piv_engine *self, const pair_scratch *scratch, int number,
                           const piv_pass *pass, const device_image *mask) {
    const spx_piv_params *params = self->params;
    /* An ensemble no longer has its frames, so the tests that read them are skipped. Plans of two
     * passes are chosen for speed, and skip the first pass's test for hidden motion, which would
     * only improve the predictor. */
    const bool is_last = pass->limits.is_last, has_frames = !params->ensemble;
    const extra_tests extra = {
        .pyramid = self->layout->has_pyramid ? &scratch->pyramid : NULL,
        .has_far_peaks = number == 0 && self->layout->searches_far,
        .checks_hidden_motion =
            has_frames && (is_last || (number == 0 && self->layout->pass_count > 2)),
        .period = has_frames && is_last ? self->layout->shapes[number].plane : NULL,
    };
    TRY(validator_test(&scratch->validator, pass, extra));
    if (has_frames && is_last) {
        const piv_pass first = pass_of(self, scratch, 0);
        TRY(validator_test_reversal(&scratch->validator, &first, pass));
    }
    if (self->layout->screens) {
        screen_setup setup = {
            .grid = pass->grid,
            .has_mask = mask && number == self->layout->pass_count - 1,
            .limits = limits_of(params),
            .median_limit = (float)params->median_limit,
            .strict_median = {(float)params->strict_median[0], (float)params->strict_median[1]},
        };
        if (mask)
            setup.mask = layout_of(mask, SPX_U8);
        TRY(RUN_STAGE(self->work.stages, screen_vector,
                      box_of(pass->grid.columns, pass->grid.rows, 1), setup, pass->raw,
                      mask ? mask->memory : pass->raw, pass->test_flags));
    }
    return validator_replace(&scratch->validator, pass);
}

static spx_status estimate_errors(const piv_engine *self, const pair_scratch *scratch,
                                  piv_pass pass) {
    pass.frames = pass_of(self, scratch, 0).frames; /* never blurred */
    pass.predictor = pass.carried;
    TRY(warp(self, scratch, &pass));
    return add_uncertainty(&self->work, &pass, flattens(self->params), &scratch->frames,
                           scratch->column_sums);
}

static spx_status refine(const piv_engine *self, pair_scratch *scratch, const piv_pass *pass,
                         const device_image *mask, const queue_job *pair) {
    const int *size = self->layout->size;
    piv_pass whole = *pass;
    whole.margin = 0; /* its frames are not flattened */
    const refinement job = {
        .stages = self->stages,
        .engine = self->fused,
        .pass = whole,
        .frames = &scratch->frames,
        .mask = mask,
        .output = pair->outputs[FINAL_FIELD],
        .limits = limits_of(self->params),
        .preparer = &self->preparer,
        .input = {pair->frames[0], pair->frames[1], size[0], size[1], self->type},
        .totals = scratch->totals,
    };
    return refine_field(&scratch->refiner, &job);
}

static const device_image *fixed_mask(const piv_engine *self) {
    return self->fixed_mask.memory.handle ? &self->fixed_mask : NULL;
}

spx_status piv_engine_compute(void *engine, const queue_job *job) {
    piv_engine *self = engine;
    const piv_layout *layout = self->layout;
    const spx_piv_params *params = self->params;
    pair_scratch *scratch = &self->scratches[job->lane];
    const device_image *mask = params->mask_each_pair ? &job->frames[PAIR_MASK] : fixed_mask(self);
    TRY(take_frames(self, scratch, job, mask));
    piv_pass pass = {0};
    for (int number = self->ensemble_pass; number < layout->pass_count; number++) {
        pass = pass_of(self, scratch, number);
        if (number == layout->pass_count - 1 && !params->dense)
            pass.field = job->outputs[FINAL_FIELD];
        else if (number == 0 && layout->pass_count > 1)
            pass.field = job->outputs[FIRST_FIELD];
        TRY(correlate(self, job->lane, number, &pass));
        if (params->ensemble)
            return SPX_OK;
        TRY(validate(self, scratch, number, &pass, mask));
    }
    if (params->dense)
        TRY(refine(self, scratch, &pass, mask, job));
    else if (params->uncertainty)
        TRY(estimate_errors(self, scratch, pass));
    return piv_engine_differentiate(self, job);
}

spx_status piv_engine_differentiate(const piv_engine *self, const queue_job *job) {
    if (!job->outputs[DERIVATIVES].handle)
        return SPX_OK;
    const vector_setup setup = {.grid = self->layout->output};
    return RUN_STAGE(self->vector_stages, differentiate,
                     box_of(setup.grid.columns, setup.grid.rows, 1), setup,
                     job->outputs[FINAL_FIELD], job->outputs[DERIVATIVES]);
}

spx_status piv_engine_restart(piv_engine *self) {
    self->ensemble_pass = 0;
    for (int i = 0; i < self->layout->pass_count; i++)
        TRY(windows_clear_sums(&self->correlators[i]));
    return SPX_OK;
}

spx_status piv_engine_conclude(piv_engine *self, device_memory field) {
    const int number = self->ensemble_pass;
    piv_pass pass = pass_of(self, self->scratches, number);
    if (number == self->layout->pass_count - 1)
        pass.field = field;
    self->ensemble_pass = (number + 1) % self->layout->pass_count;
    TRY(windows_conclude(&self->correlators[number], &pass));
    return validate(self, self->scratches, number, &pass, fixed_mask(self));
}
