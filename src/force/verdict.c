#include "force/verdict.h"

#include "force/options.h"

enum {
    NO_MOTION,
    FRAMES_FLAGGED,
    NO_SURFACE,
    TOO_STIFF,
    NO_ROOM,
    UNSTEADY,
    NO_EXPOSURE,
    WRONG_DRAG,
    WRONG_LENGTH,
    UNEXPLAINED,
    UNCERTAIN,
    CAUSES
};

/* A row is counted under the first of its causes, since the others may follow from that. */
static const struct {
    uint32_t flag;
    const char *explanation;
} causes[CAUSES] = {
    [NO_MOTION] = {SPX_FLAG_NO_SIGNAL, "the bead does not move, or has too few trusted frames"},
    [FRAMES_FLAGGED] = {0, "over 5% of the frames are flagged, or are glitches"},
    [NO_SURFACE] = {SPX_FLAG_NO_REFERENCE,
                    "the bead is not listed, or is not seen to touch the surface"},
    [TOO_STIFF] = {SPX_FLAG_OUT_OF_RANGE, "the bead is stuck, or too quick for the camera"},
    [NO_ROOM] = {SPX_FLAG_OUT_OF_RANGE, "the bead is below the surface, or beyond its tether's "
                                        "reach; check the length or the surface, and --z-down"},
    [UNSTEADY] = {SPX_FLAG_OUTLIER, "the motion is not steady; the bead sticks at times, or the "
                                    "magnets move and need --plateaus"},
    [NO_EXPOSURE] = {SPX_FLAG_OUT_OF_RANGE, "the force depends on the exposure; give --exposure"},
    [WRONG_DRAG] = {SPX_FLAG_OUTLIER,
                    "the drag is not that of the bead; check --bead-radius, "
                    "--viscosity, --exposure, the scale, dt, and the length or the surface"},
    [WRONG_LENGTH] = {SPX_FLAG_OUTLIER, "the two axes do not swing as on a tether of that length; "
                                        "check the length or the surface, and --axis"},
    [UNEXPLAINED] = {SPX_FLAG_OUTLIER,
                     "the spectrum is not a tethered bead's; check --exposure, and see --plot"},
    [UNCERTAIN] = {SPX_FLAG_NOT_CONVERGED,
                   "the record is too short, or tracking noise hides the bead's motion"},
};

/* With more of its frames flagged, the rest may be the ones in which a bead swung least. */
static const double MOST_FLAGGED = 0.05;

/* In metres. No tracking that works is noisier, so a white trace that is wider is a bead's. */
static const double WORST_NOISE = 30e-9;

/* The share by which a force may depend on an exposure that is not known. */
static const double SMALL_SHARE = 0.05;

/* The share of the extension by which z may wander. Less than that only adds to the uncertainty. */
static const double MOST_WANDER = 0.1;

/* The relative uncertainty that a record's length must promise. It lies below GREATEST_SPREAD, so
 * that forces are hardly ever chosen by how they came out. */
static const double PROMISED_SPREAD = 0.2;

/* A bead turns about a point one radius from its centre, with this relative standard deviation. The
 * ratio of its axes may be off by 3.5 standard deviations, which chance gives to 1 bead in 2,000.
 */
static const double ARM_SPREAD = 0.08, RATIO_SIGMAS = 3.5;

static void blame(force_row *row, int cause, bool applies) {
    row->causes |= (unsigned)applies << cause;
}

/* The relative error of a variance, for a bead that diffuses so far in each step. */
static double spread_from_length(double diffusion, double variance, int frames) {
    return sqrt(2 / tanh(diffusion / variance) / frames);
}

/* The variance across the field is (L + R) / L times that along it. A length that the user gives is
 * not doubted for a bead that swings alike both ways, since such a bead does not turn. */
static void check_length(const experiment *self, force_row *row, const axis_estimate *along,
                         const axis_estimate *across) {
    const double ratio = across->log_variance - along->log_variance;
    const double spread = hypot(along->spread, across->spread);
    const double arm = self->params->bead_radius / row->extension;
    const bool fits =
        fabs(ratio - log1p(arm)) < RATIO_SIGMAS * hypot(spread, ARM_SPREAD * arm / (1 + arm));
    blame(row, WRONG_LENGTH, !fits && (self->needs_z || fabs(ratio) > RATIO_SIGMAS * spread));
    /* A bead that swings further than this is no pendulum, and says little of the surface. */
    row->has_checked_length = 3 * exp(along->log_variance / 2) < row->extension;
}

/* A short record that happens to read high also seems to relax quickly, and so to be long enough.
 * The other axis has errors of its own, so it can judge the length without that bias. Failing that,
 * the uncertainty widens as the record shortens, and has doubled where the force is flagged. */
static void check_with_other_axis(const experiment *self, const shared_noise *noise, force_row *row,
                                  const axis_estimate *along, double diffusion) {
    const axis_fit *fit = &row->across;
    const bool is_there = !is_blank(fit, &row->along);
    const double levels_spread = hypot(fit->level_spread, row->along.level_spread);
    blame(row, WRONG_LENGTH,
          is_there && log(row->along.level / fit->level) > RATIO_SIGMAS * levels_spread);
    if (!is_there || !fit->is_explained || !fit->is_steady) {
        const double own =
            spread_from_length(diffusion, exp(along->log_variance), row->along.frames);
        row->spread *= 1 + pow(2 * own / GREATEST_SPREAD, 4);
        return;
    }
    const axis_estimate across = estimate_axis(fit, noise);
    const double variance =
        exp(across.log_variance) * row->extension / (row->extension + self->params->bead_radius);
    blame(row, UNCERTAIN, spread_from_length(diffusion, variance, fit->frames) > PROMISED_SPREAD);
    check_length(self, row, along, &across);
    if (fit->has_right_drag && across.spread < GREATEST_SPREAD) {
        row->across_stiffness = thermal_energy(self) * exp(-across.log_variance);
        row->across_spread = across.spread;
    }
}

/* With the noise free, an exposure matters only by the factor (sinh(u / 2) / (u / 2))^2 that it
 * puts on the covariances, where u is its span. Without dt, u comes from the drag. */
static void allow_for_exposure(const experiment *self, force_row *row, double span) {
    const double effect = 2 * log(sinh(span / 2) / (span / 2));
    if (isnan(self->params->exposure)) {
        blame(row, NO_EXPOSURE, effect > SMALL_SHARE);
        row->spread = hypot(row->spread, effect / 2);
    } else if (isnan(self->input->interval)) {
        row->spread = hypot(row->spread, DRAG_SPREAD * fmax(2 * effect, 1 - blur_of(span)));
    }
}

static void judge_row(const experiment *self, const shared_noise *shared, force_row *row,
                      double surface_error, spx_force_result *result) {
    const axis_fit *fit = &row->along;
    *result = (spx_force_result){NAN,           NAN, row->extension, fit->variance, NAN,
                                 fit->frames,   0,   fit->misfit,    NAN,           NAN,
                                 &row->spectrum};
    blame(row, FRAMES_FLAGGED, fit->frames < (1 - MOST_FLAGGED) * (double)row->trace.count);
    blame(row, NO_MOTION, !fit->is_fitted);
    if (!fit->is_fitted)
        return;
    const bool knows_exposure = !isnan(self->params->exposure);
    const shared_noise *noise = knows_exposure ? shared : NULL;
    const axis_estimate along = estimate_axis(fit, noise);
    const double diffusion = conditions_at(self, row->extension).diffusion;
    row->stiffness = thermal_energy(self) * exp(-along.log_variance);
    row->spread = along.spread;
    result->force = row->stiffness * row->extension;
    result->blur = knows_exposure ? blur_of(along.span) : NAN;
    result->noise = knows_exposure ? along.noise : NAN;
    result->drag = diffusion / along.diffusion;

    blame(row, NO_SURFACE, isnan(row->extension));
    blame(row, TOO_STIFF,
          (fit->is_white && sqrt(fit->level) * self->input->metres < WORST_NOISE) ||
              result->blur < LEAST_BLUR || result->force > GREATEST_FORCE);
    blame(row, NO_ROOM, sqrt(fit->level) >= row->extension);
    blame(row, UNSTEADY,
          !fit->is_steady || self->magnets_move ||
              (self->needs_z && row->z.wander > MOST_WANDER * fabs(row->extension)));
    blame(row, WRONG_DRAG, !fit->has_right_drag);
    blame(row, UNEXPLAINED, !fit->is_explained);
    allow_for_exposure(self, row, along.span);
    if (row->extension > 0)
        check_with_other_axis(self, noise, row, &along,
                              isnan(diffusion) ? along.diffusion : diffusion);
    const double length_error = self->needs_z ? hypot(row->z.error, surface_error) : 0;
    const double spread = hypot(row->spread, length_error / row->extension);
    result->uncertainty = result->force * spread;
    blame(row, UNCERTAIN,
          row->extension > 0 && !(result->uncertainty <= GREATEST_SPREAD * result->force));
}

/* Whether at least `share` of the rows that are otherwise sound have that cause. */
static bool is_common(const force_row *rows, int count, int cause, double share) {
    int checked = 0, wrong = 0;
    for (const force_row *row = rows; row < rows + count; row++) {
        const bool is_sound =
            !(row->causes & ~(1U << cause | 1U << WRONG_LENGTH | 1U << UNCERTAIN));
        const bool counts = is_sound && (cause != WRONG_LENGTH || row->has_checked_length);
        checked += counts;
        wrong += counts && row->causes >> cause & 1;
    }
    return wrong > 0 && wrong >= share * checked;
}

/* A wrong length or drag shows in some rows only, and spoils all that share it. A quarter of one
 * bead's plateaus is more than chance would fail. But beads may be odd in many ways, so it takes
 * more to show that a setting is wrong for all, and a drag that a row does not dispute stands. */
static void share_causes(const experiment *self) {
    const int plateaus = self->plateau_count;
    const bool has_one_length =
        !isnan(self->params->z_surface) || !isnan(self->params->tether_length);
    const bool all_lengths =
        has_one_length && is_common(self->rows, self->row_count, WRONG_LENGTH, 2.0 / 3);
    const bool all_drags = is_common(self->rows, self->row_count, WRONG_DRAG, 1.0 / 3);
    for (force_row *rows = self->rows; rows < self->rows + self->row_count; rows += plateaus) {
        const bool length = self->needs_z && is_common(rows, plateaus, WRONG_LENGTH, 0.25);
        const bool drag = is_common(rows, plateaus, WRONG_DRAG, 0.25);
        for (force_row *row = rows; row < rows + plateaus; row++) {
            blame(row, WRONG_LENGTH, row->along.is_fitted && (length || all_lengths));
            blame(row, WRONG_DRAG, drag || (all_drags && row->along.drag_pull != 0));
        }
    }
}

static void set_flag(const force_row *row, spx_force_result *result) {
    for (int cause = 0; cause < CAUSES; cause++)
        result->flag |= row->causes >> cause & 1 ? causes[cause].flag : 0;
    if (result->flag & (SPX_FLAG_OUT_OF_RANGE | SPX_FLAG_NO_REFERENCE))
        result->force = result->uncertainty = NAN;
    if (row->causes >> FRAMES_FLAGGED & 1)
        result->flag |= row->along.flags;
}

static void log_causes(const experiment *self) {
    int counts[CAUSES] = {0}, flagged = 0;
    for (const force_row *row = self->rows; row < self->rows + self->row_count; row++) {
        if (row->causes && self->input->traces[(row - self->rows) / self->plateau_count].count)
            counts[__builtin_ctz(row->causes)]++;
        flagged += row->causes != 0;
    }
    for (int cause = 0; cause < CAUSES; cause++)
        if (counts[cause])
            spx_log(flagged == self->row_count ? SPX_LOG_WARNING : SPX_LOG_INFO,
                    "%d force%s flagged: %s", counts[cause], counts[cause] == 1 ? " is" : "s are",
                    causes[cause].explanation);
}

void judge_forces(const experiment *self, spx_force_result *results) {
    shared_noise noise = {self->input->metres};
    for (const force_row *row = self->rows; row < self->rows + self->row_count; row++) {
        add_to_shared_noise(&noise, &row->along);
        add_to_shared_noise(&noise, &row->across);
    }
    for (int i = 0; i < self->row_count; i++)
        judge_row(self, &noise, &self->rows[i], self->surfaces[i / self->plateau_count].error,
                  &results[i]);
    share_causes(self);
    for (int i = 0; i < self->row_count; i++)
        set_flag(&self->rows[i], &results[i]);
    log_causes(self);
}
