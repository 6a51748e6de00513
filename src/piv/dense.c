#include "piv/dense.h"

/* There are STEPS Gauss-Newton steps. The first COARSE_STEPS work on blurred frames, and the
 * frames' brightness is matched for the last time at step LAST_MATCH. */
enum { STEPS = 11, COARSE_STEPS = 3, LAST_MATCH = 8 };
/* The iterations of conjugate gradients in each step. */
enum { SOLVER_STEPS = 8 };

/* The windows' grid, and about one window more on each side. */
static piv_grid extended(piv_grid grid) {
    for (int axis = 0; axis < 2; axis++) {
        const int more = 2 * MAX(1, (int)lroundf((float)grid.window[axis] / (2 * grid.step[axis])));
        *(axis ? &grid.rows : &grid.columns) += 2 * more;
        grid.start[axis] -= (float)more * grid.step[axis];
    }
    return grid;
}

/* Allocates planes of nodes, or clears them. */
typedef spx_status plane_action(const refiner *self, int width, int rows, device_memory *planes);

static spx_status allocate_planes(const refiner *self, int width, int rows, device_memory *planes) {
    return workspace_floats(self->work, (size_t)width * (size_t)rows, planes);
}

static spx_status zero_planes(const refiner *self, int width, int rows, device_memory *planes) {
    return clear_rows(self->work, width, rows, *planes);
}

static spx_status for_own_planes(refiner *self, plane_action *action) {
    for (int depth = 0; depth < LEVELS; depth++) {
        const bool owns = depth > 0 || !self->borrows;
        const struct {
            device_memory *planes;
            int count;
        } sets[] = {
            {&self->equations[depth], owns * EQUATION_PLANES},
            {&self->pooled[depth], POOLED_PLANES},
            {&self->residual[depth], owns * POWER_SUMS},
            {&self->preconditioned[depth], owns * VARIANCE_PLANES},
            {&self->light, depth ? 0 : LIGHT_PLANES},
            {&self->field, depth ? 0 : 2},
            {&self->divergence, depth ? 0 : 2},
            {&self->direction, depth ? 0 : 2},
            {&self->change, depth ? 0 : owns * 2},
        };
        const node_level level = self->levels[depth];
        for (int i = 0; i < LENGTH(sets); i++)
            if (sets[i].count)
                TRY(action(self, level.columns + 2 * HALO, sets[i].count * (level.rows + 2 * HALO),
                           sets[i].planes));
    }
    return SPX_OK;
}

/* Clears the planes whose memory is also used while the frames are filtered, so that their halos
 * are 0 again. */
static spx_status clear_scratch(const refiner *self) {
    const int width = self->levels[0].columns + 2 * HALO, rows = self->levels[0].rows + 2 * HALO;
    TRY(clear_rows(self->work, width, EQUATION_PLANES * rows, self->equations[0]));
    return clear_rows(self->work, width, POWER_SUMS * rows, self->residual[0]);
}

spx_status refiner_create(refiner *self, workspace *work, const spx_piv_params *params,
                          const piv_layout *layout) {
    const int *size = layout->size;
    const piv_grid windows = layout->grids[layout->pass_count - 1];
    const float centre = (CELL - 1) / 2.0F + 0.25F; /* warped pixels lie a quarter further */
    const piv_grid nodes = {size[0] / CELL, size[1] / CELL, {1, 1}, {centre, centre}, {CELL, CELL}};
    node_level level = {nodes.columns, nodes.rows};
    *self = (refiner){work,
                      {.nodes = nodes,
                       windows,
                       extended(windows),
                       layout->output,
                       level,
                       .width = size[0],
                       .height = size[1]},
                      .has_uncertainty = params->uncertainty,
                      .has_halos = !is_host(work->device) /* a driver's new memory is zeroed */};
    self->borrows =
        EQUATION_PLANES * (int64_t)(level.columns + 2 * HALO) * (level.rows + 2 * HALO) <=
        (int64_t)size[0] * size[1];
    if (!isnan(params->smoothness))
        self->setup.given_stiffness = (float)(params->smoothness / SMOOTHNESS_PER_STIFFNESS);
    const memory_request wanted[] = {
        {&self->start, PREDICTOR_PLANES * (size_t)vector_count(self->setup.start)},
        {&self->predictor, PREDICTOR_PLANES * (size_t)vector_count(nodes)},
        {&self->totals, DENSE_TOTALS},
    };
    TRY(workspace_requests(work, wanted, LENGTH(wanted)));
    for (int depth = 0; depth < LEVELS; depth++, level = coarser_level(level))
        self->levels[depth] = level;
    return for_own_planes(self, allocate_planes);
}

static place every_node(const refiner *self, int depth, int planes) {
    return box_of(self->levels[depth].columns, self->levels[depth].rows, planes);
}

static place every_twin(const refiner *self, int depth, int planes) {
    return box_of(CEIL_DIV(self->levels[depth].columns, 2), self->levels[depth].rows, planes);
}

/* Returns the next coarser level. The top level has none, so it is given level 0 and ignores what
 * it reads there. */
static int above(int depth) {
    return (depth + 1) % LEVELS;
}

/* For a stage that runs on one level and reads another. */
static dense_setup setup_between(const refiner *self, int depth, int other) {
    dense_setup setup = self->setup;
    setup.depth = depth;
    setup.level = self->levels[depth];
    setup.other = self->levels[other];
    return setup;
}

static spx_status coarsen_to(const refiner *self, const device_memory *pyramid, int planes,
                             int last) {
    for (int depth = 1; depth <= last; depth++) {
        const dense_setup setup = setup_between(self, depth, depth - 1);
        TRY(RUN_STAGE(self->work->stages, coarsen, every_node(self, depth, planes), setup,
                      pyramid[depth - 1], pyramid[depth]));
    }
    return SPX_OK;
}

static spx_status blur_nodes(const refiner *self, const device_memory *pyramid, int planes,
                             int last) {
    TRY(coarsen_to(self, pyramid, planes, last));
    for (int depth = last - 1; depth >= 0; depth--) {
        const dense_setup setup = setup_between(self, depth, depth + 1);
        TRY(RUN_STAGE(self->work->stages, spread, every_twin(self, depth, planes), setup,
                      pyramid[depth + 1], pyramid[depth]));
    }
    return SPX_OK;
}

/* Interpolates the windows' field at the nodes, and makes the nodes the pass's grid. */
static spx_status start_field(const refiner *self, const refinement *job, piv_pass *pass) {
    const stages *set = self->work->stages;
    const piv_grid start = self->setup.start;
    TRY(RUN_STAGE(set, extend_windows, box_of(start.columns, start.rows, 2), self->setup,
                  pass->field, pass->carried, self->start));
    pass->previous_grid = start;
    pass->carried = self->start;
    pass->grid = self->setup.nodes;
    pass->predictor = self->predictor;
    TRY(job->stages->predict(job->engine, pass));
    return RUN_STAGE(set, start_nodes, every_node(self, 0, 2), self->setup, self->predictor,
                     self->field);
}

static spx_status match_light(const refiner *self, const piv_frames *warped) {
    const stages *set = self->work->stages;
    const device_memory first = warped->first.memory, second = warped->second.memory;
    const device_memory *sums = self->residual;
    const place cells = every_node(self, 0, 1);
    TRY(RUN_STAGE(set, cell_levels, cells, self->setup, first, second, sums[0]));
    TRY(blur_nodes(self, sums, LEVEL_SUMS, NEAR_DEPTH));
    TRY(RUN_STAGE(set, keep_levels, every_node(self, 0, 2), self->setup, sums[0], self->light));
    TRY(RUN_STAGE(set, cell_powers, cells, self->setup, first, second, self->light, self->field,
                  sums[0]));
    TRY(blur_nodes(self, sums, POWER_SUMS, WIDE_DEPTH));
    return RUN_STAGE(set, keep_gain, cells, self->setup, sums[0], self->light);
}

/* Measures the texture of the unfiltered frames, by which dense_filter.cl chooses the filter. */
static spx_status measure_texture(const refiner *self, const refinement *job,
                                  const piv_pass *pass) {
    TRY(job->stages->warp(job->engine, pass));
    TRY(match_light(self, &pass->warped));
    return SUM_STAGE(self->work->stages, sum_texture, every_node(self, 0, 1), self->setup,
                     self->totals, TEXTURE_TOTALS, pass->warped.first.memory,
                     pass->warped.second.memory, self->light);
}

/* Returns memory for two frames: that of the flattened frames, which are no longer needed, or
 * without those the stack's spare buffers. */
static piv_frames scratch_frames(const refinement *job) {
    piv_frames frames = job->pass.frames;
    if (frames.first.memory.handle == job->frames->planes.handle) {
        frames.first = (device_image){job->frames->spare[0], 0, frames.width};
        frames.second = (device_image){job->frames->spare[1], 0, frames.width};
    }
    return frames;
}

/* Replaces the frames by filtered ones. After the first time, it has to load them again. */
static spx_status filter_frames(const refiner *self, const refinement *job, bool is_first) {
    const stages *set = self->work->stages;
    const device_memory frames = job->frames->planes, half_blurred = job->pass.warped.first.memory;
    const piv_frames scratch = scratch_frames(job);
    dense_setup setup = self->setup;
    const int width = setup.width, height = setup.height, sides = 2 * WIDE_REACH;
    if (!is_first)
        TRY(prepare_frames(job->preparer, &job->input, job->mask, job->frames, job->totals));
    for (setup.is_first = is_first; setup.frame < 2; setup.frame++) {
        const device_image *filtered = setup.frame ? &scratch.second : &scratch.first;
        setup.filtered[setup.frame] = layout_of(filtered, SPX_F32);
        TRY(RUN_STAGE(set, blur_down, box_of(width, height, 1), setup, frames, half_blurred));
        TRY(RUN_STAGE(set, filter_inside, box_of(width - sides, height, 1), setup, frames,
                      half_blurred, self->totals, filtered->memory));
        TRY(RUN_STAGE(set, filter_sides, box_of(sides, height, 1), setup, frames, half_blurred,
                      self->totals, filtered->memory));
    }
    TRY(load_frames(self->work, &scratch, NULL, NULL, job->frames));
    return clear_scratch(self);
}

/* Forms each cell's linear equations for a change to the field, from the warped frames. */
static spx_status linearise(const refiner *self, const piv_frames *warped) {
    const stages *set = self->work->stages;
    const place cells = every_node(self, 0, 1);
    const device_memory equations = self->equations[0], totals = self->totals;
    TRY(RUN_STAGE(set, cell_equations, box_of(cells.x - 2, cells.y - 2, 1), self->setup,
                  warped->first.memory, warped->second.memory, self->light, self->field, totals,
                  equations));
    TRY(SUM_STAGE(set, sum_misfits, cells, self->setup, totals, MISFIT_TOTALS, equations));
    return SUM_STAGE(set, weigh_cells, cells, self->setup, totals, WEIGHT_TOTALS, totals,
                     self->light, self->field, equations);
}

static spx_status choose_stiffness(const refiner *self, bool is_first) {
    const stages *set = self->work->stages;
    const device_memory *pooled = self->pooled, totals = self->totals;
    dense_setup setup = self->setup;
    setup.is_first = is_first;
    TRY(SUM_STAGE(set, find_roughness, every_node(self, 0, 1), setup, totals, ROUGHNESS_TOTALS,
                  self->field, self->equations[0], totals, pooled[0]));
    TRY(coarsen_to(self, pooled, POOLED_PLANES, TOP_DEPTH));
    setup = setup_between(self, FREEDOM_DEPTH, FREEDOM_DEPTH);
    TRY(SUM_STAGE(set, sum_freedom, every_node(self, FREEDOM_DEPTH, 1), setup, totals,
                  FREEDOM_TOTALS, pooled[FREEDOM_DEPTH], totals));
    TRY(RUN_STAGE(set, conclude_totals, box_of(1, 1, 1), setup, totals));
    for (int depth = TOP_DEPTH; depth > 0; depth--) {
        setup = setup_between(self, depth, above(depth));
        TRY(RUN_STAGE(set, pool_compliance, every_twin(self, depth, 1), setup, pooled[above(depth)],
                      totals, pooled[depth]));
    }
    setup = setup_between(self, 0, 1);
    TRY(RUN_STAGE(set, set_stiffness, every_twin(self, 0, 1), setup, pooled[1], totals, pooled[0]));
    return coarsen_to(self, pooled, STIFFNESS + 1, TOP_DEPTH);
}

/* Applies the preconditioner to the residual, and stores the dot product of the two at index
 * `product` of the totals. */
static spx_status precondition(const refiner *self, int product) {
    const stages *set = self->work->stages;
    TRY(coarsen_to(self, self->residual, 2, TOP_DEPTH));
    for (int depth = TOP_DEPTH; depth > 0; depth--) {
        const dense_setup setup = setup_between(self, depth, above(depth));
        TRY(RUN_STAGE(set, precondition_level, every_twin(self, depth, 1), setup,
                      self->residual[depth], self->pooled[depth],
                      self->preconditioned[above(depth)], self->totals,
                      self->preconditioned[depth]));
    }
    const dense_setup setup = setup_between(self, 0, 1);
    return SUM_STAGE(set, precondition_nodes, every_twin(self, 0, 1), setup, self->totals, product,
                     self->residual[0], self->pooled[0], self->equations[0],
                     self->preconditioned[1], self->totals, self->preconditioned[0]);
}

/* Solves for the change to the field that minimises the linearised misfit plus the penalty. */
static spx_status solve(const refiner *self, bool ignores_slopes) {
    const stages *set = self->work->stages;
    const place nodes = every_node(self, 0, 1), both = every_node(self, 0, 2);
    const device_memory pooled = self->pooled[0], residual = self->residual[0];
    const device_memory image = self->preconditioned[0]; /* free once the direction is updated */
    dense_setup setup = self->setup;
    setup.ignores_slopes = ignores_slopes;
    TRY(RUN_STAGE(set, find_divergence, nodes, setup, self->field, pooled, self->totals,
                  self->divergence));
    TRY(RUN_STAGE(set, start_solving, nodes, setup, self->equations[0], self->field, pooled,
                  self->divergence, residual, self->change, self->direction));
    for (int step = 0; step < SOLVER_STEPS; step++) {
        setup.is_first = step == 0;
        setup.new_product = step % 2 ? PRODUCT_OLD : PRODUCT_NEW;
        setup.old_product = step % 2 ? PRODUCT_NEW : PRODUCT_OLD;
        TRY(precondition(self, setup.new_product));
        TRY(RUN_STAGE(set, update_direction, both, setup, self->preconditioned[0], self->totals,
                      self->direction));
        TRY(RUN_STAGE(set, find_divergence, nodes, setup, self->direction, pooled, self->totals,
                      self->divergence));
        TRY(SUM_STAGE(set, apply_operator, nodes, setup, self->totals, PRODUCT_CURVE,
                      self->equations[0], self->direction, pooled, self->divergence, image));
        TRY(RUN_STAGE(set, advance, both, setup, self->totals, self->direction, image, self->change,
                      residual));
    }
    return SPX_OK;
}

/* Flags the nodes and writes the output. The nodes' results reuse the memory of `light`. */
static spx_status report_field(const refiner *self, const refinement *job) {
    const stages *set = self->work->stages;
    const device_memory *variances = self->preconditioned, *equations = self->equations;
    const device_memory results = self->light, windows = job->pass.field;
    const place nodes = every_node(self, 0, 1);
    for (int depth = TOP_DEPTH; depth >= 0; depth--) {
        const dense_setup setup = setup_between(self, depth, above(depth));
        TRY(RUN_STAGE(set, add_variances, every_twin(self, depth, 1), setup, self->pooled[depth],
                      self->pooled[above(depth)], variances[above(depth)], self->totals,
                      variances[depth]));
    }
    dense_setup setup = self->setup;
    setup.limits = job->limits;
    setup.has_mask = job->mask != NULL;
    if (job->mask)
        setup.mask = layout_of(job->mask, SPX_U8);
    TRY(RUN_STAGE(set, rate_cells, nodes, setup, self->light, self->field, equations[0]));
    TRY(coarsen_to(self, equations, EQUATION_PLANES, WIDE_DEPTH));
    TRY(RUN_STAGE(set, flag_nodes, nodes, setup, equations[CLOSE_DEPTH], equations[NEAR_DEPTH],
                  equations[WIDE_DEPTH], variances[0], self->change, windows, self->totals,
                  results));
    TRY(RUN_STAGE(set, finish_nodes, every_node(self, 0, 2), setup, self->field, self->predictor));
    return RUN_STAGE(set, sample_field, box_of(setup.output.columns, setup.output.rows, 1), setup,
                     self->predictor, results, self->totals, windows, self->start,
                     job->mask ? job->mask->memory : self->predictor, job->output);
}

static spx_status report_uncertainty(const refiner *self, device_memory output) {
    const stages *set = self->work->stages;
    const device_memory *squares = self->residual, results = self->light;
    const piv_grid grid = self->setup.output;
    TRY(solve(self, true));
    TRY(RUN_STAGE(set, square_changes, every_node(self, 0, 2), self->setup, self->change,
                  squares[0]));
    TRY(blur_nodes(self, squares, 2, CLOSE_DEPTH));
    return RUN_STAGE(set, sample_uncertainty, box_of(grid.columns, grid.rows, 2), self->setup,
                     results, squares[0], self->totals, output);
}

static spx_status take_step(const refiner *self, const refinement *job, const piv_pass *pass,
                            int step) {
    const stages *set = self->work->stages;
    const bool filters = step == 0 || step == COARSE_STEPS;
    if (filters)
        TRY(filter_frames(self, job, step == 0));
    TRY(job->stages->warp(job->engine, pass));
    if (filters || step == LAST_MATCH)
        TRY(match_light(self, &pass->warped));
    if (filters)
        TRY(RUN_STAGE(set, compare_at_rest, every_node(self, 0, 1), self->setup,
                      pass->frames.first.memory, pass->frames.second.memory, self->light));
    TRY(linearise(self, &pass->warped));
    TRY(choose_stiffness(self, step == 0));
    TRY(solve(self, false));
    return RUN_STAGE(set, move_nodes, every_node(self, 0, 2), self->setup, self->change,
                     self->field, self->predictor);
}

spx_status refine_field(refiner *self, const refinement *job) {
    piv_pass pass = job->pass;
    pass.frames = frames_in(job->frames, job->frames->planes);
    if (self->borrows) { /* the last two are never needed while the warped frames are */
        const piv_frames scratch = scratch_frames(job);
        self->equations[0] = scratch.first.memory;
        self->residual[0] = scratch.second.memory;
        self->preconditioned[0] = pass.warped.first.memory;
        self->change = pass.warped.second.memory;
    }
    TRY(clear_scratch(self));
    self->setup.filtered[0] = layout_of(&pass.frames.first, SPX_F32);
    self->setup.filtered[1] = layout_of(&pass.frames.second, SPX_F32);
    self->setup.pitch = pass.warped.first.pitch;
    if (!self->has_halos) /* cleared only now, so that an unused refiner's pages stay unmapped */
        TRY(for_own_planes(self, zero_planes));
    self->has_halos = true;
    TRY(clear_rows(self->work, DENSE_TOTALS, 1, self->totals));
    TRY(start_field(self, job, &pass));
    TRY(measure_texture(self, job, &pass));
    for (int step = 0; step < STEPS; step++)
        TRY(take_step(self, job, &pass, step));
    TRY(report_field(self, job));
    return self->has_uncertainty ? report_uncertainty(self, job->output) : SPX_OK;
}
