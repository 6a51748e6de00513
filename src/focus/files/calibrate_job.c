/* A focus stack, from files to a saved calibration. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formats/format.h"
#include "run/heights.h"
#include "run/run.h"
#include "subpix/io.h"

typedef struct calibration_run {
    const spx_heights *heights;
    spx_focus_stack *stack;
    int64_t capacity;
} calibration_run;

static spx_status begin(const sink_spec *spec, void **sink) {
    *sink = spec->owner;
    return SPX_OK;
}

static spx_status make_room(double **values, int64_t capacity) {
    double *grown = reallocarray(*values, (size_t)capacity, sizeof *grown);
    *values = grown ? grown : *values;
    return grown ? SPX_OK : OUT_OF_MEMORY();
}

static spx_status add_frame(void *sink, const spx_record *record) {
    calibration_run *self = sink;
    spx_focus_stack *stack = self->stack;
    if (stack->count == self->capacity) {
        self->capacity = 2 * self->capacity + 64;
        TRY(make_room(&stack->distances, self->capacity));
        TRY(make_room(&stack->heights, self->capacity));
    }
    stack->distances[stack->count] = ((const spx_focus_result *)record->details)->distance;
    return height_of_frame(self->heights, (int64_t)record->tag, &stack->heights[stack->count++]);
}

static spx_status calibrate(const spx_focus_params *focus, calibration_run *self,
                            const spx_run_params *params, spx_run_report *report) {
    static const sink_format into_stack = {.create = begin, .write = add_frame};
    spx_focus_stack *stack = self->stack;
    TRY(check_heights(self->heights));
    if (params->output && *params->output && !has_extension(params->output, "yaml yml"))
        return FAIL(SPX_ERROR_ARGUMENT, "a calibration is YAML; end %s in .yaml", params->output);
    TRY(run_into(&(run_target){&into_stack, self}, spx_focus_method(), focus, params, report));
    TRY(check_heights_used(self->heights, params, report));
    TRY(spx_focus_calibrate(focus, stack->distances, stack->heights, stack->count,
                            &stack->calibration));
    memcpy(stack->calibration.unit, self->heights->unit, sizeof stack->calibration.unit - 1);
    return spx_calibration_save(&stack->calibration, params->output);
}

spx_status spx_run_calibrate(const spx_focus_params *focus, const spx_heights *heights,
                             const spx_run_params *params, spx_focus_stack *stack,
                             spx_run_report *report) {
    REQUIRE(stack && report);
    *stack = (spx_focus_stack){0};
    *report = (spx_run_report){.total = -1};
    REQUIRE(focus && heights && params);
    const spx_status status = calibrate(focus, &(calibration_run){heights, stack}, params, report);
    if (status != SPX_OK)
        report->written = 0;
    return status;
}
