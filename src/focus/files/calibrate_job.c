/* The job that fits a calibration to a focus stack, and saves it. */
#include <stdlib.h>
#include <string.h>

#include "run/heights.h"
#include "run/run.h"

typedef struct calibration_state {
    const spx_heights *heights;
    spx_focus_stack *stack;
    int64_t capacity;
} calibration_state;

static spx_status make_room(double **values, int64_t capacity) {
    double *grown = reallocarray(*values, (size_t)capacity, sizeof *grown);
    *values = grown ? grown : *values;
    return grown ? SPX_OK : OUT_OF_MEMORY();
}

static spx_status take(run *self, const spx_record *record) {
    calibration_state *state = self->job.state;
    spx_focus_stack *stack = state->stack;
    if (stack->count == state->capacity) {
        state->capacity = 2 * state->capacity + 64;
        TRY(make_room(&stack->distances, state->capacity));
        TRY(make_room(&stack->heights, state->capacity));
    }
    stack->distances[stack->count] = ((const spx_focus_result *)record->details)->distance;
    return height_of_frame(state->heights, (int64_t)record->tag, &stack->heights[stack->count++]);
}

static spx_status end_pass(run *self, bool *again) {
    const calibration_state *state = self->job.state;
    spx_focus_stack *stack = state->stack;
    *again = false;
    TRY(check_heights_used(state->heights, &self->params, self->report));
    TRY(spx_focus_calibrate(self->job.params, stack->distances, stack->heights, stack->count,
                            &stack->calibration));
    memcpy(stack->calibration.unit, state->heights->unit, sizeof stack->calibration.unit - 1);
    return SPX_OK;
}

static spx_status finish(run *self) {
    const calibration_state *state = self->job.state;
    return spx_calibration_save(&state->stack->calibration, self->params.output);
}

spx_status spx_run_calibrate(const spx_focus_params *focus, const spx_heights *heights,
                             const spx_run_params *params, spx_focus_stack *stack,
                             spx_run_report *report) {
    TRY(start_report(report));
    REQUIRE(stack);
    *stack = (spx_focus_stack){0};
    REQUIRE(focus && heights && params);
    TRY(check_heights(heights));
    if (params->output && *params->output && !has_extension(params->output, "yaml yml"))
        return FAIL(SPX_ERROR_ARGUMENT, "a calibration is YAML; end %s in .yaml", params->output);
    const run_job job = {
        .method = spx_focus_method(),
        .params = focus,
        .state = &(calibration_state){heights, stack},
        .output_kind = OUTPUT_FILE,
        .is_always_redone = true,
        .why_no_shards = "a calibration is made from all the frames together",
        .take = take,
        .end_pass = end_pass,
        .finish = finish,
    };
    return run_to_end(&job, params, report);
}
