/* subpix calibrate */
#include <stdlib.h>

#include "commands/height_inputs.h"
#include "commands/measure.h"
#include "console.h"
#include "view/plot_focus.h"

static int calibrate(const spx_focus_params *params, height_inputs *heights, invocation *call) {
    spx_status status = load_heights(heights);
    if (status != SPX_OK)
        return exit_status_of(status);
    spx_focus_stack stack;
    spx_run_report report;
    status = spx_run_calibrate(params, &heights->loaded, &call->run, &stack, &report);
    int exit_status = report_run(status, &call->run, &report);
    const spx_calibration *line = &stack.calibration;
    if (status == SPX_OK)
        spx_log(line->frames < stack.count ? SPX_LOG_WARNING : SPX_LOG_INFO,
                "%d of %lld frames give defocus = %.5g x distance %+.5g, with a residual of %.2g",
                line->frames, (long long)stack.count, line->slope, line->offset, line->residual);
    if (status == SPX_OK && *call->plot)
        exit_status = with_plot(exit_status, plot_calibration(&stack, call->plot));
    free(stack.distances);
    free(stack.heights);
    return exit_status;
}

int calibrate_command(int count, char **words) {
    spx_focus_params params = spx_focus_defaults();
    height_inputs heights = no_heights();
    invocation call;
    const measuring_command command = {
        .usage =
            "Usage: subpix calibrate STACK -o FILE.yaml (--z-start Z --z-step DZ | --z-file FILE)\n"
            "                        [OPTION]...\n\n"
            "Fits a line from the distance between two copies to the height, for subpix focus.\n"
            "Count the heights from best focus, so that a defocus of 0 is sharp.",
        .output_help = "a .yaml file",
        .plot_help = "draw the line and its residuals",
        .job_name = "frame",
        .unused = {{{"scale", "length_unit", "dt", "time_unit"},
                    "a calibration goes from pixels to the unit of the heights"},
                   {{"shard"}, "a calibration is made from all the frames together"}},
        .settings = {{height_options, &heights},
                     {plane_options, &heights.loaded},
                     {spx_focus_method()->options, &params}},
        .check = spx_focus_method()->check,
        .params = &params,
    };
    int status = read_invocation(&command, count, words, &call);
    if (status == GO_ON)
        status = calibrate(&params, &heights, &call);
    free((void *)heights.loaded.list);
    return status;
}
