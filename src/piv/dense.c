#include "piv/dense.h"

#include "dsp/fft_size.h"

enum { SOLVER_STEPS = 8, PADDING = 16 };
/* Gauss-Newton steps in all, and those before which the smoothness is chosen. */
enum { STEPS = 8, FIRST_CHOICE = 3, LAST_CHOICE = 5 };

/* In px: the sigma of the blur that the field is refined on. */
static const double FRAME_BLUR = 0.5;
/* In cells: over which a frame's level and contrast are taken. */
static const double LOCAL_SIGMA = 2.5;
/* The smoothness is for pixels whose mean squared gradient is 1. */
static const double SMOOTHNESS_PER_STIFFNESS = CELL * CELL * CELL * CELL;
/* Of the cells, while some are held out. The same balance with all needs more stiffness. */
static const double FITTED_SHARE = 0.75;
static const double STIFFNESS_PER_NOISE = 0.5; /* a px^2 */
static const double FIRST_STIFFNESS = 0.5, STIFFNESS_STEP = 4, LEAST_STIFFNESS = 0.01,
                    MOST_STIFFNESS = 1e4;

spx_status refiner_create(refiner *self, workspace *work, const refiner *first,
                          const spx_piv_params *params, const piv_layout *layout) {
    const int *size = layout->size;
    const piv_grid windows = layout->grids[layout->pass_count - 1];
    const float centre = (CELL - 1) / 2.0F + 0.25F; /* warped pixels lie a quarter further */
    const piv_grid nodes = {size[0] / CELL, size[1] / CELL, {1, 1}, {centre, centre}, {CELL, CELL}};
    const fft_spec spec = {quick_fft_length(nodes.columns + PADDING),
                           quick_fft_length(nodes.rows + PADDING), 2};
    *self = (refiner){work,
                      params,
                      {.nodes = nodes, windows, layout->output, 0, spec.width, spec.height},
                      first ? first->transform : NULL};
    if (!first)
        TRY(workspace_fft(work, spec, &self->transform));
    TRY(stack_create(work, box_of(nodes.columns, nodes.rows, CELL_MOMENTS), &self->moments));
    const size_t plane = (size_t)vector_count(nodes),
                 padded = (size_t)spec.width * (size_t)spec.height;
    const memory_request wanted[] = {
        {&self->nodes, 2 * plane},
        {&self->equations, CELL_EQUATIONS * plane},
        {&self->weighted, (SLOPE_Y + 1) * plane},
        {&self->start_correlations, plane},
        {&self->totals, DENSE_TOTALS},
        {&self->residual, 2 * padded},
        {&self->softened, 2 * padded},
        {&self->spectra, 2 * spectrum_floats(spec)},
        {&self->direction, 2 * plane},
        {&self->change, 2 * plane},
    };
    TRY(workspace_requests(work, wanted, LENGTH(wanted)));
    self->local = self->moments.spare[0];
    self->image = self->spectra; /* a step is done with those before it needs this */
    TRY(clear_rows(work, DENSE_TOTALS, 1, self->totals));
    return clear_rows(work, spec.width, 2 * spec.height, self->residual);
}

static place every_node(const refiner *self, int planes) {
    return box_of(self->setup.nodes.columns, self->setup.nodes.rows, planes);
}

static spx_status find_moments(refiner *self, const piv_pass *pass, bool is_first) {
    dense_setup setup = self->setup;
    setup.is_first = is_first;
    TRY(RUN_STAGE(self->work->stages, cell_moments, every_node(self, 1), setup,
                  pass->warped.first.memory, pass->warped.second.memory, self->local,
                  self->moments.planes));
    return blur_stack(self->work, &self->moments, LOCAL_SIGMA, &self->local);
}

/* Warps the frames by the nodes, and finds what each cell asks of a change to them. */
static spx_status linearise(refiner *self, const refinement *job, const piv_pass *pass) {
    const stages *set = self->work->stages;
    const place cells = every_node(self, 1);
    TRY(job->stages->warp(job->engine, pass));
    TRY(find_moments(self, pass, false));
    TRY(RUN_STAGE(set, cell_equations, cells, self->setup, pass->warped.first.memory,
                  pass->warped.second.memory, self->local, self->equations));
    TRY(SUM_STAGE(set, sum_misfits, cells, self->setup, self->totals, CELL_SUMS, self->equations,
                  self->local));
    return SUM_STAGE(set, weigh_cells, cells, self->setup, self->totals, CELL_SUMS + 2,
                     self->equations, self->totals, self->local, self->weighted);
}

static spx_status solve(const refiner *self, double stiffness, bool holds_out) {
    const stages *set = self->work->stages;
    const place both = every_node(self, 2);
    dense_setup setup = self->setup;
    setup.stiffness = (float)stiffness;
    setup.holds_out = holds_out;
    TRY(RUN_STAGE(set, start_solving, both, setup, self->weighted, self->totals, self->nodes,
                  self->residual, self->change, self->direction));
    for (int step = 0; step < SOLVER_STEPS; step++) {
        setup.new_product = step % 2 ? PRODUCT_OLD : PRODUCT_NEW;
        setup.old_product = step % 2 ? PRODUCT_NEW : PRODUCT_OLD;
        TRY(fft_forward(self->transform, (fft_images){self->residual}, self->spectra));
        TRY(RUN_STAGE(set, soften_spectra,
                      box_of(spectrum_width(setup.fft_width), setup.fft_height, 2), setup,
                      self->spectra));
        TRY(fft_inverse(self->transform, self->spectra, (fft_images){self->softened}));
        TRY(SUM_STAGE(set, sum_product, both, setup, self->totals, setup.new_product,
                      self->residual, self->softened));
        TRY(RUN_STAGE(set, turn_direction, both, setup, self->softened, self->totals,
                      self->direction));
        TRY(SUM_STAGE(set, apply_operator, both, setup, self->totals, PRODUCT_CURVE, self->weighted,
                      self->totals, self->direction, self->image));
        TRY(RUN_STAGE(set, advance, both, setup, self->totals, self->direction, self->image,
                      self->change, self->residual));
    }
    return SPX_OK;
}

static spx_status try_stiffness(const refiner *self, double stiffness, double *misfit) {
    float parts[2];
    TRY(solve(self, stiffness, true));
    TRY(SUM_STAGE(self->work->stages, held_out_misfit, every_node(self, 2), self->setup,
                  self->totals, 0, self->weighted, self->totals, self->change));
    TRY(workspace_download(self->work, self->totals, sizeof parts, parts));
    *misfit = (double)parts[0] + parts[1];
    return SPX_OK;
}

/* Particles that are larger than a cell, and move unlike their neighbours, let a rough field
 * predict the cells that are held out. So the noise, as a displacement, sets a floor. */
static spx_status find_least_stiffness(const refiner *self, double *least) {
    float totals[DENSE_TOTALS];
    TRY(workspace_download(self->work, self->totals, sizeof totals, totals));
    const float *sums = totals + CELL_SUMS;
    const double misfit = exp((double)sums[0] / sums[1]),
                 gradient = sums[3] / sums[4] / (CELL * CELL);
    *least =
        fmin(fmax(STIFFNESS_PER_NOISE * misfit / gradient, LEAST_STIFFNESS), 1 / LEAST_STIFFNESS);
    return SPX_OK;
}

/* Walks downhill in the misfit of the cells that are held out, and ends on a parabola's vertex. */
static spx_status choose_stiffness(const refiner *self, double *stiffness) {
    double misfits[3], least;
    TRY(find_least_stiffness(self, &least));
    *stiffness = MAX(*stiffness, least);
    for (int i = 0; i < 3; i++)
        TRY(try_stiffness(self, *stiffness * pow(STIFFNESS_STEP, i - 1), &misfits[i]));
    const int way = misfits[2] < misfits[0] ? 1 : -1;
    while (misfits[1 + way] < misfits[1]) {
        *stiffness *= pow(STIFFNESS_STEP, way);
        if (*stiffness < least || *stiffness > MOST_STIFFNESS) {
            *stiffness = MIN(MAX(*stiffness, least), MOST_STIFFNESS);
            return SPX_OK;
        }
        misfits[1 - way] = misfits[1];
        misfits[1] = misfits[1 + way];
        TRY(try_stiffness(self, *stiffness * pow(STIFFNESS_STEP, way), &misfits[1 + way]));
    }
    const double curvature = misfits[0] + misfits[2] - 2 * misfits[1];
    if (curvature > 0)
        *stiffness *= pow(STIFFNESS_STEP, (misfits[0] - misfits[2]) / (2 * curvature));
    return SPX_OK;
}

spx_status refine_field(refiner *self, const refinement *job) {
    const stages *set = self->work->stages;
    const bool chooses = isnan(self->params->smoothness);
    double stiffness =
        chooses ? FIRST_STIFFNESS : self->params->smoothness / SMOOTHNESS_PER_STIFFNESS;
    piv_pass pass = job->pass;
    device_memory blurred;
    TRY(blur_stack(self->work, job->frames, FRAME_BLUR, &blurred));
    pass.frames = frames_in(job->frames, blurred);
    pass.previous_grid = pass.grid;
    pass.grid = self->setup.nodes;
    pass.predictor = self->nodes;
    self->setup.pitch = pass.warped.first.pitch;
    TRY(job->stages->predict(job->engine, &pass));
    TRY(job->stages->warp(job->engine, &pass));
    TRY(find_moments(self, &pass, true));
    for (int step = 0; step < STEPS; step++) {
        TRY(linearise(self, job, &pass));
        if (step == 0)
            TRY(RUN_STAGE(set, keep_start, every_node(self, 1), self->setup, self->local,
                          self->start_correlations));
        if (chooses && (step == FIRST_CHOICE || step == LAST_CHOICE))
            TRY(choose_stiffness(self, &stiffness));
        if (chooses && step == LAST_CHOICE)
            stiffness /= FITTED_SHARE;
        /* Cells can judge a fit only if they have had no part in any step towards it. */
        TRY(solve(self, stiffness, chooses && step < LAST_CHOICE));
        TRY(RUN_STAGE(set, move_nodes, every_node(self, 2), self->setup, self->change,
                      self->nodes));
    }
    TRY(job->stages->warp(job->engine, &pass));
    TRY(find_moments(self, &pass, false));
    dense_setup setup = self->setup;
    setup.smoothness = (float)(stiffness * SMOOTHNESS_PER_STIFFNESS);
    setup.limits = job->limits;
    setup.has_mask = job->mask != NULL;
    if (job->mask)
        setup.mask = layout_of(job->mask, SPX_U8);
    return RUN_STAGE(set, sample_field, box_of(setup.output.columns, setup.output.rows, 1), setup,
                     self->nodes, self->local, self->start_correlations, pass.field, pass.carried,
                     job->mask ? job->mask->memory : self->nodes, job->output);
}
