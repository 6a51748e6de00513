/* Builds a z table from the profiles of a focus stack. */
#include <stdlib.h>

#include "track/config.h"
#include "track/zlut_drift.h"
#include "track/zlut_smooth.h"

/* A warning is given above this disorder_of(), which is half-way from order to chance. */
static const double MOST_DISORDER = 0.5;

/* Heights within this share of a step make one plane. A stage's readings at one height differ a
 * little, and interpolating through them all would magnify their noise. A drift scatters the
 * heights of the sweeps over whole steps. */
static const double CLOSE = 0.25, CLOSE_AFTER_DRIFT = 0.5;

/* The drift is measured again between the visits that it has brought to one height, where the
 * table's scale hardly matters. */
enum { DRIFT_PASSES = 3 };

typedef struct bead_progress {
    double x, y, count; /* sums of where it was */
    int visit;          /* of its last result */
} bead_progress;

struct spx_zlut_builder {
    focus_stack stack;
    reference_list references;
    bead_progress beads[];
};

spx_status spx_zlut_begin(int width, int height, const spx_track_params *params, int beads,
                          spx_zlut_builder **builder) {
    REQUIRE(builder);
    *builder = NULL;
    REQUIRE(params && beads > 0);
    ring_grid rings;
    TRY(track_profile_rings(width, height, params, &rings));
    spx_zlut_builder *self = *builder =
        calloc(1, sizeof *self + (size_t)beads * sizeof(bead_progress));
    if (!self)
        return OUT_OF_MEMORY();
    self->stack = (focus_stack){width, height, beads, rings.count, *params};
    return SPX_OK;
}

spx_status spx_zlut_set_references(spx_zlut_builder *builder, const char *reference) {
    REQUIRE(builder && reference);
    return parse_references(reference, builder->stack.beads, &builder->references);
}

/* Moves `index` on to the next visit at this height, which may be a new one. */
static spx_status find_visit(focus_stack *stack, double height, int *index) {
    int next = *index;
    while (next < stack->count && stack->visits[next].height != height)
        next++;
    if (next == stack->count) {
        visit *grown = realloc(stack->visits, (size_t)(next + 1) * sizeof *grown);
        if (!grown)
            return OUT_OF_MEMORY();
        stack->visits = grown;
        const size_t rings = (size_t)stack->beads * (size_t)stack->steps;
        float *values = calloc(2 * rings, sizeof *values);
        if (!values)
            return OUT_OF_MEMORY();
        for (size_t i = 0; i < rings; i++)
            values[i] = NAN;
        grown[stack->count++] = (visit){height, .profiles = values, .counts = values + rings};
    }
    *index = next;
    return SPX_OK;
}

spx_status spx_zlut_add(spx_zlut_builder *builder, double height, const spx_track_result *result) {
    REQUIRE(builder && result && result->profile && isfinite(height));
    focus_stack *stack = &builder->stack;
    REQUIRE(result->job.bead >= 0 && result->job.bead < stack->beads);
    bead_progress *bead = &builder->beads[result->job.bead];
    TRY(find_visit(stack, height, &bead->visit));
    visit *own = &stack->visits[bead->visit];
    own->results++;
    if (result->flag)
        return SPX_OK;
    float *means = own->profiles + result->job.bead * stack->steps;
    float *counts = own->counts + result->job.bead * stack->steps;
    for (int i = 0; i < stack->steps; i++) {
        const float value = result->profile[i];
        if (!isnan(value))
            means[i] = ++counts[i] > 1 ? means[i] + (value - means[i]) / counts[i] : value;
    }
    bead->x += result->x;
    bead->y += result->y;
    bead->count++;
    return SPX_OK;
}

/* Returns half of von Neumann's ratio, which is near 0 if each plane is like the next, and 1 if
 * their order is random. Rings and planes that were not seen are left out. */
static double disorder_of(const spx_zlut *table, int bead) {
    double steps = 0, scatter = 0;
    for (int i = 0; i < table->steps; i++) {
        double count = 0, sum = 0, squares = 0, last = 0;
        for (int k = 0; k < table->planes; k++) {
            const double value = zlut_profile(table, bead, k)[i];
            if (isnan(value))
                continue;
            steps += count++ > 0 ? pow(value - last, 2) : 0;
            sum += value;
            squares += value * value;
            last = value;
        }
        scatter += count > 0 ? squares - sum * sum / count : 0;
    }
    return steps / (2 * scatter);
}

static spx_status make_steady_planes(spx_zlut_builder *self, spx_zlut **table) {
    focus_stack *stack = &self->stack;
    drift_verdict verdict, latest;
    TRY(make_planes(stack, CLOSE, table));
    TRY(measure_drift(stack, &self->references, *table, &verdict));
    for (int pass = 1; verdict == DRIFTED && pass <= DRIFT_PASSES; pass++) {
        spx_zlut_destroy(table);
        TRY(make_planes(stack, CLOSE_AFTER_DRIFT, table));
        if (pass < DRIFT_PASSES)
            TRY(measure_drift(stack, &self->references, *table, &latest));
    }
    if (verdict == NO_REPEATS && self->references.count)
        return FAIL(SPX_ERROR_INPUT,
                    "--reference cannot tell drift from a step of the focus, as it is not seen "
                    "twice at any height; record a stack that returns to its heights, or leave it "
                    "out");
    if (verdict == DRIFTED)
        spx_log(SPX_LOG_INFO, "the focus drifted by %.3g during the stack, which is taken off",
                stack->visits[stack->count - 1].drift);
    return SPX_OK;
}

static spx_status fill_table(spx_zlut_builder *self, spx_zlut **made) {
    *made = NULL;
    TRY(make_steady_planes(self, made));
    spx_zlut *table = *made;
    int most_seen = 0;
    for (int bead = 0; bead < table->beads; bead++) {
        const int seen = planes_seen(table, bead);
        if (seen < table->planes)
            spx_log(
                SPX_LOG_WARNING,
                "bead %d was not located in %d of the %d planes; a z near those will be flagged",
                bead, table->planes - seen, table->planes);
        if (disorder_of(table, bead) > MOST_DISORDER)
            spx_log(SPX_LOG_WARNING,
                    "bead %d's profile does not follow the heights, so its z will mean little; "
                    "check that this is a focus stack with fine steps, and the heights' order",
                    bead);
        most_seen = MAX(most_seen, seen);
        TRY(zlut_smooth(table, bead));
        table->positions[2 * bead] = self->beads[bead].x / self->beads[bead].count;
        table->positions[2 * bead + 1] = self->beads[bead].y / self->beads[bead].count;
    }
    if (most_seen < SPX_ZLUT_MIN_PLANES)
        return FAIL(SPX_ERROR_INPUT,
                    "no bead was located in %d planes or more; check the positions and the roi",
                    SPX_ZLUT_MIN_PLANES);
    return SPX_OK;
}

spx_status spx_zlut_finish(spx_zlut_builder **builder, spx_zlut **table) {
    REQUIRE(builder && (*builder || !table));
    spx_zlut_builder *self = *builder;
    *builder = NULL;
    const spx_status status = table ? fill_table(self, table) : SPX_OK;
    if (status != SPX_OK)
        spx_zlut_destroy(table);
    if (!self)
        return status;
    for (int k = 0; k < self->stack.count; k++)
        free(self->stack.visits[k].profiles);
    free(self->stack.visits);
    free(self);
    return status;
}
