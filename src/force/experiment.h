/* What the steps of spx_force_measure() share. */
#ifndef SUBPIX_FORCE_EXPERIMENT_H
#define SUBPIX_FORCE_EXPERIMENT_H

#include "base/pool.h"
#include "force/heights.h"
#include "force/noise.h"

/* One bead on one plateau. */
typedef struct force_row {
    spx_force_trace trace;
    height z;
    double extension;
    double drag_error;      /* as in an axis_fit, if the bead's other plateaus have shown it */
    axis_fit along, across; /* the field */
    spx_force_spectrum spectrum;

    double stiffness, spread;               /* pN a length; relative */
    double across_stiffness, across_spread; /* 0 if that axis has no sound fit */
    bool has_checked_length;
    unsigned causes; /* of its flag; see verdict.c */
} force_row;

typedef struct experiment {
    const spx_force_input *input;
    const spx_force_params *params;
    bool needs_z;
    bool magnets_move; /* though there are no plateaus */
    int64_t stride;    /* frames lie a multiple of this apart, which makes one step */
    int plateau_count, row_count;
    spx_plateau *plateaus;
    surface *surfaces; /* [bead] */
    force_row *rows;   /* [bead][plateau] */
    pool *workers;
} experiment;

/* kT in pN times the unit of length. */
double thermal_energy(const experiment *self);

/* For a bead at that extension. */
axis_conditions conditions_at(const experiment *self, double extension);

/* `angle` is in degrees from x towards y, and `shown` may be NULL. It fails only for want of
 * memory.
 */
spx_status fit_row(const experiment *self, const force_row *row, double angle, axis_fit *fit,
                   spx_force_spectrum *shown);

/* Whether a trace holds nothing of the bead, as when a table has noise in place of one axis. */
bool is_blank(const axis_fit *fit, const axis_fit *other);

/* Calls `step` on the workers, for each index below `count`. */
typedef spx_status experiment_step(const experiment *self, int index, void *context);
spx_status run_steps(const experiment *self, int count, experiment_step *step, void *context);

#endif
