#include "piv/windows.h"

#include "dsp/fft_size.h"
#include "piv/layout.h"

enum { BATCH_PIXELS = 1 << 22, HOST_BATCH_PIXELS = 1 << 18, LONGEST_WINDOW = SPX_PIV_MAX_WINDOW };

/* Returns a window's weight at `offset`, which runs from -1/2 to 1/2 across it. SPX_WEIGHT_LFC is
 * the weighting of Nogueira, Lecuona and Rodriguez (1999). */
static double weight_at(int weighting, double offset) {
    return weighting == SPX_WEIGHT_GAUSSIAN ? exp(-8 * offset * offset)
           : weighting == SPX_WEIGHT_LFC    ? 3 * pow(1 - 2 * fabs(offset), 2)
                                            : 1;
}

/* Weights and padding concentrate a correlation's noise near lag 0. This returns the factor by
 * which they raise its variance there, along one axis. */
static float noise_gain_of(const float *weights, int length, int fft_length) {
    double squares = 0, fourths = 0;
    for (int i = 0; i < length; i++) {
        squares += pow(weights[i], 2);
        fourths += pow(weights[i], 4);
    }
    return (float)(fft_length * fourths / (squares * squares));
}

static spx_status make_tables(window_correlator *self, workspace *work, int weighting) {
    float tables[WINDOW_TABLES * LONGEST_WINDOW] = {0};
    for (int axis = 0; axis < 2; axis++) {
        const int length = self->setup.grid.window[axis];
        float *weights = tables + (TABLE_WEIGHTS + axis) * self->setup.longest;
        float *overlaps = tables + (TABLE_OVERLAPS + axis) * self->setup.longest;
        for (int i = 0; i < length; i++)
            weights[i] = (float)weight_at(weighting, (i + 0.5) / length - 0.5);
        for (int lag = 0; lag < length; lag++)
            for (int i = lag; i < length; i++)
                overlaps[lag] += weights[i] * weights[i - lag];
        self->setup.noise_gain *= noise_gain_of(weights, length, self->setup.fft_size[axis]);
        for (int lag = length - 1; lag >= 0; lag--)
            overlaps[lag] /= overlaps[0];
    }
    return workspace_constants(work, tables, LENGTH(tables), &self->tables);
}

static int summed_windows(const window_setup *setup) {
    return setup->accumulates ? vector_count(setup->grid) : setup->batch;
}

static spx_status allocate_scratch(const window_correlator *self, workspace *work,
                                   window_scratch *scratch) {
    const fft_spec spec = self->transform->spec;
    const size_t batch = (size_t)spec.batch, summed = (size_t)summed_windows(&self->setup);
    TRY(workspace_floats(work, 6 * batch, &scratch->levels));
    TRY(workspace_floats(work, 2 * batch, &scratch->energies));
    TRY(workspace_floats(work, batch * (size_t)spec.width * (size_t)spec.height, &scratch->pixels));
    for (int side = 0; side < 2; side++)
        TRY(workspace_floats(work, batch * spectrum_floats(spec), &scratch->spectra[side]));
    TRY(workspace_floats(work, summed * spectrum_floats(spec), &scratch->sums));
    return workspace_floats(work, ENERGY_SUMS * summed, &scratch->energy_sums);
}

spx_status windows_create(window_correlator *self, workspace *work, const spx_piv_params *params,
                          piv_grid grid, bool is_first, const int search[2], int lanes) {
    *self = (window_correlator){work, {.grid = grid}};
    window_setup *setup = &self->setup;
    setup->accumulates = params->ensemble;
    setup->noise_gain = 1;
    setup->longest = MAX(grid.window[0], grid.window[1]);
    for (int axis = 0; axis < 2; axis++) {
        const int farthest = (grid.window[axis] - 1) / 2 - (grid.window[axis] > 8);
        setup->full_reach[axis] = farthest;
        setup->reach[axis] = search[axis] ? MIN(search[axis], farthest) : farthest;
        const int padding = is_first && starts_direct(params) ? setup->reach[axis] + 1 : 0;
        setup->fft_size[axis] = quick_fft_length(grid.window[axis] + padding);
    }
    const int fitting = (is_host(work->device) ? HOST_BATCH_PIXELS : BATCH_PIXELS) /
                        (setup->fft_size[0] * setup->fft_size[1]);
    const int batches = CEIL_DIV(vector_count(grid), MAX(MIN(fitting, MOST_STAGE_PLANES), 1));
    setup->batch = CEIL_DIV(vector_count(grid), batches);
    TRY(workspace_fft(work, (fft_spec){setup->fft_size[0], setup->fft_size[1], setup->batch},
                      &self->transform));
    TRY(make_tables(self, work, params->weighting));
    TRY(workspace_host(work, (size_t)lanes, sizeof *self->scratches, &self->scratches));
    for (int lane = 0; lane < lanes; lane++)
        TRY(allocate_scratch(self, work, &self->scratches[lane]));
    return SPX_OK;
}

static place batch_terms(const window_correlator *self, const window_setup *setup) {
    return box_of((int)spectrum_floats(self->transform->spec) / 2,
                  MIN(setup->batch, vector_count(setup->grid) - setup->first), 1);
}

static spx_status add_batch(const window_correlator *self, const window_scratch *own,
                            window_setup setup, const piv_frames *frames) {
    const stages *set = self->work->stages;
    const place terms = batch_terms(self, &setup);
    for (setup.side = 0; setup.side < 2; setup.side++) {
        const device_image *frame = setup.side ? &frames->second : &frames->first;
        setup.input = layout_of(frame, frames->type);
        TRY(SUM_STAGE(set, find_level,
                      box_of(setup.grid.window[0], setup.grid.window[1], setup.batch), setup,
                      own->levels, 3 * setup.side * setup.batch, frame->memory, self->tables));
        TRY(SUM_STAGE(set, cut_window, box_of(setup.fft_size[0], setup.fft_size[1], setup.batch),
                      setup, own->energies, setup.side * setup.batch, frame->memory, self->tables,
                      own->levels, own->pixels));
        TRY(fft_forward(self->transform, (fft_images){own->pixels}, own->spectra[setup.side]));
    }
    TRY(RUN_STAGE(set, multiply_spectra, terms, setup, own->spectra[0], own->spectra[1],
                  own->levels, own->energies, own->sums));
    return RUN_STAGE(set, add_energies, box_of(terms.y, 2, 1), setup, own->levels, own->energies,
                     own->energy_sums);
}

static spx_status find_peaks(const window_correlator *self, const window_scratch *own,
                             window_setup setup, const piv_pass *pass) {
    const stages *set = self->work->stages;
    const place terms = batch_terms(self, &setup);
    setup.kind = kind_of_windows(pass);
    TRY(RUN_STAGE(set, copy_spectra, terms, setup, own->sums, own->spectra[0]));
    TRY(fft_inverse(self->transform, own->spectra[0], (fft_images){own->pixels}));
    return RUN_STAGE(set, find_peak, box_of(terms.y, 1, 1), setup, own->pixels, own->energy_sums,
                     self->tables, pass->predictor, pass->peaks);
}

spx_status windows_correlate(const window_correlator *self, int lane, const piv_pass *pass) {
    for (window_setup setup = self->setup; setup.first < vector_count(setup.grid);
         setup.first += setup.batch) {
        TRY(add_batch(self, &self->scratches[lane], setup, correlated_frames(pass)));
        if (!setup.accumulates)
            TRY(find_peaks(self, &self->scratches[lane], setup, pass));
    }
    return SPX_OK;
}

spx_status windows_clear_sums(const window_correlator *self) {
    const int count = summed_windows(&self->setup);
    TRY(clear_rows(self->work, (int)spectrum_floats(self->transform->spec), count,
                   self->scratches->sums));
    return clear_rows(self->work, ENERGY_SUMS * count, 1, self->scratches->energy_sums);
}

spx_status windows_conclude(const window_correlator *self, const piv_pass *pass) {
    for (window_setup setup = self->setup; setup.first < vector_count(setup.grid);
         setup.first += setup.batch)
        TRY(find_peaks(self, self->scratches, setup, pass));
    return windows_clear_sums(self);
}
