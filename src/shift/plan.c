/* A shift plan: its memory, and the route that a batch takes through the stages. */
#include "subpix/shift.h"

#include <float.h>
#include <stdlib.h>

#include "base/image.h"
#include "base/option_table.h"
#include "dsp/fft_size.h"
#include "dsp/workspace.h"
#include "queue/queue.h"
#include "shift/lines.h"

enum { SHIFT_STAGES(STAGE_NUMBER) };
ISA_DECLARE(stage_set, shift_stages);

enum { IMAGES, MOVES }; /* a job's frames */
/* Its outputs; POISON is NaN for an image with a pixel that is not finite. */
enum { POISON, SHIFTED };

/* A batch is transformed in groups of about this many pixels, which a GPU's cache can hold. */
enum { GROUP_PIXELS = 1 << 22, MARGIN = 16, MOST_BATCH = 1 << 20 };

/* The memory for one batch in flight. */
typedef struct shift_scratch {
    device_memory scratch, spectra, ramps;
} shift_scratch;

/* What the plan keeps of a batch in flight. */
typedef struct shift_batch {
    spx_image images;
    float *moves;
} shift_batch;

struct spx_shift {
    spx_device *asked; /* before any fallback; only compared, for spx_shift_prepare() */
    spx_pixel type;
    int batch, group;
    spx_shift_params params;
    shift_setup setup;
    uint64_t submitted, fetched;

    workspace work;
    line_shifter lines;
    const fft *transform; /* only if `lines` is not used */
    shift_scratch *scratches;
    shift_batch *batches; /* a ring, of two more than the queue's depth */
    queue *queue;
};

#define OPTIONS_OF spx_shift_params

const spx_option *spx_shift_options(void) {
    static const char *const borders[] = {"wrap", "pad", NULL};
    static const spx_option options[] = {
        {CHOICE(border, borders), .help = "what comes in: the opposite side, or --fill"},
        {REAL(fill, "VALUE", -FLT_MAX, FLT_MAX), .help = "for padding"},
        {WHOLE(queue_depth, "N", 1, QUEUE_MAX_DEPTH), .traits = SPX_OPTION_INCIDENTAL,
         .help = "batches in flight"},
        {0},
    };
    return options;
}

spx_shift_params spx_shift_defaults(void) {
    return (spx_shift_params){.queue_depth = 2};
}

/* The ring has two spare entries: one for a submit that may be waiting, and one that a fetch is
 * reading. */
static int ring_length(const spx_shift *self) {
    return self->params.queue_depth + 2;
}

static shift_batch *batch_of(const spx_shift *self, uint64_t number) {
    return &self->batches[number % (uint64_t)ring_length(self)];
}

static spx_status shift_group(const spx_shift *self, const queue_job *job, shift_setup setup,
                              int count) {
    const stages *set = self->work.stages;
    const device_image *images = &job->frames[IMAGES];
    const device_memory moves = job->frames[MOVES].memory;
    if (self->lines.device)
        return shift_by_lines(&self->lines, setup, count, moves, images->memory,
                              job->outputs[SHIFTED], job->outputs[POISON]);
    const shift_scratch *own = &self->scratches[job->lane];
    const size_t start = (size_t)setup.first * (size_t)setup.width * (size_t)setup.height;
    const place padded = {setup.fft_width, setup.fft_height, count};
    const fft_images scratch = {own->scratch};
    fft_images source = {images->memory, images->offset + start};
    if (setup.pads) {
        TRY(RUN_STAGE(set, pad_pixels, padded, setup, images->memory, own->scratch));
        source = scratch;
    } else if (self->type != SPX_F32 || images->pitch != setup.width || count < self->group ||
               source.offset % 2 || (uintptr_t)source.memory.handle % (2 * sizeof(float))) {
        TRY(RUN_STAGE(set, convert_pixels, padded, setup, images->memory, own->scratch));
        source = scratch;
    }
    TRY(fft_forward(self->transform, source, own->spectra));
    const int terms = spectrum_width(setup.fft_width);
    TRY(RUN_STAGE(set, make_ramps, box_of(terms + setup.fft_height, 1, count), setup, moves,
                  own->spectra, own->ramps, job->outputs[POISON]));
    TRY(RUN_STAGE(set, apply_ramps, box_of(terms, setup.fft_height, count), setup, own->ramps,
                  own->spectra));
    if (!setup.pads && start % 2 == 0)
        return fft_inverse(self->transform, own->spectra,
                           (fft_images){job->outputs[SHIFTED], start});
    TRY(fft_inverse(self->transform, own->spectra, scratch));
    return RUN_STAGE(set, crop_padding, box_of(setup.width, setup.height, count), setup, moves,
                     own->scratch, job->outputs[SHIFTED]);
}

static spx_status shift_batch_of(void *plan, const queue_job *job) {
    const spx_shift *self = plan;
    const float *moves = batch_of(self, job->number)->moves;
    shift_setup setup = self->setup;
    setup.input = layout_of(&job->frames[IMAGES], self->type);
    for (; setup.first < job->items; setup.first += self->group) {
        const int count = MIN(self->group, job->items - setup.first);
        int whole = 0;
        for (int i = setup.first; i < setup.first + count; i++)
            whole += moves[i * MOVE_FLOATS + FRACTION_X] == 0 &&
                     moves[i * MOVE_FLOATS + FRACTION_Y] == 0;
        if (whole < count)
            TRY(shift_group(self, job, setup, count));
        if (whole > 0)
            TRY(SUM_STAGE(self->work.stages, move_whole, box_of(setup.width, setup.height, count),
                          setup, job->outputs[POISON], setup.first, job->frames[MOVES].memory,
                          job->frames[IMAGES].memory, job->outputs[SHIFTED]));
    }
    return SPX_OK;
}

static spx_status allocate_scratches(spx_shift *self) {
    workspace *work = &self->work;
    const fft_spec spec = {self->setup.fft_width, self->setup.fft_height, self->group};
    const size_t group = (size_t)self->group;
    int lanes;
    TRY(workspace_fft(work, spec, &self->transform));
    TRY(queue_lanes(work->device, self->params.queue_depth, &lanes));
    TRY(workspace_host(work, (size_t)lanes, sizeof *self->scratches, &self->scratches));
    for (shift_scratch *own = self->scratches; own < self->scratches + lanes; own++) {
        TRY(workspace_floats(work, group * (size_t)spec.width * (size_t)spec.height,
                             &own->scratch));
        TRY(workspace_floats(work, group * spectrum_floats(spec), &own->spectra));
        TRY(workspace_floats(work, group * 2 * (size_t)(spectrum_width(spec.width) + spec.height),
                             &own->ramps));
    }
    return SPX_OK;
}

static spx_status allocate(spx_shift *self) {
    workspace *work = &self->work;
    TRY(line_shifter_open(&self->lines, work->device, &self->setup, self->type));
    const int pixels = self->lines.device ? SPX_MAX_PIXELS : GROUP_PIXELS;
    const int fitting = pixels / self->setup.fft_width / self->setup.fft_height;
    const int groups = CEIL_DIV(self->batch, MAX(1, MIN(fitting, MOST_STAGE_PLANES)));
    self->group = CEIL_DIV(self->batch, groups);
    if (!self->lines.device)
        TRY(allocate_scratches(self));
    TRY(workspace_host(work, (size_t)ring_length(self), sizeof *self->batches, &self->batches));
    for (int i = 0; i < ring_length(self); i++)
        TRY(workspace_pinned(work, (size_t)self->batch * MOVE_FLOATS, &self->batches[i].moves));
    self->batches->moves[FRACTION_X] = 0.5F; /* so that the queue's trial job runs the FFTs */
    return SPX_OK;
}

static spx_status allocate_resources(void *plan, spx_device *device) {
    spx_shift *self = plan;
    TRY(workspace_open(&self->work, device, (const stage_set *[]){ISA_LIST(shift_stages)}));
    TRY(allocate(self));
    const int width = self->setup.width, height = self->setup.height;
    const queue_spec spec = {
        .shapes = {[IMAGES] = {width, height, self->type}, [MOVES] = {MOVE_FLOATS, 1, SPX_F32}},
        .frames_per_job = 2,
        .most_items = ROUND_UP(self->batch, self->group),
        .output_bytes =
            {[POISON] = sizeof(float), [SHIFTED] = sizeof(float) * (size_t)width * (size_t)height},
        .downloads = self->params.leave_on_device ? 1 : 2,
        .depth = self->params.queue_depth,
        .submit_timeout = self->params.submit_timeout,
        .compute = shift_batch_of,
        .plan = self,
    };
    return queue_create(device, &spec, &self->queue);
}

static void free_resources(void *plan) {
    spx_shift *self = plan;
    queue_destroy(self->queue);
    self->queue = NULL;
    line_shifter_close(&self->lines);
    workspace_close(&self->work);
}

static spx_status lay_out(spx_shift *self, int width, int height) {
    const bool pads = self->params.border == SPX_BORDER_PAD;
    self->setup = (shift_setup){
        .width = width,
        .height = height,
        .fft_width = pads ? quick_fft_length(width + MARGIN) : width,
        .fft_height = pads ? quick_fft_length(height + MARGIN) : height,
        .pads = pads,
        .fill = (float)self->params.fill,
    };
    if ((int64_t)self->batch * width * height > SPX_MAX_PIXELS)
        return FAIL(SPX_ERROR_ARGUMENT, "a batch may hold at most %d pixels; make it smaller",
                    SPX_MAX_PIXELS);
    return SPX_OK;
}

spx_status spx_shift_create(spx_device *device, int width, int height, spx_pixel type, int batch,
                            const spx_shift_params *params, spx_shift **shift) {
    REQUIRE(shift);
    *shift = NULL;
    REQUIRE(device && is_pixel_type(type) && batch > 0 && batch <= MOST_BATCH);
    TRY(check_image_size(width, height));
    spx_shift blank = {device, type, batch, .params = params ? *params : spx_shift_defaults()};
    TRY(spx_options_check(spx_shift_options(), &blank.params));
    TRY(lay_out(&blank, width, height));
    TRY(create_plan(device, &blank, sizeof blank,
                    (plan_resources){allocate_resources, free_resources}, shift));
    device_retain(device);
    return SPX_OK;
}

static bool same_params(const spx_shift_params *a, spx_shift_params b) {
    return a->border == b.border && a->fill == b.fill && a->submit_timeout == b.submit_timeout &&
           a->queue_depth == b.queue_depth && a->leave_on_device == b.leave_on_device;
}

spx_status spx_shift_prepare(spx_device *device, int width, int height, spx_pixel type, int batch,
                             const spx_shift_params *params, spx_shift **shift) {
    REQUIRE(shift);
    const spx_shift *old = *shift;
    if (old && old->asked == device && old->setup.width == width && old->setup.height == height &&
        old->type == type && old->batch >= batch &&
        same_params(&old->params, params ? *params : spx_shift_defaults()))
        return SPX_OK;
    if (old)
        TRY(queue_check_idle(old->queue));
    spx_shift_destroy(shift);
    return spx_shift_create(device, width, height, type, batch, params, shift);
}

void spx_shift_destroy(spx_shift **shift) {
    if (!shift || !*shift)
        return;
    if (!is_inherited((*shift)->asked)) {
        free_resources(*shift);
        spx_device_close(&(*shift)->asked);
        free(*shift);
    }
    *shift = NULL;
}

spx_device *spx_shift_device(const spx_shift *shift) {
    return shift ? shift->work.device : NULL;
}

static void split_shift(double distance, int length, bool pads, float *move) {
    const double whole = round(distance);
    move[FRACTION_X] = (float)(distance - whole);
    move[WHOLE_X] = (float)(pads ? MIN(MAX(whole, -length), length)
                                 : fmod(fmod(whole, length) + length, length));
}

spx_status spx_shift_submit(spx_shift *shift, const spx_image *images, const double *shifts,
                            int shift_count, uint64_t tag) {
    REQUIRE(shift && images && shifts);
    const shift_setup *setup = &shift->setup;
    const int count = MAX(images->height / setup->height, 1);
    if (count > shift->batch)
        return FAIL(SPX_ERROR_ARGUMENT, "there are %d images, but the plan is for batches of %d",
                    count, shift->batch);
    if (shift_count != 1 && shift_count != count)
        return FAIL(SPX_ERROR_ARGUMENT, "there are %d shifts for %d images; give 1 or %d",
                    shift_count, count, count);
    TRY(device_check(shift->asked));
    shift_batch *batch = batch_of(shift, shift->submitted);
    batch->images = *images;
    for (int i = 0; i < count; i++) {
        const double *own = shifts + (shift_count == 1 ? 0 : 2 * i);
        if (!isfinite(own[0]) || !isfinite(own[1]))
            return FAIL(SPX_ERROR_ARGUMENT, "the shift of image %d, (%g, %g), is not finite", i,
                        own[0], own[1]);
        split_shift(own[0], setup->width, setup->pads, batch->moves + i * MOVE_FLOATS);
        split_shift(own[1], setup->height, setup->pads, batch->moves + i * MOVE_FLOATS + 1);
    }
    const spx_image frames[] = {*images, {batch->moves, MOVE_FLOATS, count, 0, SPX_F32}};
    TRY(queue_submit(shift->queue, frames, count, tag));
    shift->submitted++;
    return SPX_OK;
}

spx_status spx_shift_fetch(spx_shift *shift, double timeout, spx_shift_result *result) {
    REQUIRE(shift && result);
    const queue_result *done;
    TRY(queue_fetch(shift->queue, timeout, &done));
    const spx_image images = batch_of(shift, shift->fetched++)->images;
    const int height = shift->setup.height;
    *result = (spx_shift_result){done->tag, images.height / height};
    void *memory;
    TRY(spx_array_host(done->outputs[POISON], SPX_READ, &memory));
    for (int i = 0; i < result->count; i++) {
        if (isnan(((const float *)memory)[i])) {
            const spx_status status = name_bad_pixel(&images, i * height, height);
            return result->count > 1 ? FAIL(status, "image %d: %s", i, spx_last_error()) : status;
        }
    }
    result->array = done->outputs[SHIFTED];
    if (shift->params.leave_on_device)
        return SPX_OK;
    TRY(spx_array_host(result->array, SPX_READ, &memory));
    result->pixels = memory;
    return SPX_OK;
}

spx_status spx_shift_run(spx_shift *shift, const spx_image *images, const double *shifts,
                         int shift_count, spx_shift_result *result) {
    REQUIRE(shift && result);
    TRY(queue_check_idle(shift->queue));
    TRY(spx_shift_submit(shift, images, shifts, shift_count, 0));
    return spx_shift_fetch(shift, SPX_FOREVER, result);
}
