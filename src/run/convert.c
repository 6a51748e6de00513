#include "run/convert.h"

#include "run/run.h"

static spx_stack **stack_of(const run *self) {
    return self->job.state;
}

static spx_status begin(run *self) {
    TRY(spx_stack_create(self->params.output, self->report->total, stack_of(self)));
    spx_stack_set_pixel_size(*stack_of(self), spx_source_pixel_size(self->source));
    return SPX_OK;
}

static spx_status take(run *self, const spx_record *record) {
    return spx_stack_append(*stack_of(self), record->frame);
}

static spx_status end_pass(run *self, bool *again) {
    *again = false;
    return self->report->lost && !self->job.keeps_partial
               ? FAIL(SPX_ERROR_INPUT, "not every frame can be read")
               : SPX_OK;
}

static spx_status finish(run *self) {
    return spx_stack_close(stack_of(self));
}

spx_status convert_frames(const spx_run_params *params, bool whole_or_nothing,
                          spx_run_report *report) {
    static const spx_method copying = {.name = "convert", .job_name = "frame", .frames_per_job = 1};
    TRY(start_report(report));
    REQUIRE(params);
    spx_run_params own = *params;
    own.resume = own.shard_count = 0;
    spx_stack *stack = NULL;
    const run_job job = {
        .method = &copying,
        .state = &stack,
        .takes_mosaic = true,
        .output_kind = OUTPUT_BARE_FILE,
        .keeps_partial = !whole_or_nothing,
        .begin = begin,
        .take = take,
        .end_pass = end_pass,
        .finish = finish,
    };
    const spx_status status = run_to_end(&job, &own, report);
    spx_stack_discard(&stack);
    return status;
}

spx_status spx_convert(const spx_run_params *params, spx_run_report *report) {
    return convert_frames(params, false, report);
}
