/* An autofocus plan: the part of the frame that it looks at, and its queue. */
#include <stdlib.h>

#include "base/image.h"
#include "dsp/fft_size.h"
#include "focus/engine.h"
#include "subpix/focus.h"

enum { LEAST_ALONG = 128, LEAST_ACROSS = 32, LEAST_SPAN = 128 };
/* The default start of the range, and how far beyond its end the tests of a peak read, in px. */
enum { NEAREST = 5, BEYOND_RANGE = 9 };

struct spx_focus {
    queue_shape frame;
    int origin[2], size[2]; /* of the part */
    spx_focus_params params;
    focus_engine engine;
    queue *queue;
};

/* The cepstrum tapers the edges anyway, so it crops them to a size that transforms quickly. */
static spx_status lay_out(spx_focus *self) {
    const spx_focus_params *params = &self->params;
    const int along = params->copies == SPX_COPIES_ABOVE;
    const bool is_cepstrum = params->method == SPX_FOCUS_CEPSTRUM;
    TRY(take_roi(params->roi, self->frame.width, self->frame.height, self->origin, self->size));
    if (self->size[along] < LEAST_ALONG || self->size[!along] < LEAST_ACROSS)
        return FAIL(SPX_ERROR_ARGUMENT,
                    "%d x %d px is too small; focus needs %d along the copies and %d across",
                    self->size[0], self->size[1], LEAST_ALONG, LEAST_ACROSS);
    const double quarter = self->size[along] / 4.0;
    for (int axis = 0; axis < 2 && is_cepstrum; axis++) {
        const int kept = quick_fft_length_within(self->size[axis]);
        self->origin[axis] += (self->size[axis] - kept) / 2;
        self->size[axis] = kept;
    }
    const int longest_span = self->size[along] / 2 / BLOCK * BLOCK;
    const double nearest =
        isnan(params->range[0]) ? NEAREST : fmax(params->range[0], LEAST_NEAREST);
    const double farthest = isnan(params->range[0]) ? quarter : params->range[1];
    if (farthest > longest_span - BEYOND_RANGE)
        return FAIL(SPX_ERROR_ARGUMENT, "in a frame of this size, the range can reach only %d px",
                    longest_span - BEYOND_RANGE);
    const spx_pixel type = self->engine.type = self->frame.type;
    const float greatest = type == SPX_U8 ? UINT8_MAX : type == SPX_U16 ? UINT16_MAX : INFINITY;
    self->engine.left = self->origin[0];
    self->engine.setup = (focus_setup){
        .width = self->size[along],
        .height = self->size[!along],
        .transposed = along,
        .is_cepstrum = is_cepstrum,
        .span =
            MIN(ROUND_UP(MAX((int)ceil(farthest) + BEYOND_RANGE, LEAST_SPAN), BLOCK), longest_span),
        .white_level = isnan(params->white_level) ? greatest : (float)params->white_level,
        .least_score = (float)params->least_score,
        .range = {(float)nearest, (float)farthest},
    };
    return SPX_OK;
}

static spx_status allocate_resources(void *plan, spx_device *device) {
    spx_focus *self = plan;
    const spx_focus_params *params = &self->params;
    TRY(focus_engine_create(&self->engine, device, params->queue_depth));
    const size_t profile = params->keep_profile ? (size_t)self->engine.setup.span : 0;
    const queue_spec spec = {
        .shapes = {{self->frame.width, self->size[1], self->frame.type}},
        .frames_per_job = 1,
        .most_items = 1,
        .output_bytes =
            {[FOUND] = FOUND_WORDS * sizeof(float), [PROFILE] = profile * sizeof(float)},
        .downloads = profile ? 2 : 1,
        .depth = params->queue_depth,
        .submit_timeout = params->submit_timeout,
        .compute = focus_engine_compute,
        .plan = &self->engine,
        .last_stream = self->engine.search.device->stream,
    };
    return queue_create(device, &spec, &self->queue);
}

static void free_resources(void *plan) {
    spx_focus *self = plan;
    queue_destroy(self->queue);
    self->queue = NULL;
    focus_engine_destroy(&self->engine);
}

spx_status spx_focus_create(spx_device *device, int width, int height, spx_pixel type,
                            const spx_focus_params *params, spx_focus **focus) {
    REQUIRE(focus);
    *focus = NULL;
    REQUIRE(device && is_pixel_type(type));
    TRY(check_image_size(width, height));
    spx_focus blank = {{width, height, type}, .params = params ? *params : spx_focus_defaults()};
    TRY(spx_focus_method()->check(&blank.params));
    TRY(lay_out(&blank));
    return create_plan(device, &blank, sizeof blank,
                       (plan_resources){allocate_resources, free_resources}, focus);
}

void spx_focus_destroy(spx_focus **focus) {
    if (!focus || !*focus)
        return;
    if (!is_inherited((*focus)->engine.work.device)) {
        free_resources(*focus);
        free(*focus);
    }
    *focus = NULL;
}

spx_device *spx_focus_device(const spx_focus *focus) {
    return focus ? focus->engine.work.device : NULL;
}

spx_status spx_focus_submit(spx_focus *focus, const spx_image *frame, uint64_t tag) {
    REQUIRE(focus && frame);
    TRY(queue_check_frame(focus->frame, 1, frame));
    /* Whole rows are uploaded faster than parts of them. */
    const spx_image rows =
        image_part(frame, (int[]){0, focus->origin[1]}, (int[]){frame->width, focus->size[1]});
    return queue_submit(focus->queue, &rows, 1, tag);
}

spx_status spx_focus_fetch(spx_focus *focus, double timeout, spx_focus_result *result) {
    REQUIRE(focus && result);
    const queue_result *done;
    void *memory;
    TRY(queue_fetch(focus->queue, timeout, &done));
    TRY(spx_array_host(done->outputs[FOUND], SPX_READ, &memory));
    const float *found = memory, distance = found[FOUND_DISTANCE];
    *result = (spx_focus_result){done->tag, distance, found[FOUND_SCORE], NAN,
                                 (uint32_t)found[FOUND_FLAG]};
    const spx_calibration *line = &focus->params.calibration;
    if (line->frames) {
        result->defocus = (float)(line->slope * distance + line->offset);
        if (distance < line->range[0] || distance > line->range[1])
            result->flag |= SPX_FLAG_OUT_OF_RANGE;
    }
    if (!done->outputs[PROFILE])
        return SPX_OK;
    TRY(spx_array_host(done->outputs[PROFILE], SPX_READ, &memory));
    result->profile = memory;
    result->profile_length = focus->engine.setup.span;
    return SPX_OK;
}

spx_status spx_focus_run(spx_focus *focus, const spx_image *frame, spx_focus_result *result) {
    REQUIRE(focus && result);
    TRY(queue_check_idle(focus->queue));
    TRY(spx_focus_submit(focus, frame, 0));
    return spx_focus_fetch(focus, SPX_FOREVER, result);
}
