#include "piv/windows.h"

#include "piv/shape.h"

enum { BATCH_PIXELS = 1 << 22, HOST_BATCH_PIXELS = 1 << 18 };

static int summed_windows(const window_setup *setup) {
    return setup->shape.accumulates ? vector_count(setup->grid) : setup->batch;
}

static int floats_of_sum(const window_correlator *self) {
    const int *plane = self->setup.shape.plane;
    return self->transform ? (int)spectrum_floats(self->transform->spec) : plane[0] * plane[1];
}

static spx_status allocate_scratch(const window_correlator *self, window_scratch *scratch) {
    workspace *work = self->work;
    const size_t batch = (size_t)self->setup.batch, summed = (size_t)summed_windows(&self->setup);
    if (!self->transform && !self->setup.shape.accumulates)
        return SPX_OK;
    TRY(workspace_floats(work, summed * (size_t)floats_of_sum(self), &scratch->sums));
    TRY(workspace_floats(work, ENERGY_SUMS * summed, &scratch->energy_sums));
    if (!self->transform)
        return SPX_OK;
    const fft_spec spec = self->transform->spec;
    TRY(workspace_floats(work, 6 * batch, &scratch->levels));
    TRY(workspace_floats(work, 2 * batch, &scratch->energies));
    for (int side = 0; side < 2; side++)
        TRY(workspace_floats(work, batch * spectrum_floats(spec), &scratch->spectra[side]));
    return workspace_floats(work, batch * (size_t)spec.width * (size_t)spec.height,
                            &scratch->pixels);
}

static spx_status plan_batches(window_correlator *self) {
    window_setup *setup = &self->setup;
    const int *plane = setup->shape.plane, count = vector_count(setup->grid);
    const int fitting =
        (is_host(self->work->device) ? HOST_BATCH_PIXELS : BATCH_PIXELS) / (plane[0] * plane[1]);
    const int batches = CEIL_DIV(count, MAX(MIN(fitting, MOST_STAGE_PLANES), 1));
    setup->batch = CEIL_DIV(count, batches);
    return workspace_fft(self->work, (fft_spec){plane[0], plane[1], setup->batch},
                         &self->transform);
}

spx_status windows_create(window_correlator *self, int weighting, int lanes,
                          size_t *workspace_floats) {
    const window_shape *shape = &self->setup.shape;
    const piv_correlation job = {self->setup.grid, WINDOWS_FIRST, .shape = shape};
    *workspace_floats = 0;
    TRY(is_fused(shape) ? self->stages->prepare(self->engine, &job, workspace_floats)
                        : plan_batches(self));
    float tables[WINDOW_TABLES * TABLE_LENGTH];
    make_window_tables(job.grid.window, weighting, shape, tables);
    TRY(workspace_constants(self->work, tables, LENGTH(tables), &self->tables));
    TRY(workspace_host(self->work, (size_t)lanes, sizeof *self->scratches, &self->scratches));
    for (int lane = 0; lane < lanes; lane++)
        TRY(allocate_scratch(self, &self->scratches[lane]));
    return SPX_OK;
}

static place batch_terms(const window_correlator *self, const window_setup *setup) {
    return box_of(floats_of_sum(self) / 2,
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
        TRY(SUM_STAGE(set, cut_window,
                      box_of(setup.shape.plane[0], setup.shape.plane[1], setup.batch), setup,
                      own->energies, setup.side * setup.batch, frame->memory, self->tables,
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

static spx_status correlate_fused(const window_correlator *self, const window_scratch *own,
                                  const piv_pass *pass) {
    const window_shape *shape = &self->setup.shape;
    const piv_correlation job = {pass->grid,
                                 kind_of_windows(pass),
                                 *correlated_frames(pass),
                                 pass->predictor,
                                 shape->accumulates ? own->sums : pass->peaks,
                                 pass->workspaces,
                                 shape,
                                 self->tables,
                                 own->energy_sums};
    return self->stages->correlate(self->engine, &job);
}

spx_status windows_correlate(const window_correlator *self, int lane, const piv_pass *pass) {
    if (!self->transform)
        return correlate_fused(self, &self->scratches[lane], pass);
    for (window_setup setup = self->setup; setup.first < vector_count(setup.grid);
         setup.first += setup.batch) {
        TRY(add_batch(self, &self->scratches[lane], setup, correlated_frames(pass)));
        if (!setup.shape.accumulates)
            TRY(find_peaks(self, &self->scratches[lane], setup, pass));
    }
    return SPX_OK;
}

spx_status windows_clear_sums(const window_correlator *self) {
    const int count = summed_windows(&self->setup);
    TRY(clear_rows(self->work, floats_of_sum(self), count, self->scratches->sums));
    return clear_rows(self->work, ENERGY_SUMS * count, 1, self->scratches->energy_sums);
}

spx_status windows_conclude(const window_correlator *self, const piv_pass *pass) {
    const window_scratch *own = self->scratches;
    window_setup setup = self->setup;
    setup.kind = kind_of_windows(pass);
    if (!self->transform)
        TRY(RUN_STAGE(self->work->stages, find_peak, box_of(vector_count(setup.grid), 1, 1), setup,
                      own->sums, own->energy_sums, self->tables, pass->predictor, pass->peaks));
    for (; self->transform && setup.first < vector_count(setup.grid); setup.first += setup.batch)
        TRY(find_peaks(self, own, setup, pass));
    return windows_clear_sums(self);
}
