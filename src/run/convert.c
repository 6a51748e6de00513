/* Frames as they are read, into one stack. */
#include "run/convert.h"

#include "run/options.h"
#include "run/outputs.h"
#include "source/schedule.h"

static spx_status copy_frames(spx_source *source, const schedule *plan, spx_stack *stack,
                              const spx_run_params *params, spx_run_report *report) {
    const double start = seconds_now();
    double reading = 0;
    TRY(source_seek(source, plan->first));
    while (source->next < plan->end) {
        if (stop_wanted(&source->stop))
            return FAIL(SPX_INTERRUPTED, "stopped");
        spx_image frame;
        const double before = seconds_now();
        const spx_status status = spx_source_read(source, &frame);
        reading += seconds_now() - before;
        if (status == SPX_EMPTY)
            break;
        if (status == SPX_ERROR_INPUT) {
            spx_log(SPX_LOG_WARNING, "skipping %s", spx_last_error());
            report->lost = ++report->skipped_frames;
        } else {
            TRY(status == SPX_OK ? spx_stack_append(stack, &frame) : status);
            report->written++;
        }
        report->seconds = seconds_now() - start;
        report->limiter = 2 * reading > report->seconds ? "reading" : "writing";
        if (params->on_progress)
            params->on_progress(params->user, report);
    }
    report->total = report->written + report->lost;
    return report->written ? SPX_OK : FAIL(SPX_ERROR_INPUT, "there is no frame that can be read");
}

static spx_status convert(spx_source *source, const spx_run_params *params, bool whole_or_nothing,
                          spx_run_report *report) {
    schedule plan;
    spx_stack *stack;
    TRY(check_output(params->output, &source->files, params->force));
    TRY(make_schedule(source, 1, params, &plan));
    if (plan.end != NO_END)
        report->total = jobs_before(&plan, plan.end);
    TRY(spx_stack_create(params->output, report->total, &stack));
    spx_stack_set_pixel_size(stack, spx_source_pixel_size(source));
    const spx_status status = copy_frames(source, &plan, stack, params, report);
    if (whole_or_nothing && (status != SPX_OK || report->lost)) {
        spx_stack_discard(&stack);
        return status == SPX_OK ? FAIL(SPX_ERROR_INPUT, "not every frame can be read") : status;
    }
    TRY(spx_stack_close(&stack));
    return status;
}

spx_status convert_frames(const spx_run_params *params, bool whole_or_nothing,
                          spx_run_report *report) {
    REQUIRE(report);
    *report = (spx_run_report){.total = -1};
    TRY(check_run_params(params));
    spx_source *source;
    TRY(source_open(params->inputs, params->input_count,
                    (stop_check){params->should_stop, params->user}, &source));
    const spx_status status = convert(source, params, whole_or_nothing, report);
    spx_source_close(&source);
    return status;
}

spx_status spx_convert(const spx_run_params *params, spx_run_report *report) {
    return convert_frames(params, false, report);
}
