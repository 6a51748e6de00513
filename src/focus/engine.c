#include "focus/engine.h"

#include <stdlib.h>

#include "dsp/fft_size.h"

_Static_assert((int)FOCUS_NO_SIGNAL == SPX_FLAG_NO_SIGNAL &&
                   (int)FOCUS_OUT_OF_RANGE == SPX_FLAG_OUT_OF_RANGE,
               "kernels use the public flags");

ISA_DECLARE(stage_set, focus_stages);

enum { STRIPS = 2 * HALF_STRIPS + 1, SAMPLED_ROWS = 128 };

/* The Tukey window tapers this share of each side. Above NOISE_FREQUENCY, in cycles a pixel on both
 * axes, the spectrum is taken to hold only noise. */
static const double TAPERED_SHARE = 0.25, NOISE_FREQUENCY = 0.35;
/* The cepstrum is blurred by a sigma of so many px, which suppresses noise and makes a sharp peak
 * smooth enough to fit. */
static const double PEAK_BLUR = 1;

/* The memory for one frame in flight. */
typedef struct focus_scratch {
    device_memory totals, pixels, spectrum, layers[2], row_spectra, rows, levelled, excess;
    device_memory peaks, blocks;
} focus_scratch;

static int layer_count(const focus_setup *setup) {
    return CEIL_DIV(setup->height / 2 + 1, PAIRS_AT_ONCE);
}

static float tukey(int index, int length) {
    const double rise = (MIN(index, length - 1 - index) + 0.5) / (TAPERED_SHARE / 2 * length);
    return rise < 1 ? (float)pow(sin(M_PI_2 * rise), 2) : 1;
}

static float fade(int index, int length) {
    return (float)exp(-2 * pow(M_PI * PEAK_BLUR * MIN(index, length - index) / length, 2));
}

static spx_status make_tables(focus_engine *self) {
    const focus_setup *setup = &self->setup;
    const size_t both = (size_t)setup->width + (size_t)setup->height;
    const size_t wave_count = (size_t)layer_count(setup) * PAIRS_AT_ONCE * ROWS;
    float *tapers;
    TRY(workspace_host(&self->work, 2 * both + wave_count, sizeof *tapers, &tapers));
    float *fades = tapers + both, *waves = fades + both;
    for (int i = 0; i < (int)both; i++) {
        const int length = i < setup->width ? setup->width : setup->height;
        const int index = i < setup->width ? i : i - setup->width;
        tapers[i] = setup->is_cepstrum ? tukey(index, length) : 1;
        fades[i] = setup->is_cepstrum ? fade(index, length) : 1;
    }
    for (int y = 0; y <= setup->height / 2; y++) {
        const float share = 2 * y == setup->height ? 0.5F : 1;
        for (int k = 0; k < ROWS; k++) {
            const double angle = 2 * M_PI * y * (k > TILT ? k - TILT : k) / setup->height;
            waves[y * ROWS + k] =
                share * fades[setup->width + y] * (float)(k > TILT ? sin : cos)(angle);
        }
    }
    TRY(workspace_constants(&self->work, tapers, both, &self->tapers));
    TRY(workspace_constants(&self->work, fades, both, &self->fades));
    return workspace_constants(&self->work, waves, wave_count, &self->waves);
}

static spx_status allocate_scratch(focus_engine *self, focus_scratch *own) {
    const focus_setup *setup = &self->setup;
    const size_t width = (size_t)setup->width, span = (size_t)setup->span;
    const size_t layer = ROWS * (size_t)spectrum_width(setup->width);
    const memory_request wanted[] = {
        {&own->totals, STRIP_SUMS + STRIPS * STRIP_FLOATS},
        {&own->layers[1], layer * (size_t)CEIL_DIV(layer_count(setup), AT_ONCE)},
        {&own->pixels, width * (size_t)setup->height},
        {&own->spectrum, spectrum_floats(self->of_frame->spec)},
        {&own->layers[0], layer * (size_t)layer_count(setup)},
        {&own->row_spectra, 2 * layer},
        {&own->rows, ROWS * width},
        {&own->levelled, ROWS * ((size_t)setup->reach + 2 * MEDIAN_REACH)},
        {&own->excess, ROWS * (size_t)setup->reach},
        {&own->peaks, SEARCHED_ROWS * span},
        {&own->blocks, span / BLOCK * BLOCK_FLOATS},
    };
    if (is_host(self->work.device) || own == self->scratches)
        return workspace_requests(&self->work, wanted, LENGTH(wanted));
    *own = *self->scratches; /* only the first two are used by both streams */
    return workspace_requests(&self->work, wanted, 2);
}

static place sampled_box(const focus_setup *setup) {
    return box_of(setup->transposed ? setup->height : setup->width,
                  (setup->transposed ? setup->width : setup->height) / setup->row_step, 1);
}

static place noise_box(const focus_setup *setup) {
    return box_of(spectrum_width(setup->width) - setup->noise_column,
                  setup->height + 1 - 2 * setup->noise_row, 1);
}

spx_status focus_engine_create(focus_engine *self, spx_device *device, int queue_depth) {
    focus_setup *setup = &self->setup;
    workspace *work = &self->work;
    setup->row_step = MAX((setup->transposed ? setup->width : setup->height) / SAMPLED_ROWS, 1) | 1;
    /* From two thirds of the width on, twice a peak's distance could be its own mirror image. */
    setup->reach = MIN(2 * setup->span, 2 * setup->width / 3 - BLOCK);
    setup->noise_column = (int)ceil(NOISE_FREQUENCY * setup->width);
    setup->noise_row = (int)ceil(NOISE_FREQUENCY * setup->height);
    setup->strip_rows = CEIL_DIV(setup->height, 2 * HALF_STRIPS);
    setup->sampled = (float)(sampled_box(setup).x * sampled_box(setup).y);
    setup->noise_terms = (float)(noise_box(setup).x * noise_box(setup).y);
    static const stage_set *const sets[] = {ISA_LIST(focus_stages)};
    spx_device *sibling;
    TRY(workspace_open(work, device, sets));
    TRY(device_sibling(device, &sibling));
    TRY(workspace_open(&self->search, sibling, sets));
    if (sibling != device)
        TRY(device->backend->event_create(device, &self->transformed));
    TRY(workspace_fft(work, (fft_spec){setup->width, setup->height, 1}, &self->of_frame));
    TRY(workspace_fft(&self->search, (fft_spec){setup->width, 1, ROWS}, &self->of_rows));
    TRY(make_tables(self));
    self->scratch_count = queue_depth;
    if (is_host(device))
        TRY(queue_lanes(device, queue_depth, &self->scratch_count));
    TRY(workspace_host(work, (size_t)self->scratch_count, sizeof *self->scratches,
                       &self->scratches));
    for (int i = 0; i < self->scratch_count; i++)
        TRY(allocate_scratch(self, &self->scratches[i]));
    return SPX_OK;
}

void focus_engine_destroy(focus_engine *self) {
    device_free_events(self->work.device, &self->transformed, 1);
    self->transformed = NULL;
    workspace_close(&self->search);
    workspace_close(&self->work);
}

static spx_status transform_and_sum(const focus_engine *self, const focus_scratch *own,
                                    focus_setup setup, device_memory pixels) {
    const stages *set = self->work.stages;
    const int terms = spectrum_width(setup.width);
    TRY(SUM_STAGE(set, sample_pixels, sampled_box(&setup), setup, own->totals, PIXEL_SUM, pixels));
    TRY(RUN_STAGE(set, taper_frame, box_of(setup.width, setup.height, 1), setup, pixels,
                  own->totals, self->tapers, own->pixels));
    TRY(fft_forward(self->of_frame, (fft_images){own->pixels}, own->spectrum));
    TRY(SUM_STAGE(set, sum_noise, noise_box(&setup), setup, own->totals, NOISE_SUM, own->spectrum));
    if (setup.is_cepstrum)
        TRY(SUM_STAGE(set, sum_strips, box_of(terms, setup.strip_rows, STRIPS), setup, own->totals,
                      STRIP_SUMS, own->spectrum, own->totals, self->fades));
    setup.layers = layer_count(&setup);
    const stage_call columns = {
        setup.is_cepstrum ? sum_logarithms_number : sum_magnitudes_number,
        box_of(terms, setup.layers, 1),
        &setup,
        sizeof setup,
        {own->spectrum, own->totals, self->fades, self->waves, own->layers[0]}};
    TRY(stage_run(set, &columns));
    return RUN_STAGE(set, add_layers, box_of(terms, ROWS, CEIL_DIV(setup.layers, AT_ONCE)), setup,
                     own->layers[0], own->layers[1]);
}

spx_status focus_engine_compute(void *engine, const queue_job *job) {
    const focus_engine *self = engine;
    const stages *set = self->search.stages;
    spx_device *device = self->work.device;
    const focus_scratch *own =
        &self->scratches[is_host(device) ? job->lane
                                         : (int)(job->number % (uint64_t)self->scratch_count)];
    focus_setup setup = self->setup;
    device_image used = *job->frames;
    used.offset += (size_t)self->left;
    setup.input = layout_of(&used, self->type);
    TRY(transform_and_sum(self, own, setup, job->frames->memory));
    if (self->transformed)
        TRY(follow_stream(device, device->stream, self->transformed, self->search.device->stream));
    setup.layers = CEIL_DIV(layer_count(&setup), AT_ONCE);
    TRY(RUN_STAGE(set, form_rows, box_of(spectrum_width(setup.width), ROWS, 1), setup,
                  own->layers[1], own->row_spectra));
    TRY(fft_inverse(self->of_rows, own->row_spectra, (fft_images){own->rows}));
    TRY(RUN_STAGE(set, level_rows, box_of(setup.reach + 2 * MEDIAN_REACH, ROWS, 1), setup,
                  own->rows, own->totals, own->levelled));
    TRY(RUN_STAGE(set, take_median_off, box_of(setup.reach, ROWS, 1), setup, own->levelled,
                  own->excess));
    TRY(RUN_STAGE(set, sort_peaks, box_of(setup.span, SEARCHED_ROWS, 1), setup, own->excess,
                  own->peaks));
    TRY(RUN_STAGE(set, search_blocks, box_of(setup.span / BLOCK, 1, 1), setup, own->excess,
                  own->peaks, own->blocks));
    TRY(RUN_STAGE(set, report_peak, box_of(1, 1, 1), setup, own->totals, own->rows, own->levelled,
                  own->excess, own->blocks, job->outputs[FOUND]));
    if (!job->outputs[PROFILE].handle)
        return SPX_OK;
    return RUN_STAGE(set, copy_profile, box_of(setup.span, 1, 1), setup, own->levelled,
                     job->outputs[FOUND], job->outputs[PROFILE]);
}
