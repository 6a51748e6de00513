#include "force/experiment.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/brownian.h"
#include "force/options.h"

double thermal_energy(const experiment *self) {
    return 1e12 * BOLTZMANN * self->params->temperature / self->input->metres;
}

/* An exposure that is not known is taken to fill the frame. A shorter one then looks like noise. */
axis_conditions conditions_at(const experiment *self, double extension) {
    const spx_force_params *params = self->params;
    const double metres = self->input->metres, interval = self->input->interval;
    const double gap = isnan(extension) ? params->bead_radius : fmax(extension, 0);
    const double diffusion =
        BOLTZMANN * params->temperature / expected_drag(params, gap, metres) / squared(metres);
    const double stride = (double)self->stride;
    return (axis_conditions){
        .exposure = fmin(params->exposure / interval, 1) / stride,
        .exposure_diffusion = isnan(interval) ? diffusion * params->exposure : NAN,
        .diffusion = diffusion * interval * stride,
        .seconds = (isnan(interval) ? 1 : interval) * stride,
    };
}

spx_status fit_row(const experiment *self, const force_row *row, double angle, axis_fit *fit,
                   spx_force_spectrum *shown) {
    axis_conditions conditions = conditions_at(self, row->extension);
    conditions.diffusion *= exp(-row->drag_error);
    swing motion;
    TRY(make_swing(&row->trace, angle, self->stride, self->needs_z, &motion));
    const spx_status status = fit_axis(&motion, &conditions, fit, shown);
    free(motion.values);
    return status;
}

/* For the two axes of a bead to differ a hundredfold, its tether would have to be shorter than a
 * ninth of its radius, and both would have to be blurred away. */
bool is_blank(const axis_fit *fit, const axis_fit *other) {
    return !fit->is_fitted ||
           (fit->is_white && other->is_fitted && fit->level < 0.01 * other->level);
}

typedef struct stepping {
    const experiment *self;
    experiment_step *step;
    void *context;
    atomic_bool *has_failed;
} stepping;

static void run_step(const void *context, int index, int worker) {
    const stepping *work = context;
    (void)worker;
    if (work->step(work->self, index, work->context) != SPX_OK)
        atomic_store(work->has_failed, true);
}

spx_status run_steps(const experiment *self, int count, experiment_step *step, void *context) {
    atomic_bool has_failed = false;
    pool_for(self->workers, count, run_step, &(stepping){self, step, context, &has_failed});
    return atomic_load(&has_failed) ? OUT_OF_MEMORY() : SPX_OK;
}
