/* The order of the work, from traces to forces and chains. */
#include <stdlib.h>
#include <string.h>

#include "base/threads.h"
#include "force/chain.h"
#include "force/field.h"
#include "force/options.h"
#include "force/plateaus.h"
#include "force/verdict.h"

enum { MOST_ROWS = 1 << 24 };

/* In pN. Above it DNA untwists as it stretches, and near 65 pN it overstretches. */
static const double GREATEST_CHAIN_FORCE = 30;

/* Within this many standard deviations of its z, the glass pushes a bead up. */
static const double CLEAR_OF_GLASS = 2.5;

typedef struct owned_forces {
    spx_forces shown;
    spx_plateau *plateaus;
    spx_force_result *results;
    spx_force_spectrum *spectra;
    spx_chain *chains;
} owned_forces;

void spx_forces_destroy(spx_forces **forces) {
    owned_forces *self = forces ? (owned_forces *)*forces : NULL;
    if (!self)
        return;
    free(self->plateaus);
    free(self->results);
    free(self->spectra);
    free(self->chains);
    free(self);
    *forces = NULL;
}

static spx_status check_request(const experiment *self) {
    const spx_force_input *input = self->input;
    const spx_force_params *params = self->params;
    TRY(check_force_params(params,
                           !!input->tether_lengths + !!input->z_surfaces + !!input->finds_surfaces,
                           input->interval));
    if (params->z_down && !self->needs_z)
        return FAIL(SPX_ERROR_ARGUMENT, "z_down is for z_surface; leave it out");
    if (params->fit && !(self->needs_z && (input->plateaus || input->finds_plateaus)))
        return FAIL(SPX_ERROR_ARGUMENT,
                    "a fit needs the extension at several forces; give plateaus and z_surface");
    for (int bead = 0; input->tether_lengths && bead < input->beads; bead++)
        if (input->tether_lengths[bead] <= 0)
            return FAIL(SPX_ERROR_INPUT, "bead %d has a tether_length of %g; give one above 0",
                        bead, input->tether_lengths[bead]);
    for (int i = 0; input->plateaus && i < input->plateau_count; i++) {
        const spx_plateau *own = &input->plateaus[i];
        if (own->first < (i ? own[-1].end : 0) || own->end <= own->first)
            return FAIL(SPX_ERROR_INPUT,
                        "the plateau from frame %lld to %lld is empty, or starts before the one "
                        "before it ends",
                        (long long)own->first, (long long)own->end);
    }
    return SPX_OK;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    while (b) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Finds the stride, and the frames from the first to the last. */
static spx_status survey_frames(experiment *self, spx_plateau *frames) {
    const int64_t limit = INT64_C(1) << 52;
    *frames = (spx_plateau){limit, 0};
    for (int bead = 0; bead < self->input->beads; bead++) {
        const spx_force_trace *trace = &self->input->traces[bead];
        REQUIRE(trace->count >= 0 && (trace->samples || !trace->count));
        if (trace->count > MOST_SAMPLES)
            return FAIL(SPX_ERROR_INPUT, "bead %d has over %d frames; take fewer at a time", bead,
                        MOST_SAMPLES);
        for (int64_t i = 0; i < trace->count; i++) {
            const int64_t frame = trace->samples[i].frame;
            const int64_t before = i ? trace->samples[i - 1].frame : -1;
            if (frame <= before || frame >= limit)
                return FAIL(SPX_ERROR_INPUT, "the frames of bead %d must rise from 0 or more",
                            bead);
            self->stride = i ? common_divisor(frame - before, self->stride) : self->stride;
            *frames = (spx_plateau){MIN(frames->first, frame), MAX(frames->end, frame + 1)};
        }
    }
    self->stride = MAX(self->stride, 1);
    return frames->end ? SPX_OK : FAIL(SPX_ERROR_INPUT, "the traces have no frames");
}

static spx_status choose_plateaus(experiment *self) {
    const spx_force_input *input = self->input;
    spx_plateau frames;
    TRY(survey_frames(self, &frames));
    if (input->finds_plateaus) {
        TRY(find_plateaus(input, frames, self->stride, &self->plateaus, &self->plateau_count));
        spx_log(SPX_LOG_INFO, "found %d plateau%s", self->plateau_count,
                self->plateau_count == 1 ? "" : "s");
        return SPX_OK;
    }
    self->plateau_count = input->plateaus ? input->plateau_count : 1;
    self->plateaus = calloc((size_t)self->plateau_count, sizeof frames);
    if (!self->plateaus)
        return OUT_OF_MEMORY();
    memcpy(self->plateaus, input->plateaus ? input->plateaus : &frames,
           (size_t)self->plateau_count * sizeof frames);
    return input->plateaus ? SPX_OK
                           : find_shared_change(input, frames, self->stride, &self->magnets_move);
}

static spx_status measure_extensions(const experiment *self, int bead, void *context) {
    const spx_force_input *input = self->input;
    const double up = self->params->z_down ? -1 : 1;
    const double length =
        input->tether_lengths ? input->tether_lengths[bead] : self->params->tether_length;
    surface *glass = &self->surfaces[bead];
    (void)context;
    glass->z = input->z_surfaces ? input->z_surfaces[bead] : self->params->z_surface;
    if (input->finds_surfaces)
        TRY(find_surface(&input->traces[bead], self->plateaus, self->plateau_count, up, glass));
    for (int plateau = 0; plateau < self->plateau_count; plateau++) {
        force_row *row = &self->rows[bead * self->plateau_count + plateau];
        row->trace = part_of(&input->traces[bead], self->plateaus[plateau]);
        row->z = measure_height(&row->trace);
        row->extension = self->needs_z ? up * (row->z.mean - glass->z) : length;
    }
    return SPX_OK;
}

static spx_status fit_one_axis(const experiment *self, int index, void *context) {
    const double *angle = context;
    force_row *row = &self->rows[index / 2];
    return index % 2 ? fit_row(self, row, *angle + 90, &row->across, NULL)
                     : fit_row(self, row, *angle, &row->along, &row->spectrum);
}

static bool shows_drag(const axis_fit *fit) {
    return fit->is_explained && fit->is_steady && fit->has_right_drag &&
           fit->drag_spread < DRAG_SPREAD / 2;
}

/* A high force rests on the drag, which the same bead shows plainly at lower forces. */
static spx_status refit_with_own_drag(const experiment *self, int bead, void *context) {
    const int first = bead * self->plateau_count, end = first + self->plateau_count;
    double sum = 0, weights = 0;
    for (int i = first; i < end; i++) {
        const axis_fit *fit = &self->rows[i].along;
        if (shows_drag(fit)) {
            sum += fit->drag_error / squared(fit->drag_spread);
            weights += 1 / squared(fit->drag_spread);
        }
    }
    for (int i = first; i < end && isfinite(sum / weights); i++) {
        if (shows_drag(&self->rows[i].along))
            continue;
        self->rows[i].drag_error = sum / weights;
        TRY(fit_one_axis(self, 2 * i, context));
        TRY(fit_one_axis(self, 2 * i + 1, context));
    }
    return SPX_OK;
}

static spx_status fit_bead_chain(const experiment *self, int bead, void *context) {
    const owned_forces *forces = context;
    chain_point *points = calloc((size_t)self->plateau_count, sizeof *points);
    if (!points)
        return OUT_OF_MEMORY();
    int count = 0;
    for (int i = bead * self->plateau_count; i < (bead + 1) * self->plateau_count; i++) {
        const force_row *row = &self->rows[i];
        spx_force_result *result = &forces->results[i];
        result->chain = &forces->chains[bead];
        if (!result->flag && result->force <= GREATEST_CHAIN_FORCE &&
            row->extension > CLEAR_OF_GLASS * row->z.scatter)
            points[count++] = (chain_point){row->extension,
                                            row->z.error,
                                            {row->stiffness, row->across_stiffness},
                                            {row->spread, row->across_spread}};
    }
    fit_chain(points, count, thermal_energy(self), self->surfaces[bead].error,
              self->params->bead_radius, &forces->chains[bead]);
    free(points);
    return SPX_OK;
}

static spx_status fit_chains(const experiment *self, owned_forces *forces) {
    TRY(run_steps(self, self->input->beads, fit_bead_chain, forces));
    int fitted = 0;
    for (int bead = 0; bead < self->input->beads; bead++)
        fitted += !isnan(forces->chains[bead].contour_length);
    spx_log(fitted ? SPX_LOG_INFO : SPX_LOG_WARNING, "a worm-like chain fits %d bead%s%s", fitted,
            fitted == 1 ? "" : "s",
            fitted ? "" : "; it needs three trusted forces that lie well apart on its curve");
    return SPX_OK;
}

static spx_status make_room(experiment *self, owned_forces *forces) {
    const size_t beads = (size_t)self->input->beads, rows = beads * (size_t)self->plateau_count;
    if (rows > MOST_ROWS)
        return FAIL(SPX_ERROR_INPUT, "beads times plateaus is over %d; take fewer", MOST_ROWS);
    self->row_count = (int)rows;
    self->surfaces = calloc(beads, sizeof *self->surfaces);
    self->rows = calloc(rows, sizeof *self->rows);
    forces->results = calloc(rows, sizeof *forces->results);
    forces->spectra = calloc(rows, sizeof *forces->spectra);
    forces->chains = calloc(beads, sizeof *forces->chains);
    if (!self->surfaces || !self->rows || !forces->results || !forces->spectra || !forces->chains)
        return OUT_OF_MEMORY();
    return pool_create(self->input->threads ? self->input->threads : usable_cores(),
                       &self->workers);
}

static spx_status measure(experiment *self, owned_forces *forces) {
    TRY(choose_plateaus(self));
    TRY(make_room(self, forces));
    TRY(run_steps(self, self->input->beads, measure_extensions, NULL));
    double angle;
    TRY(find_field(self, &angle));
    TRY(run_steps(self, 2 * self->row_count, fit_one_axis, &angle));
    TRY(run_steps(self, self->input->beads, refit_with_own_drag, &angle));
    judge_forces(self, forces->results);
    for (int i = 0; i < self->row_count; i++) {
        forces->spectra[i] = self->rows[i].spectrum;
        forces->results[i].spectrum = &forces->spectra[i];
    }
    forces->shown = (spx_forces){self->input->beads, self->plateau_count, self->plateaus,
                                 forces->results, angle};
    return self->params->fit == SPX_FIT_WLC ? fit_chains(self, forces) : SPX_OK;
}

spx_status spx_force_measure(const spx_force_input *input, const spx_force_params *params,
                             spx_forces **forces) {
    REQUIRE(input && params && forces);
    *forces = NULL;
    REQUIRE(input->traces && input->beads > 0 && input->metres > 0 && !(input->interval <= 0));
    REQUIRE(!input->plateaus || (input->plateau_count > 0 && !input->finds_plateaus));
    REQUIRE(input->threads >= 0 && input->threads <= 1024);
    experiment self = {input, params, isnan(params->tether_length) && !input->tether_lengths};
    TRY(check_request(&self));
    owned_forces *own = calloc(1, sizeof *own);
    if (!own)
        return OUT_OF_MEMORY();
    const spx_status status = measure(&self, own);
    own->plateaus = self.plateaus;
    pool_destroy(self.workers);
    free(self.surfaces);
    free(self.rows);
    *forces = &own->shown;
    if (status != SPX_OK)
        spx_forces_destroy(forces);
    return status;
}
