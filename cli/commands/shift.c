/* subpix shift */
#include "commands/measure.h"
#include "console.h"

int shift_command(int count, char **words) {
    spx_shift_params params = spx_shift_defaults();
    spx_shift_job job = spx_shift_job_defaults();
    invocation call;
    const measuring_command command = {
        .usage = "Usage: subpix shift INPUT... -o OUT (--by DX,DY | --shifts FILE) [OPTION]...\n\n"
                 "Moves the content of each frame right by dx and down by dy, through its Fourier\n"
                 "transform, and writes the frames as one float32 stack.",
        .output_help = "a .tif, .mrc or .mrcs file",
        .job_name = "frame",
        .unused = {{{"dt", "time_unit"}, "shifts are given for each frame, and not over time"}},
        .settings = {{spx_shift_job_options(), &job}, {spx_shift_options(), &params}},
    };
    const int status = read_invocation(&command, count, words, &call);
    spx_run_report report;
    return status == GO_ON
               ? report_run(spx_run_shift(&params, &job, &call.run, &report), &call.run, &report)
               : status;
}
